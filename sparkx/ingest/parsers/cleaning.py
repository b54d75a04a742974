"""What is done to the output of every parser."""

import re
import unicodedata
from dataclasses import replace
from itertools import compress

from sparkx.core.content import Block, ParsedDocument
from sparkx.core.text import Text

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff\ud800-\udfff]")
_LINE_BREAK = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
_SPACES = re.compile("[ \t\xa0\u2000-\u200a\u202f]+")
# Fonts give ligatures and radicals for the letters and characters they look like, and then no search finds them.
_LOOK_ALIKE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")


def clean_text(text: str) -> str:
    text = _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text))
    return _LOOK_ALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def one_line(text: str) -> str:
    """Clean text is returned as the same object, so that a large table is not held twice."""
    line = " ".join((text if text.isascii() and text.isprintable() else clean_text(text)).split())
    return text if line == text else line


def cleaned(document: ParsedDocument) -> ParsedDocument:
    blocks = (block for block in map(_cleaned_block, document.blocks) if block.text.strip() or block.rows)
    metadata = {name: line for name, value in document.metadata.items() if (line := one_line(value))}
    warnings = tuple(Text(one_line(warning.en), one_line(warning.zh)) for warning in document.warnings)
    return replace(document, blocks=tuple(blocks), title=one_line(document.title), metadata=metadata, warnings=warnings)


def _cleaned_block(block: Block) -> Block:
    if block.kind == "table":
        return _cleaned_table(block)
    if block.kind == "heading":
        return replace(block, text=one_line(block.text))
    text = clean_text(block.text)
    if block.kind == "code":
        return replace(block, text=text.strip("\n").rstrip())
    indent = text[: len(text) - len(text.lstrip(" "))] if block.kind == "list_item" else ""
    return replace(block, text=indent + "\n".join(_SPACES.sub(" ", line).strip() for line in text.strip().split("\n")))


def _cleaned_table(table: Block) -> Block:
    """Make the table a rectangle, with no empty column and no empty row but a missing header."""
    width = max(map(len, table.rows), default=0)
    rows = [(*map(one_line, row), *[""] * (width - len(row))) for row in table.rows]
    used = [any(row[column] for row in rows) for column in range(width)]
    if not all(used):
        rows = [tuple(compress(row, used)) for row in rows]
    kept = [any(row) or (not index and any(used)) for index, row in enumerate(rows)]
    return replace(table, rows=tuple(compress(rows, kept)), row_numbers=tuple(compress(table.row_numbers, kept)))

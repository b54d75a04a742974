"""What is done to the output of every parser."""

import re
import unicodedata
from dataclasses import replace

from sparkx.core.content import Block, ParsedDocument

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u2060\ufeff\ufffe\uffff\ud800-\udfff]")
_LINE_BREAK = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
_SPACES = re.compile("[ \t\xa0\u2000-\u200a\u202f]+")
# Fonts give ligatures and radicals for the letters and characters they look like, and then no search finds them.
_LOOK_ALIKE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")


def clean_text(text: str) -> str:
    text = _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text))
    return _LOOK_ALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)


def one_line(text: str) -> str:
    return " ".join(clean_text(text).split())


def cleaned(document: ParsedDocument) -> ParsedDocument:
    blocks = (block for block in map(_cleaned_block, document.blocks) if block.text.strip() or block.rows)
    return replace(document, blocks=tuple(blocks), title=one_line(document.title))


def _cleaned_block(block: Block) -> Block:
    if block.kind == "table":
        return replace(block, rows=_cleaned_rows(block.rows))
    if block.kind == "heading":
        return replace(block, text=one_line(block.text))
    text = clean_text(block.text)
    if block.kind == "code":
        return replace(block, text=text.strip("\n").rstrip())
    indent = text[: len(text) - len(text.lstrip(" "))] if block.kind == "list_item" else ""
    return replace(block, text=indent + "\n".join(_SPACES.sub(" ", line).strip() for line in text.strip().split("\n")))


def _cleaned_rows(rows: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
    """Make the table a rectangle, with no empty column and no empty row but a missing header."""
    width = max(map(len, rows), default=0)
    padded = [[*map(one_line, row), *[""] * (width - len(row))] for row in rows]
    columns = [column for column in zip(*padded, strict=True) if any(column)]
    return tuple(row for index, row in enumerate(zip(*columns, strict=True)) if any(row) or not index)

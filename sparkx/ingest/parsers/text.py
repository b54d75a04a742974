"""Plain text: paragraphs, hard-wrapped or not, and lines that look like headings."""

import re
from collections.abc import Iterator
from pathlib import Path

from sparkx.core.content import Block, ParsedDocument
from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.cleaning import clean_text
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.parsers.options import ParseOptions

_UNDERLINE = re.compile(r"={3,}|-{3,}")
_HASHES = re.compile(r"(#{1,6}) +(\S.*)")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_WRAP_WIDTHS = range(38, 133)
# A wrapped line falls short of the margin by up to one long word.
_RAGGED = 14


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    return ParsedDocument(tuple(text_blocks(decode_text(path.read_bytes()))))


def text_blocks(text: str) -> Iterator[Block]:
    text = clean_text(text)
    groups = [[line for line in group.split("\n") if line.strip()] for group in _BLANK_LINE.split(text)]
    return (block for lines in groups if lines for block in _blocks(lines))


def _blocks(lines: list[str]) -> Iterator[Block]:
    if len(lines) > 1 and _UNDERLINE.fullmatch(lines[1].strip()) and prose.could_be_heading(lines[0].strip()):
        yield Block("heading", lines[0], level=1 if "=" in lines[1] else 2)
        lines = lines[2:]
    for text in _paragraphs(lines):
        if level := _heading_level(text, alone=len(lines) == 1):
            yield Block("heading", text.lstrip("# "), level=level)
        else:
            yield Block("list_item" if prose.is_list_item(text) else "paragraph", text)


def _heading_level(text: str, *, alone: bool) -> int:
    if (rank := prose.numbered_heading_rank(text)) is not None:
        return rank + 1
    if not (alone and prose.could_be_heading(text)):
        return 0
    if hashes := _HASHES.fullmatch(text):
        return len(hashes[1])
    if (rank := prose.numbering_rank(text)) is not None and re.match(r"\d+\.\d", text):
        return rank + 1
    return 2 if text.isupper() and re.fullmatch(r"[A-Z\d][A-Z\d .&'-]{3,}", text) else 0


def _paragraphs(lines: list[str]) -> Iterator[str]:
    margin = max((prose.display_width(line.rstrip()) for line in lines), default=0)
    held: list[str] = []
    for line in lines:
        if held and not _wraps(held[-1].rstrip(), line, margin):
            yield prose.unwrapped(held)
            held = []
        held.append(line)
    if held:
        yield prose.unwrapped(held)


def _wraps(line: str, following: str, margin: int) -> bool:
    """Whether the line was broken only because it reached the margin."""
    start = following.strip()
    if margin not in _WRAP_WIDTHS or following.startswith("\u3000") or "\t" in line.strip():
        return False
    if prose.starts_paragraph(start) or prose.ends_sentence(line) or re.match(r"[^\s:：]{1,12}(?:: |：)|\d{4}-", start):
        return False
    slack = 4 if prose.is_unspaced(line[-1]) else max(_RAGGED, len(start.split()[0]) + 1)
    return prose.display_width(line) >= margin - slack

"""What takes the whole document to decide: headings, tables that run over pages, and hyphens."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from sparkx.core.content import Block, Place
from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.pdf.geometry import LINE_END_HYPHEN
from sparkx.ingest.parsers.pdf.paragraphs import Paragraph
from sparkx.ingest.parsers.pdf.ruled_tables import Table
from sparkx.ingest.parsers.tables import table_blocks

_LARGER = 1.12
_UNNUMBERED = 99
_CAPTION = re.compile(r"(?:table|fig\.?|figure|[表图])\s*\d", re.I)
_BROKEN_WORD = re.compile(rf"(?<![^\W\d])([^\W\d]*){LINE_END_HYPHEN} ?([^\W\d]*)")


@dataclass(frozen=True, slots=True)
class Prose:
    """What is kept of a paragraph once its page is laid out, since the words of a long book would fill the memory."""

    text: str
    size: float
    bold: bool
    line_count: int
    is_spread: bool

    @classmethod
    def of(cls, paragraph: Paragraph) -> "Prose":
        lines = paragraph.lines
        return cls(paragraph.text, paragraph.size, paragraph.bold, len(lines), len(lines[0].parts(3)) > 2)


@dataclass(frozen=True, slots=True)
class Placed:
    """`is_aside` marks running headers, margin notes and the text of figures, which are never headings."""

    content: Prose | Table
    place: Place
    is_aside: bool = False


def blocks_of(contents: list[Placed]) -> list[Block]:
    levels = _heading_levels(contents)
    blocks: list[Block] = []
    for index, placed in enumerate(contents):
        if isinstance(placed.content, Table):
            blocks += table_blocks(placed.content.grid, placed.place.page)
        elif index in levels:
            blocks.append(Block("heading", placed.content.text, levels[index], place=placed.place))
        else:
            blocks.append(_text_block(placed.content.text, placed.place))
    return _with_hyphens_resolved(list(_with_headers_carried(blocks)))


def _text_block(text: str, place: Place) -> Block:
    if bullet := prose.BULLET.match(text):
        return Block("list_item", f"- {text[bullet.end() :]}", place=place)
    return Block("list_item" if prose.is_list_item(text) else "paragraph", text, place=place)


def _heading_levels(contents: list[Placed]) -> dict[int, int]:
    """Larger type ranks higher, and at one size the kind of numbering decides."""
    paragraphs = {
        index: placed.content
        for index, placed in enumerate(contents)
        if isinstance(placed.content, Prose) and not placed.is_aside
    }
    body = [paragraph for paragraph in paragraphs.values() if not prose.could_be_heading(paragraph.text)]
    letters: Counter[float] = Counter()
    for paragraph in body:
        letters[paragraph.size] += len(paragraph.text)
    smallest = min((paragraph.size for paragraph in paragraphs.values()), default=0)
    body_size = max(letters, key=letters.__getitem__, default=smallest)
    bold_counts = sum(paragraph.bold for paragraph in body) <= len(body) / 2
    styles = {
        index: (round(max(paragraph.size, body_size)), prose.numbering_rank(paragraph.text))
        for index, paragraph in paragraphs.items()
        if _is_heading(paragraph, body_size, bold_counts)
    }

    return _levels(styles, round(body_size))


def _levels(styles: dict[int, tuple[int, int | None]], body_size: int) -> dict[int, int]:
    """`styles` gives the size and the rank of the numbering of each heading."""
    kinds = set(styles.values())

    def order(size: int, rank: int | None) -> tuple[int, int]:
        if rank is None:
            # "References" ranks with the "1 Introduction" of its size, but a bold line of the body ranks last.
            peers = [other for own, other in kinds if own == size > body_size and other is not None]
            return -size, min(peers, default=_UNNUMBERED)
        # Headings that are numbered alike are peers, even when one is set a point larger.
        return -min(own for own, other in kinds if other == rank and abs(own - size) <= 1), rank

    orders = {kind: order(*kind) for kind in kinds}
    levels, path = {}, list[tuple[int, int]]()
    for index, style in styles.items():
        path = [*(above for above in path if above < orders[style]), orders[style]]
        levels[index] = len(path)
    return levels


def _is_heading(paragraph: Prose, body_size: float, bold_counts: bool) -> bool:
    text = paragraph.text
    if paragraph.line_count > 3 or prose.BULLET.match(text) or _CAPTION.match(text):
        return False
    if paragraph.size >= body_size * 1.3 and len(text) < 200 and not prose.ends_sentence(text.rstrip("?？")):
        return sum(map(str.isalpha, text)) > 1
    if not prose.could_be_heading(text) or paragraph.is_spread:
        return False
    is_larger = paragraph.size >= body_size * _LARGER
    if prose.numbering_rank(text) is None and re.search(f"[{prose.CHECK_BOXES}]|：.", text):
        return False
    is_bold = bold_counts and paragraph.bold and paragraph.size >= body_size * 0.95
    return is_larger or is_bold or prose.numbered_heading_rank(text) is not None


def _with_headers_carried(blocks: list[Block]) -> Iterator[Block]:
    """A table that goes on at the top of the next page gets its header again."""
    previous = None
    for block in blocks:
        if previous and _runs_on(previous, block):
            block = replace(block, rows=(previous.rows[0], *block.rows))
        yield block
        previous = block


def _runs_on(previous: Block, block: Block) -> bool:
    before, after = previous.place, block.place
    if not (previous.rows and block.rows and before.box and after.box and before.page != after.page):
        return False
    header, first = previous.rows[0], block.rows[0]
    is_repeated = sum(bool(cell) and cell == own for cell, own in zip(header, first, strict=False)) >= len(header) / 2
    return len(header) == len(first) and not is_repeated and before.box[3] > 0.75


def _with_hyphens_resolved(blocks: list[Block]) -> list[Block]:
    """Drop the hyphens that only break a word, going by how the document spells it elsewhere."""
    text = "\n".join(part for block in blocks for part in (block.text, *map(" ".join, block.rows))).lower()
    if LINE_END_HYPHEN not in text:
        return blocks
    known = set(re.findall(r"[\w-]+", _BROKEN_WORD.sub(" ", text)))
    broken = _BROKEN_WORD.findall(text)
    hyphenates = sum(bool(head and tail) and head + tail in known for head, tail in broken) > len(broken) / 5

    def mended(word: re.Match[str]) -> str:
        head, tail = word[1].lower(), word[2].lower()
        is_compound = f"{head}-{tail}" in known or not hyphenates or (head in known and tail in known)
        is_one_word = head and word[2].islower() and (head + tail in known or not is_compound)
        return word[1] + ("" if is_one_word else "-") + word[2]

    def resolved(part: str) -> str:
        return _BROKEN_WORD.sub(mended, part).replace(LINE_END_HYPHEN, "-")

    return [
        replace(block, text=resolved(block.text), rows=tuple(tuple(map(resolved, row)) for row in block.rows))
        for block in blocks
    ]

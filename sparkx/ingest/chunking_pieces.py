"""Pieces: the sentences, table rows and lines of code that chunks are put together from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from sparkx.core.content import Block, Place
from sparkx.core.sentences import sentence_spans
from sparkx.core.tokens import estimate_tokens
from sparkx.ingest.markdown import block_markdown, separator, table_head, table_row

_CLAUSE = re.compile(r"第\s*[零〇一二三四五六七八九十百千\d]+\s*[条條]|(?:Article|Section|Clause|§)\s*\d")
_CODE_LINE = re.compile(r"\S[^\n]*(?<!\s)")
_SPLIT_POINTS = tuple(re.compile(pattern) for pattern in (r"[；;]\s*", r"[，、：]\s*|[,:]\s+", r"\s+"))
_LONGEST_LABEL = 24


class Seam(IntEnum):
    """How good it is to cut before a piece."""

    AFTER_HEADING = -6
    INSIDE_SENTENCE = -2
    SENTENCE = 0
    LINE = 1
    BLOCK = 2
    PAGE = 5
    CLAUSE = 6
    HEADING = 7


@dataclass(frozen=True, slots=True)
class Piece:
    """`gap` is the white space before it. A table row has a `head`, written before it wherever the row comes first."""

    text: str
    tokens: int
    place: Place
    gap: str
    seam: Seam
    head: str = ""

    @property
    def continues_table(self) -> bool:
        return bool(self.head) and self.gap == "\n"


def surface(place: Place) -> tuple[int | None, int | None, str | None]:
    """The page, slide or sheet."""
    return place.page, place.slide, place.sheet


def written(pieces: Sequence[Piece]) -> str:
    parts = []
    for index, piece in enumerate(pieces):
        if index:
            parts.append(piece.gap)
        if piece.head and not (index and piece.continues_table):
            parts.append(piece.head + "\n")
        parts.append(piece.text)
    return "".join(parts)


def pieces_of(blocks: Sequence[Block], size: int, prose_size: int) -> list[Piece]:
    """No piece is over `size` tokens with its head, and no sentence is over `prose_size`."""
    pieces: list[Piece] = []
    previous = None
    for block in blocks:
        own = list(_block_pieces(block, size, prose_size))
        if own:
            seam = _seam_between(previous, block)
            pieces += [replace(own[0], gap=separator(previous, block), seam=seam), *own[1:]]
            previous = block
    return pieces


def halves(piece: Piece) -> tuple[Piece, Piece]:
    """Cut a piece of two or more characters near its middle, at punctuation or a space if there is any."""
    text, middle = piece.text, len(piece.text) // 2
    cut = middle
    for pattern in _SPLIT_POINTS:
        points = [found.end() for found in pattern.finditer(text, middle // 2, middle + middle // 2)]
        if points:
            cut = min(points, key=lambda point: abs(point - middle))
            break
    left, right = text[:cut].rstrip(), text[cut:].lstrip()
    gap = text[len(left) : len(text) - len(right)]
    return (
        Piece(left, estimate_tokens(left), piece.place, piece.gap, piece.seam),
        Piece(right, estimate_tokens(right), piece.place, gap, Seam.INSIDE_SENTENCE),
    )


def _seam_between(previous: Block | None, block: Block) -> Seam:
    if previous and previous.kind == "heading":
        return Seam.AFTER_HEADING
    if block.kind == "heading":
        return Seam.HEADING
    if previous and "\n" not in separator(previous, block):
        return Seam.INSIDE_SENTENCE
    if _CLAUSE.match(block.text):
        return Seam.CLAUSE
    return Seam.PAGE if previous and surface(previous.place) != surface(block.place) else Seam.BLOCK


def _block_pieces(block: Block, size: int, prose_size: int) -> Iterator[Piece]:
    if block.kind == "table":
        return _table_pieces(block, size, prose_size) if block.rows else iter(())
    text = block_markdown(block)
    if block.kind != "code":
        return _spans_as_pieces(text, sentence_spans(text), block.place, prose_size)
    whole = estimate_tokens(text) <= size
    spans = [(0, len(text))] if whole else [line.span() for line in _CODE_LINE.finditer(text)]
    return _spans_as_pieces(text, spans, block.place, size)


def _spans_as_pieces(text: str, spans: list[tuple[int, int]], place: Place, size: int) -> Iterator[Piece]:
    previous_end = 0
    for start, end in spans:
        gap, part = text[previous_end:start] if previous_end else "\n\n", text[start:end]
        seam = Seam.CLAUSE if _CLAUSE.match(part) else Seam.BLOCK if "\n\n" in gap else Seam.LINE
        yield from _within(Piece(part, estimate_tokens(part), place, gap, seam if "\n" in gap else Seam.SENTENCE), size)
        previous_end = end


def _within(piece: Piece, size: int) -> Iterator[Piece]:
    if piece.tokens <= size or len(piece.text) < 2:
        yield piece
    else:
        for half in halves(piece):
            yield from _within(half, size)


def _table_pieces(block: Block, size: int, prose_size: int) -> Iterator[Piece]:
    """A row too long to stand under the header is written as lines of "column: value"."""

    def prose(text: str, place: Place) -> Iterator[Piece]:
        return _spans_as_pieces(text, sentence_spans(text), place, prose_size)

    header, *rows = block.rows
    head = table_head(header)
    room = size - estimate_tokens(head)
    labels = [f"{cell}: " if cell and estimate_tokens(cell) <= _LONGEST_LABEL else "" for cell in header]
    if not rows or estimate_tokens(table_row(rows[0])) > room:
        yield from prose(" | ".join(filter(None, header)), block.place)
    gap = "\n\n"
    for index, row in enumerate(rows, 1):
        place = Place(sheet=block.place.sheet, row=block.row_numbers[index]) if block.row_numbers else block.place
        line = table_row(row)
        if (tokens := estimate_tokens(line)) <= room:
            yield Piece(line, tokens, place, gap, Seam.BLOCK, head)
            gap = "\n"
        else:
            labelled = zip(labels + [""] * len(row), row, strict=False)
            yield from prose("\n".join(label + cell for label, cell in labelled if cell), place)
            gap = "\n\n"

"""Dividing text and room: fair shares, even samples, and sections that fit a prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sparkx.core.sentences import sentence_spans
from sparkx.core.tokens import estimate_tokens
from sparkx.knowledge.sources import Source

Item = TypeVar("Item")

_FENCE_TOKENS = 14


@dataclass(frozen=True, slots=True)
class Piece:
    """A passage, part of one, or a note on one. `tokens` includes what a prompt puts around it."""

    source: Source
    text: str
    tokens: int

    @classmethod
    def of(cls, source: Source, text: str) -> "Piece":
        return cls(source, text, estimate_tokens(f"{label_of(source)} {text}") + _FENCE_TOKENS)


def label_of(source: Source) -> str:
    return " > ".join([source.document, *source.headings[-1:]])


def size_of(pieces: Sequence[Piece]) -> int:
    return sum(piece.tokens for piece in pieces)


def fair_shares(needs: Sequence[int], total: int) -> list[int]:
    """Equal shares, except that what one does not need goes to the others."""
    shares = [0] * len(needs)
    for served, i in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[i] = min(needs[i], total // (len(needs) - served))
        total -= shares[i]
    return shares


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count`, evenly from the first to the last."""
    if count >= len(items):
        return list(items)
    return [items[i * (len(items) - 1) // max(count - 1, 1)] for i in range(count)]


def thinned(pieces: Sequence[Piece], room: int) -> list[Piece]:
    """An even sample that fits, and never less than a part of the first."""
    count = len(pieces)
    while count > 1 and size_of(spread(pieces, count)) > room:
        count -= 1
    return spread(pieces, count) if count > 1 else [part for piece in pieces[:1] for part in _cut(piece, room)][:1]


def in_sections(pieces: Sequence[Piece], room: int) -> list[list[Piece]]:
    sections: list[list[Piece]] = []
    left = 0
    for part in (part for piece in pieces for part in _cut(piece, room)):
        if part.tokens > left:
            sections.append([])
            left = room
        sections[-1].append(part)
        left -= part.tokens
    return sections


def _cut(piece: Piece, room: int) -> Iterator[Piece]:
    if piece.tokens <= room or len(piece.text) < 2 * _FENCE_TOKENS:
        yield piece
        return
    half = len(piece.text) // 2
    starts = [start for start, _ in sentence_spans(piece.text)[1:]]
    middle = min(starts, key=lambda start: abs(start - half), default=half)
    for text in (piece.text[:middle], piece.text[middle:]):
        yield from _cut(Piece.of(piece.source, text.strip()), room)

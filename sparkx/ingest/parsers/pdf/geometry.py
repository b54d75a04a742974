"""Words, lines and rectangles, in points from the top left of a page that is turned so that its text is upright."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from sparkx.core.content import Box
from sparkx.ingest.parsers.prose import CHECK_BOXES, is_unspaced

LINE_END_HYPHEN = "\x02"
"""How PDFium marks a hyphen at the end of a line. Whether it stays is decided from the whole document."""


class Rect(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        return self.width * self.height

    def within(self, other: "Rect") -> "Rect":
        """The part that both share. Its width or height is negative if there is none."""
        return Rect(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        )

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


def around(rects: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects, strict=True)
    return Rect(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(frozen=True, slots=True)
class Frame:
    """`bounds` is the visible area in the PDF's own coordinates. Turns are clockwise quarters."""

    bounds: tuple[float, float, float, float]
    turns: int
    shown_turns: int

    @property
    def page(self) -> Rect:
        return self.rect(*self.bounds)

    def rect(self, x0: float, y0: float, x1: float, y1: float) -> Rect:
        (x0, y0), (x1, y1) = self._point(x0, y0), self._point(x1, y1)
        return Rect(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def box(self, rect: Rect) -> Box:
        _, _, width, height = self.page
        shares = (value / extent for value, extent in zip(rect, (width, height) * 2, strict=True))
        left, top, right, bottom = (min(max(share, 0), 1) for share in shares)
        for _ in range((self.shown_turns - self.turns) % 4):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        return round(left, 4), round(top, 4), round(right, 4), round(bottom, 4)

    def _point(self, x: float, y: float) -> tuple[float, float]:
        left, bottom, right, top = self.bounds
        return ((x - left, top - y), (y - bottom, x - left), (right - x, y - bottom), (top - y, right - x))[self.turns]


@dataclass(frozen=True, slots=True)
class ScanFrame(Frame):
    """A straightened picture. `to_page` is the 2 by 3 matrix from its points to fractions of the page as shown."""

    to_page: tuple[float, ...]

    def box(self, rect: Rect) -> Box:
        corners = [(x, y) for x in (rect.left, rect.right) for y in (rect.top, rect.bottom)]
        xs, ys = (
            [round(min(max(a * x + b * y + c, 0), 1), 4) for x, y in corners]
            for a, b, c in (self.to_page[:3], self.to_page[3:])
        )
        return min(xs), min(ys), max(xs), max(ys)


@dataclass(frozen=True, slots=True)
class Word:
    """Characters in one style with no gap between them. `spaced` says that a space was typed before it."""

    text: str
    rect: Rect
    size: float
    bold: bool = False
    spaced: bool = False


@dataclass(frozen=True)
class Line:
    """Words on one baseline, from left to right: a whole line, or the part of one between two wide gaps."""

    words: tuple[Word, ...]

    @cached_property
    def rect(self) -> Rect:
        return around(word.rect for word in self.words)

    @cached_property
    def text(self) -> str:
        return self.words[0].text + "".join(_space(left, right) + right.text for left, right in pairwise(self.words))

    @cached_property
    def size(self) -> float:
        return commonest_size(self.words)

    @property
    def bold(self) -> bool:
        return all(word.bold for word in self.words if any(map(str.isalpha, word.text))) and any(
            word.bold for word in self.words
        )

    def parts(self, gap: float = 0.75) -> list["Line"]:
        """Split at gaps wider than `gap` times the size of the type."""
        parts = [[self.words[0]]]
        for left, right in pairwise(self.words):
            if right.rect.left - left.rect.right > gap * min(left.size, right.size):
                parts.append([])
            parts[-1].append(right)
        return [Line(tuple(words)) for words in parts]


def commonest_size(words: Iterable[Word]) -> float:
    sizes: Counter[float] = Counter()
    for word in words:
        sizes[round(word.size * 2) / 2] += len(word.text)
    return max(max(sizes, key=sizes.__getitem__, default=0), 0.5)


def lines_of(words: Sequence[Word]) -> list[Line]:
    """From top to bottom. Raised and lowered characters stay in their line."""
    rows: list[list[Word]] = []
    anchor = None
    for word in sorted(words, key=lambda word: word.rect.top + word.rect.bottom):
        if anchor is None or not _level(anchor, word.rect):
            rows.append([])
            anchor = word.rect
        elif anchor.height < word.rect.height < 1.7 * anchor.height:
            anchor = word.rect
        rows[-1].append(word)
    return [Line(tuple(sorted(row, key=lambda word: word.rect.left))) for row in rows]


def _level(first: Rect, second: Rect) -> bool:
    shared = min(first.bottom, second.bottom) - max(first.top, second.top)
    return shared > 0.55 * min(first.height, second.height)


def _space(left: Word, right: Word) -> str:
    """Typesetters put a thin gap between Chinese and digits, and spread Chinese to fill a line. Neither is a space."""
    gap = (right.rect.left - left.rect.right) / max(left.size, right.size)
    if right.text[0] in CHECK_BOXES:
        return " "
    if is_unspaced(left.text[-1]) or is_unspaced(right.text[0]):
        if left.text[-1].isascii() or right.text[0].isascii():
            return " " if gap > (0.4 if right.spaced else 0.75) else ""
        return " " if gap > (0.2 if right.spaced else 0.45) else ""
    return " " if right.spaced or gap > 0.12 else ""

"""Read a picture into words and rules like those of a PDF page, so that one layout serves both."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sparkx.core.content import Box
from sparkx.core.text import HAN
from sparkx.ingest.parsers.ocr_engine import Quads, find_lines, read_line
from sparkx.ingest.parsers.ocr_rules import find_rules, split_at_rules
from sparkx.ingest.parsers.ocr_straightening import cut_out, straightened
from sparkx.ingest.parsers.pdf.geometry import LINE_END_HYPHEN, Rect, ScanFrame, Word
from sparkx.ingest.parsers.pdf.sheets import Sheet, sheet_of

_LEAST_CONFIDENCE = 0.6
_LEAST_CONFIDENCE_ALONE = 0.85
# In points. Pictures have no true size, and the layout's measures suit type of about this one.
_BODY_SIZE = 11
# Measured sizes are rough, so those within this factor of the body's are the body's.
_SAME_SIZE = 1.22
# OCR sees spaces between characters that are set wide. The one after a clause number is real.
_SPACE_IN_CHINESE = re.compile(f"(?<=[{HAN}])(?<![章节条]) +(?=[{HAN}])")
_BROKEN_WORD = re.compile(r"(?<=[a-z]{2})-$")


@dataclass(frozen=True, slots=True)
class _Line:
    """In pixels."""

    text: str
    left: float
    right: float
    middle: float
    size: float


def read_picture(picture: Image.Image, box: Box, known: Sequence[Box], body_size: float | None) -> Sheet | None:
    """`box` is where the picture stands on its page. Lines in the `known` boxes of the picture are not read again.

    The picture's commonest type is given `body_size`.
    """
    quads = find_lines(picture)
    quads = quads[[not _is_known(quad / picture.size, known) for quad in quads]]
    if not len(quads):
        return None
    straight = straightened(picture, quads)
    rules = find_rules(straight.picture, straight.quads)
    cells = [part for quad in _joined(straight.quads) for part in split_at_rules(quad, rules)]
    lines = [line for quad in cells if (line := _read(cut_out(straight, [quad])[0], quad))]
    if not any(character.isalnum() for line in lines for character in line.text):
        return None
    lines = _with_sizes_evened(lines)
    body = statistics.median_low(line.size for line in lines for _ in line.text)
    scale = (body_size or _BODY_SIZE) / body
    to_shares = np.array(
        [[(box[2] - box[0]) / picture.width, 0, box[0]], [0, (box[3] - box[1]) / picture.height, box[1]]]
    )
    to_page = to_shares @ straight.back @ np.diag([1 / scale, 1 / scale, 1])
    bounds = (0, 0, straight.picture.width * scale, straight.picture.height * scale)
    frame = ScanFrame(bounds, 0, 0, tuple(to_page.ravel().tolist()))
    words = [word for line in lines for word in _words(line, body, scale)]
    return sheet_of(frame, [Rect(*(value * scale for value in rule)) for rule in rules], words)


def _is_known(quad: Quads, known: Sequence[Box]) -> bool:
    (left, top), (right, bottom) = quad.min(axis=0).tolist(), quad.max(axis=0).tolist()
    shared = sum(
        max(0, min(right, box[2]) - max(left, box[0])) * max(0, min(bottom, box[3]) - max(top, box[1])) for box in known
    )
    return bool(shared > 0.25 * (right - left) * (bottom - top))


def _joined(quads: Quads) -> list[Quads]:
    """The detector may break a line into boxes that overlap, and the letters in both would be read twice."""
    joined: list[Quads] = []
    ends: list[tuple[float, float, float]] = []
    for quad in sorted(quads, key=lambda quad: quad[0, 0]):
        (left, top), (right, _), _, (_, bottom) = quad.tolist()
        slack = (bottom - top) * 0.25
        end = (right, quad[1, 1], quad[2, 1])
        for index, (edge, upper, lower) in enumerate(ends):
            if left + 1.6 * slack < edge < right and abs(upper - top) < slack and abs(lower - bottom) < slack:
                joined[index], ends[index] = np.array([joined[index][0], quad[1], quad[2], joined[index][3]]), end
                break
        else:
            joined.append(quad)
            ends.append(end)
    return joined


def _read(picture: Image.Image, quad: Quads) -> _Line | None:
    is_vertical = picture.height > 2.5 * picture.width
    text, confidence = read_line(picture.rotate(90, expand=True) if is_vertical else picture)
    if not text or confidence < (_LEAST_CONFIDENCE if len(text) > 1 else _LEAST_CONFIDENCE_ALONE):
        return None
    text = _SPACE_IN_CHINESE.sub("", text)
    x, middle = quad.mean(axis=0).tolist()
    left = x - picture.width / 2
    if is_vertical:
        return _Line(text, left, left + picture.width, middle, picture.width * 0.6)
    ink = _ink(picture)
    # The width is the steadier measure, unless the line is very short or its letters are spread.
    by_width, by_height = ink.width / _width(text), ink.height / _ink_height(text)
    size = by_width if len(text) > 5 and by_width < 1.45 * by_height else min(by_height, 1.1 * by_width)
    return _Line(text, left + ink.left, left + ink.right, middle - picture.height / 2 + ink.centre[1], max(size, 1))


def _ink(picture: Image.Image) -> Rect:
    """The detector's box is loose, and takes in rules and the edges of its neighbours."""
    grey = np.asarray(picture.convert("L"), np.float32)
    contrast = abs(grey - np.median(grey))
    ink = contrast > np.percentile(contrast, 99) / 2
    ink[ink.mean(axis=1) > 0.9] = False
    ink[:, ink.mean(axis=0) > 0.9] = False
    top, bottom = _extent(ink.sum(axis=1) > ink.sum(axis=1).max() * 0.02, picture.height * 0.25)
    left, right = _extent(ink[top:bottom].sum(axis=0) > 0, picture.height * 0.25)
    return Rect(left, top, right, bottom)


def _extent(inked: NDArray[np.bool_], sliver: float) -> tuple[int, int]:
    """From the first ink to the last, without slivers that the edge cuts off."""
    runs = np.flatnonzero(np.diff(inked, prepend=False, append=False)).reshape(-1, 2).tolist()
    own = [(start, end) for start, end in runs if end - start > sliver or (start > 0 and end < len(inked))]
    return (own[0][0], own[-1][1]) if own else (0, len(inked))


def _ink_height(text: str) -> float:
    """In multiples of the size of the type, as `_width` is."""
    if not text.isascii() or re.search(r"[()\[\]|]", text):
        return 0.92
    return (0.72 if re.search(r"[A-Z\dbdfhijklt]", text) else 0.52) + (0.2 if re.search("[gjpqy,;Q]", text) else 0)


def _width(text: str) -> float:
    return sum(
        1 if not letter.isascii() else 0.27 if letter in " .,:;'!|()-fijlrtI" else 0.7 if letter.isupper() else 0.53
        for letter in text
    )


def _with_sizes_evened(lines: list[_Line]) -> list[_Line]:
    """A page has few sizes of type. The commonest takes the lines near it, then the next of what is left."""
    sizes, letters = np.array([(line.size, len(line.text)) for line in lines]).T
    ratios = abs(np.log(sizes[:, None] / sizes))
    evened, left = sizes.copy(), np.ones(len(lines), bool)
    while left.any():
        peak = np.where(left, (ratios < 0.05) @ (letters * left), -1).argmax()
        near = left & (ratios[peak] < 0.15)
        evened[near], left = sizes[peak], left & ~near
    return [replace(line, size=size) for line, size in zip(lines, evened.tolist(), strict=True)]


def _words(line: _Line, body: float, scale: float) -> Iterator[Word]:
    """Each word gets its share of the line's width."""
    is_body = line.size < body * _SAME_SIZE and (line.size > body / _SAME_SIZE**2 or len(line.text) < 8)
    size = (body if is_body or (len(line.text) < 3 and line.size < 2 * body) else line.size) * scale
    top = line.middle * scale - size / 2
    offsets = list(accumulate(map(_width, line.text), initial=0.0))
    xs = [(line.left + (line.right - line.left) * offset / offsets[-1]) * scale for offset in offsets]
    for word in re.finditer(r"\S+", _BROKEN_WORD.sub(LINE_END_HYPHEN, line.text)):
        yield Word(word[0], Rect(xs[word.start()], top, xs[word.end()], top + size), size, spaced=True)

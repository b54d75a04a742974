"""Find the charts and diagrams that a page draws with lines and shapes."""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pypdfium2
from pypdfium2 import raw

from sparkx.ingest.parsers.pdf.drawings import page_shapes
from sparkx.ingest.parsers.pdf.geometry import Frame, Rect, Word, around

# In points: shapes this near are one drawing, and its labels are as near to it.
_REACH = 30
_THINNEST_BAR = 4
# Rounded corners and ticks in boxes are shorter.
_SHORTEST_STROKE = 10
_LONG_STROKES = 60
_FEWEST_BARS = 3
# Shares of an area. A table or a framed text has more words, and a page's background is larger.
_MOST_WORDS = 0.12
_LARGEST_SHAPE = 0.7
_MOST_SEGMENTS = 5000


@dataclass(frozen=True, slots=True)
class _Drawing:
    """`strokes` is the length of its slanted and curved lines, and `bars` are its filled shapes."""

    rect: Rect
    strokes: float
    bars: tuple[Rect, ...]


def page_charts(page: pypdfium2.PdfPage, frame: Frame, words: Sequence[Word], smallest_area: float) -> Iterator[Rect]:
    """Each with its labels. Tables and frames have only level and upright lines, and shading of even sizes."""
    drawings: list[_Drawing] = []
    for handle, kind, matrix in page_shapes(page):
        path = _path(handle, matrix, frame) if kind == raw.FPDF_PAGEOBJ_PATH else None
        if path and path.rect.area < _LARGEST_SHAPE * frame.page.area:
            drawings = _merged(drawings, path)
    for drawing in drawings:
        rect = drawing.rect
        inside = [word.rect for word in words if rect.holds(*word.rect.centre)]
        is_sparse = rect.area > smallest_area and sum(word.area for word in inside) < _MOST_WORDS * rect.area
        if is_sparse and (drawing.strokes > _LONG_STROKES or _has_bars(drawing.bars)):
            yield _widened(rect).within(frame.page)


def _path(handle: object, matrix: pypdfium2.PdfMatrix, frame: Frame) -> _Drawing | None:
    fill, stroke, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPath_GetDrawMode(handle, fill, stroke)
    outlines: list[list[tuple[float, float]]] = []
    for index in range(min(raw.FPDFPath_CountSegments(handle), _MOST_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(handle, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO or not outlines:
            outlines.append([])
        outlines[-1].append(matrix.on_point(x.value, y.value))
    sides = [[frame.rect(*start, *end) for start, end in pairwise(points)] for points in outlines if len(points) > 1]
    shapes = list(map(around, sides))
    if not shapes or min((rect := around(shapes).within(frame.page)).width, rect.height) < 0:
        return None
    slanted = (side.width + side.height for own in sides for side in own if min(side.width, side.height) > 0.1)
    strokes = sum(length for length in slanted if length > _SHORTEST_STROKE or len(outlines[0]) > _LONG_STROKES)
    bars = tuple(shape for shape in shapes if fill.value and min(shape.width, shape.height) > _THINNEST_BAR)
    return _Drawing(rect, strokes, bars)


def _merged(drawings: list[_Drawing], path: _Drawing) -> list[_Drawing]:
    reach, near, far = _widened(path.rect), [path], list[_Drawing]()
    for drawing in drawings:
        shared = reach.within(drawing.rect)
        (near if min(shared.width, shared.height) >= 0 else far).append(drawing)
    bars = tuple(bar for each in near for bar in each.bars)[:_MOST_SEGMENTS]
    return [*far, _Drawing(around(each.rect for each in near), sum(each.strokes for each in near), bars)]


def _has_bars(bars: Sequence[Rect]) -> bool:
    """Bars stand on one line, are equally thick, and differ in length."""
    lengths: dict[tuple[str, int, int], set[int]] = {}
    for bar in bars:
        lengths.setdefault(("upright", round(bar.bottom), round(bar.width)), set()).add(round(bar.height))
        lengths.setdefault(("level", round(bar.left), round(bar.height)), set()).add(round(bar.width))
    return any(len(own) >= _FEWEST_BARS for own in lengths.values())


def _widened(rect: Rect) -> Rect:
    return Rect(rect.left - _REACH, rect.top - _REACH, rect.right + _REACH, rect.bottom + _REACH)

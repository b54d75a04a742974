"""The ruling lines and the pictures of a page."""

import ctypes
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field

import pypdfium2
from pypdfium2 import raw

from sparkx.ingest.parsers.pdf.geometry import Frame, Rect, around

_THICKEST_RULE = 3.0
_DEEPEST_FORM = 8
# Longer paths are charts, maps or outlined letters.
_MOST_SEGMENTS = 5000


@dataclass(frozen=True, slots=True)
class Picture:
    """`checksum` is the same wherever the picture is shown again."""

    rect: Rect
    checksum: int


@dataclass(slots=True)
class Drawings:
    rules: list[Rect] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    curves: int = 0


def page_drawings(page: pypdfium2.PdfPage, frame: Frame) -> Drawings:
    drawings = Drawings()
    for handle, kind, matrix in page_shapes(page):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            rect = frame.rect(*matrix.on_rect(0, 0, 1, 1)).within(frame.page)
            if min(rect.width, rect.height) > 0:
                drawings.pictures.append(Picture(rect, _checksum(handle)))
        else:
            _add_path(drawings, handle, matrix, frame)
    return drawings


def page_shapes(page: pypdfium2.PdfPage) -> Iterator[tuple[object, int, pypdfium2.PdfMatrix]]:
    """Each path and picture with its type and its matrix to the page, looking into form objects."""
    handles = (raw.FPDFPage_GetObject(page.raw, index) for index in range(raw.FPDFPage_CountObjects(page.raw)))
    return _shapes(handles, pypdfium2.PdfMatrix(), 0)


def _checksum(image: object) -> int:
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(image, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(image, data, len(data))
    return zlib.crc32(data)


def _shapes(
    handles: Iterator[object], outer: pypdfium2.PdfMatrix, depth: int
) -> Iterator[tuple[object, int, pypdfium2.PdfMatrix]]:
    own = raw.FS_MATRIX()
    for handle in handles:
        kind = raw.FPDFPageObj_GetType(handle)
        if kind == raw.FPDF_PAGEOBJ_TEXT or not raw.FPDFPageObj_GetMatrix(handle, own):
            continue
        matrix = pypdfium2.PdfMatrix.from_raw(own).multiply(outer)
        if kind != raw.FPDF_PAGEOBJ_FORM:
            yield handle, kind, matrix
        elif depth < _DEEPEST_FORM:
            inner = (raw.FPDFFormObj_GetObject(handle, i) for i in range(raw.FPDFFormObj_CountObjects(handle)))
            yield from _shapes(inner, matrix, depth + 1)


def _add_path(drawings: Drawings, handle: object, matrix: pypdfium2.PdfMatrix, frame: Frame) -> None:
    """A rule is a stroked straight line or a thin filled shape."""
    fill, stroke, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
    raw.FPDFPath_GetDrawMode(handle, fill, stroke)
    shapes: list[list[Rect]] = []
    previous = (0.0, 0.0)
    for index in range(min(raw.FPDFPath_CountSegments(handle), _MOST_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(handle, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        point, kind = matrix.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO or not shapes:
            shapes.append([])
        elif kind == raw.FPDF_SEGMENT_LINETO:
            shapes[-1].append(frame.rect(*previous, *point))
        else:
            drawings.curves += 1
        previous = point
    for sides in filter(None, shapes):
        candidates = sides if stroke.value else [around(sides)] if fill.value else []
        drawings.rules += [rect for rect in candidates if min(rect.width, rect.height) <= _THICKEST_RULE]

"""Read one page, and decide which parts of it need OCR."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pypdfium2
from pypdfium2 import raw

from sparkx.core.content import Box
from sparkx.ingest.parsers.pdf.drawings import Drawings, Picture, page_drawings
from sparkx.ingest.parsers.pdf.furniture import margin_lines
from sparkx.ingest.parsers.pdf.geometry import Rect, Word, around
from sparkx.ingest.parsers.pdf.ocr_outcome import NOTHING_FOUND, OCR_FAILED, OCR_OFF, Outcome, attempt
from sparkx.ingest.parsers.pdf.sheets import LONGEST_STAMP, Page, Sheet, sheet_of
from sparkx.ingest.parsers.pdf.words import page_words
from sparkx.ingest.parsers.pdfium import page_picture

_CURVES_OF_OUTLINED_TEXT = 2000
_CURVES_OF_A_WORD = 60
# Shares of the page's area. A logo is smaller than a figure.
SMALLEST_FIGURE = 0.025
_LARGE_FIGURE = 0.5
# A picture with this share of it under words is a background, or a scan that was given a text layer.
_WRITTEN_OVER = 0.04
_MOST_PICTURES = 300
_PIXELS_PER_POINT = 3
_MOST_PIXELS = 6_000_000
_WHOLE = (0, 0, 1, 1)


class PageReader:
    """Remembers the pictures it has read and the size of the type, so it serves one document."""

    def __init__(self, ocr: bool) -> None:
        self._ocr = ocr
        self._seen: set[int] = set()
        self._letters: Counter[float] = Counter()

    def read(self, document: pypdfium2.PdfDocument, index: int) -> Page:
        page = document[index]
        # What was typed into a form becomes text of the page. The file itself is not changed.
        has_fields = document.get_formtype() != raw.FORMTYPE_NONE
        if has_fields and raw.FPDFPage_Flatten(page.raw, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
            page.close()
            page = document[index]
        try:
            return self._read(page, index + 1)
        finally:
            page.close()

    @property
    def body_size(self) -> float | None:
        """Of the text read so far, OCR's aside."""
        return max(self._letters, key=self._letters.__getitem__, default=None)

    def _read(self, page: pypdfium2.PdfPage, number: int) -> Page:
        words = page_words(page)
        if words.garbled:
            outcome = self._attempt(page, _WHOLE, [])
            return Page(number, outcome.sheet, fault=None if outcome.sheet else outcome.fault or NOTHING_FOUND)
        frame = words.frame
        drawings = page_drawings(page, frame)
        sheet = sheet_of(frame, drawings.rules, words.upright, words.turned, words.slanted)
        in_margins = margin_lines(list(sheet.lines), frame.page)
        body = sum(len(line.text) for line in sheet.lines if line not in in_margins)
        body += sum(len(cell.text) for table in sheet.tables for row in table.grid for cell in row)
        own = words.upright + words.turned
        pictures = [picture for picture in drawings.pictures if not body or picture.checksum not in self._seen]
        self._seen.update(picture.checksum for picture in pictures)
        if body <= LONGEST_STAMP and _is_scan(sheet, drawings, pictures, body):
            outcome = self._attempt(page, _WHOLE, [frame.box(word.rect) for word in own])
            return _scanned_page(number, sheet, outcome, body)
        for line in sheet.lines:
            self._letters[line.size] += len(line.text)
        figures = list(picture_figures(pictures, own, frame.page))
        if drawings.curves > max(_CURVES_OF_OUTLINED_TEXT, 10 * body):
            figures = [frame.page]
        return self._with_figures(page, number, sheet, figures, own)

    def _with_figures(
        self, page: pypdfium2.PdfPage, number: int, sheet: Sheet, figures: list[Rect], words: list[Word]
    ) -> Page:
        """A photograph beside text is no fault, and nor is a small figure that OCR may not read."""
        read = Page(number, sheet)
        for figure in figures:
            if self._ocr or figure.area > _LARGE_FIGURE * sheet.frame.page.area:
                outcome = self._attempt(page, sheet.frame.box(figure), [sheet.frame.box(word.rect) for word in words])
                if outcome.sheet:
                    read = replace(read, insets=[*read.insets, outcome.sheet])
                elif outcome.fault in (OCR_OFF, OCR_FAILED):
                    read = replace(read, fault=outcome.fault)
        return read

    def _attempt(self, page: pypdfium2.PdfPage, box: Box, known: list[Box]) -> Outcome:
        width, height = page.get_size()
        area = width * (box[2] - box[0]) * height * (box[3] - box[1])
        scale = min(_PIXELS_PER_POINT * max(1, 600 / max(width, height)), math.sqrt(_MOST_PIXELS / area))
        return attempt(page_picture(page, scale, box), self._ocr, box, known, self.body_size)


def _is_scan(sheet: Sheet, drawings: Drawings, pictures: list[Picture], body: int) -> bool:
    covered = sum(picture.rect.area for picture in pictures) / max(sheet.frame.page.area, 1)
    if body:
        return covered > 0.7 or drawings.curves > _CURVES_OF_OUTLINED_TEXT
    if sheet.lines:
        return covered > 0.1 or drawings.curves > _CURVES_OF_OUTLINED_TEXT
    return covered > 0 or drawings.curves > _CURVES_OF_A_WORD


def _scanned_page(number: int, typed: Sheet, outcome: Outcome, body: int) -> Page:
    """`typed` is the little text that the page has of its own: a stamp, or a title over a photograph."""
    if outcome.sheet is None:
        return Page(number, typed, fault=None if body and outcome.fault == NOTHING_FOUND else outcome.fault)
    return Page(number, outcome.sheet, insets=[typed])


def picture_figures(pictures: list[Picture], words: list[Word], page: Rect) -> Iterator[Rect]:
    """Pictures that touch are one figure, since some programs cut a picture into strips."""
    largest = sorted((picture.rect for picture in pictures), key=lambda rect: -rect.area)[:_MOST_PICTURES]
    joined: list[Rect] = []
    for rect in sorted((rect for rect in largest if not _is_written_over(rect, words)), key=lambda rect: rect.top):
        touching = [other for other in joined if min(rect.within(other).width, rect.within(other).height) > -1]
        joined = [*(other for other in joined if other not in touching), around([rect, *touching])]
    yield from (
        rect for rect in joined if rect.area > SMALLEST_FIGURE * page.area and min(rect.width, rect.height) > 20
    )


def _is_written_over(rect: Rect, words: list[Word]) -> bool:
    return sum(word.rect.area for word in words if rect.holds(*word.rect.centre)) > _WRITTEN_OVER * rect.area

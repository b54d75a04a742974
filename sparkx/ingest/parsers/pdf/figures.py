"""Describe the pictures and charts of a PDF whose text has been read, by whichever parser."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import pypdfium2

from sparkx.core.content import Block, Box, Place
from sparkx.ingest.parsers.pdf.charts import page_charts
from sparkx.ingest.parsers.pdf.drawings import page_drawings
from sparkx.ingest.parsers.pdf.geometry import Rect
from sparkx.ingest.parsers.pdf.pages import SMALLEST_FIGURE, picture_figures
from sparkx.ingest.parsers.pdf.words import page_words
from sparkx.ingest.parsers.pdfium import PAGES_PER_OPENING, open_pdf, page_picture
from sparkx.ingest.parsers.pictures import LONGEST_SIDE, Pictures

_PIXELS_PER_POINT = 3
# A figure over this share of the page with this many letters is a scanned page, which OCR has read.
_SCAN_AREA = 0.7
_SCAN_LETTERS = 200


def with_figures(
    path: Path, pictures: Pictures, progress: Callable[[int, int], None], blocks: Sequence[Block]
) -> list[Block]:
    pages, seen = by_page(blocks, pictures), set[int]()
    with open_pdf(path) as document:
        count = len(document)
    for start in range(0, count, PAGES_PER_OPENING):
        with open_pdf(path) as document:
            for number in range(start + 1, min(start + PAGES_PER_OPENING, count) + 1):
                progress(number - 1, count)
                # The parser has named a damaged page already.
                with suppress(pypdfium2.PdfiumError), closing(document[number - 1]) as page:
                    _describe(page, number, pages[number], pictures, seen)
    return [block for number in sorted(pages) for block in pages[number]]


def by_page(blocks: Sequence[Block], pictures: Pictures) -> dict[int, list[Block]]:
    """Also tells `pictures` the document's language."""
    pictures.follow_language_of(" ".join(block.text for block in blocks))
    pages: dict[int, list[Block]] = defaultdict(list)
    for block in blocks:
        pages[block.place.page or 0].append(block)
    return pages


def is_scanned_text(box: Box, blocks: Sequence[Block]) -> bool:
    letters = sum(len(block.text) + sum(len(cell) for row in block.rows for cell in row) for block in blocks)
    return Rect(*box).area > _SCAN_AREA and letters > _SCAN_LETTERS


def _describe(page: pypdfium2.PdfPage, number: int, blocks: list[Block], pictures: Pictures, seen: set[int]) -> None:
    width, height = page.get_size()
    for box in [box for box in _figure_boxes(page, seen) if not is_scanned_text(box, blocks)]:
        shown = Rect(*box)
        scale = min(_PIXELS_PER_POINT, LONGEST_SIDE / max(shown.width * width, shown.height * height))
        position = _position(blocks, shown)
        blocks[position:position] = pictures.described(page_picture(page, scale, box), Place(number, box))


def _figure_boxes(page: pypdfium2.PdfPage, seen: set[int]) -> Iterator[Box]:
    """`seen` collects the checksums of pictures, so that one that is repeated is a figure once."""
    words = page_words(page)
    frame, own = words.frame, words.upright + words.turned
    new = [picture for picture in page_drawings(page, frame).pictures if picture.checksum not in seen]
    seen.update(picture.checksum for picture in new)
    found = [*picture_figures(new, own, frame.page), *page_charts(page, frame, own, SMALLEST_FIGURE * frame.page.area)]
    # Arrows drawn over a photograph, or a picture within a diagram, are not a second figure.
    found.sort(key=lambda rect: -rect.area)
    kept = [rect for index, rect in enumerate(found) if not any(other.holds(*rect.centre) for other in found[:index])]
    return map(frame.box, sorted(kept, key=lambda rect: (rect.top, rect.left)))


def _position(blocks: Sequence[Block], figure: Rect) -> int:
    """Before the first text under the figure, in its own column if there is any."""
    boxes = [(index, Rect(*block.place.box)) for index, block in enumerate(blocks) if block.place.box]
    below = [(index, box) for index, box in boxes if box.top > figure.centre[1]]
    under = [(index, box) for index, box in below if box.within(figure).width > 0]
    return (under or below)[0][0] if below else len(blocks)

"""What is learnt from the PDF itself, before and after MinerU reads it."""

import io
from collections.abc import Iterable
from pathlib import Path

import pypdfium2

from sparkx.ingest.parsers.ocr_ink import SMUDGED, ink_share
from sparkx.ingest.parsers.pdf.sheets import LONGEST_STAMP
from sparkx.ingest.parsers.pdfium import open_pdf, page_picture, recorded_metadata

_PREVIEW_SIDE = 1400


def inspect(path: Path) -> tuple[int, dict[str, str]]:
    """The number of pages, and the metadata."""
    with open_pdf(path) as document:
        return len(document), recorded_metadata(document)


def part(path: Path, pages: range, count: int) -> bytes:
    if len(pages) == count:
        return path.read_bytes()
    output = io.BytesIO()
    with open_pdf(path) as document, pypdfium2.PdfDocument.new() as copy:
        copy.import_pages(document, [page - 1 for page in pages])
        copy.save(output)
    return output.getvalue()


def with_content(path: Path, pages: Iterable[int]) -> list[int]:
    return [number for number in pages if _has_content(path, number)]


def _has_content(path: Path, number: int) -> bool:
    """The file is opened for each page, so that the pages people are viewing do not wait for all of them."""
    with open_pdf(path) as document:
        try:
            page = document[number - 1]
        except pypdfium2.PdfiumError:
            return True
        if page.get_textpage().count_chars() > LONGEST_STAMP:
            return True
        picture = page_picture(page, _PREVIEW_SIDE / max(page.get_size()))
    return ink_share(picture) > SMUDGED / 4

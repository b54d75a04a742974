"""What is learnt from the PDF itself, before and after MinerU reads it. These run in a child process."""

import io
from pathlib import Path

import pypdfium2

from sparkx.ingest.child import Ask
from sparkx.ingest.parsers.ocr_ink import SMUDGED, ink_share
from sparkx.ingest.parsers.pdf.sheets import LONGEST_STAMP
from sparkx.ingest.parsers.pdfium import open_pdf, page_picture, recorded_metadata
from sparkx.ingest.parsers.signatures import real_format

_PREVIEW_SIDE = 1400


def is_pdf(ask: Ask, path: Path, named_format: str) -> bool:
    return real_format(path, named_format) == "pdf"


def inspect(ask: Ask, path: Path) -> tuple[int, dict[str, str]]:
    """The number of pages, and the metadata."""
    with open_pdf(path) as document:
        return len(document), recorded_metadata(document)


def part(ask: Ask, path: Path, pages: range, count: int) -> bytes:
    if len(pages) == count:
        return path.read_bytes()
    output = io.BytesIO()
    with open_pdf(path) as document, pypdfium2.PdfDocument.new() as copy:
        copy.import_pages(document, [page - 1 for page in pages])
        copy.save(output)
    return output.getvalue()


def has_content(ask: Ask, path: Path, number: int) -> bool:
    with open_pdf(path) as document:
        try:
            page = document[number - 1]
        except pypdfium2.PdfiumError:
            return True
        if page.get_textpage().count_chars() > LONGEST_STAMP:
            return True
        picture = page_picture(page, _PREVIEW_SIDE / max(page.get_size()))
    return ink_share(picture) > SMUDGED / 4

"""PDF: the layout of each page is rebuilt from where PDFium, or else OCR, says its characters and lines are."""

from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path

import pypdfium2

from sparkx.core.content import ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.pdf.assembly import assemble
from sparkx.ingest.parsers.pdf.figures import with_figures
from sparkx.ingest.parsers.pdf.limits import check_page_count
from sparkx.ingest.parsers.pdf.pages import PageReader
from sparkx.ingest.parsers.pdf.sheets import Page
from sparkx.ingest.parsers.pdfium import PAGES_PER_OPENING, open_pdf, recorded_metadata
from sparkx.ingest.parsers.signatures import DAMAGED

_DAMAGED_PAGE = Text(
    "The file is damaged there. Open it, save it again and add the new copy.",
    "文件的这部分已损坏。请打开后重新保存，再添加新的副本。",
)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    with open_pdf(path) as document:
        count, metadata = len(document), recorded_metadata(document)
    check_page_count(count, options.max_pages)
    illustrate = partial(with_figures, path, options.pictures, options.progress) if options.pictures else list
    with closing(_pages(path, count, PageReader(options.ocr))) as pages:
        return assemble(pages, count, metadata, options.progress, illustrate)


def _pages(path: Path, count: int, reader: PageReader) -> Generator[Page, None, None]:
    damaged = 0
    for start in range(0, count, PAGES_PER_OPENING):
        with open_pdf(path) as document:
            for index in range(start, min(start + PAGES_PER_OPENING, count)):
                try:
                    page = reader.read(document, index)
                except pypdfium2.PdfiumError:
                    damaged += 1
                    page = Page(index + 1, None, fault=_DAMAGED_PAGE)
                yield page
    if damaged == count:
        raise UnreadableFile(DAMAGED)

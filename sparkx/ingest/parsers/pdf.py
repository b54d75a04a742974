"""PDF: the text of each page."""

from pathlib import Path

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.ingest.parsers.pdfium import open_pdf


def read(path: Path) -> ParsedDocument:
    with open_pdf(path) as document:
        texts = [page.get_textpage().get_text_range() for page in document]
    blocks = (Block("paragraph", text, place=Place(page, (0, 0, 1, 1))) for page, text in enumerate(texts, 1))
    return ParsedDocument(tuple(blocks), page_count=len(texts))

"""Every use of PDFium goes through `open_pdf`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from sparkx.core.content import Box
from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers.cleaning import one_line
from sparkx.ingest.parsers.signatures import DAMAGED, ENCRYPTED

PAGES_PER_OPENING = 100
"""PDFium keeps every font and picture that it has loaded until the document is closed."""

# PDFium keeps state for the whole process and is not thread-safe, even across documents.
_LOCK = threading.RLock()


@contextmanager
def open_pdf(path: Path) -> Iterator[pypdfium2.PdfDocument]:
    """Closing the document closes its pages, so that the garbage collector never calls PDFium from another thread."""
    with _LOCK:
        try:
            with pypdfium2.PdfDocument(path) as document:
                yield document
        except pypdfium2.PdfiumError as error:
            locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
            raise UnreadableFile(ENCRYPTED if locked else DAMAGED) from error


def recorded_metadata(document: pypdfium2.PdfDocument) -> dict[str, str]:
    """The keys of `ParsedDocument.metadata`, where the file has a sound value for them."""
    found = {
        "author": one_line(_recorded(document, "Author")),
        "created": _iso_date(_recorded(document, "CreationDate")),
        "modified": _iso_date(_recorded(document, "ModDate")),
    }
    return {key: value for key, value in found.items() if value}


def _recorded(document: pypdfium2.PdfDocument, key: str) -> str:
    try:
        return str(document.get_metadata_value(key))
    except UnicodeDecodeError:
        return ""


def _iso_date(stamp: str) -> str:
    try:
        return date.fromisoformat(stamp.strip().removeprefix("D:").replace("-", "")[:8]).isoformat()
    except ValueError:
        return ""


def page_picture(page: pypdfium2.PdfPage, scale: float, box: Box = (0, 0, 1, 1)) -> Image.Image:
    """A part of the page as it is shown, at `scale` pixels to the point."""
    width, height = page.get_size()
    left, top, right, bottom = box
    bitmap = page.render(scale=scale, crop=(left * width, (1 - bottom) * height, (1 - right) * width, top * height))
    picture: Image.Image = bitmap.to_pil().convert("RGB")
    bitmap.close()
    return picture

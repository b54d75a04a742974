"""Every use of PDFium goes through `open_pdf`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pypdfium2
from pypdfium2 import raw

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers.signatures import DAMAGED, ENCRYPTED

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

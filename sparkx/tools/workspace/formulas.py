"""A CSV file that a tool writes may quote any document, so its cells are kept from being formulas. This blocks."""

import codecs
import csv
import io
import tempfile
from typing import BinaryIO

from sparkx.core.csv_cells import defused
from sparkx.ingest.parsers.dialects import cell_reader, find_delimiter

_SAMPLE_CHARACTERS = 200_000
_MARKED = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def without_formulas(path: str, source: BinaryIO) -> BinaryIO:
    """Takes over `source`. A file that holds no formula stays as it is, to the byte."""
    if not path.lower().endswith((".csv", ".tsv")):
        return source
    start = source.read(len(codecs.BOM_UTF8))
    source.seek(0)
    encoding = next((name for mark, name in _MARKED.items() if start.startswith(mark)), "utf-8")
    # The bytes of any other encoding pass through unchanged.
    errors = "replace" if encoding == "utf-16" else "surrogateescape"
    text = io.TextIOWrapper(source, encoding, errors, newline="")
    sample = text.read(_SAMPLE_CHARACTERS)
    delimiter, _ = find_delimiter(sample.replace("\r\n", "\n").replace("\r", "\n"))
    text.seek(0)
    copy = io.TextIOWrapper(tempfile.TemporaryFile(), encoding, errors, newline="")  # noqa: SIM115
    writer = csv.writer(copy, delimiter=delimiter)
    is_changed = False
    for row in cell_reader(text, delimiter, strict=False):
        safe = [defused(cell, delimiter) for cell in row]
        is_changed |= safe != row
        writer.writerow(safe)
    kept, spare = (copy, text) if is_changed else (text, copy)
    spare.close()
    result = kept.detach()
    result.seek(0)
    return result

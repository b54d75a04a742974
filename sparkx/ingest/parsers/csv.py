"""CSV and TSV. Rows are numbered as a spreadsheet program shows them."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from sparkx.core.content import ParsedDocument
from sparkx.core.text import Text
from sparkx.ingest.parsers.decoding import decode_text, unfenced
from sparkx.ingest.parsers.dialects import EXCEL_TEXT, cell_reader, find_delimiter
from sparkx.ingest.parsers.limits import ROWS_BETWEEN_REPORTS, check_rows
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.sheets import Sheet

_LINE = re.compile(r"[^\n]*\n|[^\n]+")


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    delimiter, text = find_delimiter(unfenced(decode_text(path.read_bytes())).rstrip("\x1a\x00"))
    if '"' not in text:
        check_rows(sum(1 for _ in re.finditer(r"(?m)^[^\w\n]*\w", text)), options)
    total = text.count("\n") + 1
    sheet = Sheet()
    unclosed: list[int] = []
    guarded = '="' in text
    for number, cells in enumerate(_rows(text, delimiter, unclosed), 1):
        sheet.add(number, range(len(cells)), map(_unguarded, cells) if guarded else cells)
        check_rows(len(sheet.rows), options)
        if number % ROWS_BETWEEN_REPORTS == 0:
            options.progress(number, total)
    return ParsedDocument(tuple(sheet.blocks()), warnings=tuple(map(_quote_warning, unclosed[:1])))


def _unguarded(cell: str) -> str:
    return found[1] if (found := EXCEL_TEXT.fullmatch(cell)) else cell


def _rows(text: str, delimiter: str, unclosed: list[int]) -> Iterator[list[str]]:
    """A row with a stray quote is read as one line, so that it cannot swallow the rows after it."""
    start = end = number = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, start):
            end = line.end()
            yield line[0]

    while line := _LINE.match(text, start):
        try:
            for cells in cell_reader(lines(), delimiter, strict=True):
                start, number = end, number + 1
                yield cells
        except csv.Error:
            line = _LINE.match(text, start) or line
            start, number = line.end(), number + 1
            if line[0].count('"') % 2:
                unclosed.append(number)
                yield line[0].split(delimiter)
            else:
                yield next(cell_reader([line[0]], delimiter, strict=False))


def _quote_warning(row: int) -> Text:
    return Text(
        f"A quote in row {row} is not closed, so its cells may be in the wrong columns. Close the quote.",
        f"第 {row} 行的引号没有闭合，该行的单元格可能错列。请补上引号。",
    )

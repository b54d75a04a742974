"""Workbooks of Excel 97 to 2003."""

import io
import struct
from pathlib import Path

import olefile
import xlrd
from xlrd.compdoc import CompDocError

from sparkx.core.content import ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.parsers.limits import ROWS_BETWEEN_REPORTS, check_rows
from sparkx.ingest.parsers.number_formats import BUILT_IN
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import metadata_of
from sparkx.ingest.parsers.sheets import Sheet, hidden_sheets_warning, workbook_blocks
from sparkx.ingest.parsers.signatures import DAMAGED, ENCRYPTED

_BROKEN = (
    xlrd.XLRDError,
    CompDocError,
    struct.error,
    LookupError,
    ValueError,
    AssertionError,
    TypeError,
    OSError,
    OverflowError,
)
_LOCAL_DATES = (14, 15, 16, 17, 22)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    try:
        book = xlrd.open_workbook(
            path, logfile=io.StringIO(), formatting_info=True, ragged_rows=True, ignore_workbook_corruption=True
        )
    except _BROKEN as error:
        raise UnreadableFile(ENCRYPTED if "encrypted" in str(error) else DAMAGED) from error
    own = {key: entry.format_str for key, entry in book.format_map.items() if key not in _LOCAL_DATES}
    codes = {
        index: own.get(style.format_key) or BUILT_IN.get(style.format_key, "")
        for index, style in enumerate(book.xf_list)
    }
    sheets: list[Sheet] = []
    for source in (source for source in book.sheets() if not source.visibility):
        sheets.append(sheet := Sheet(source.name))
        for index, cells in enumerate(source.get_rows()):
            texts = (_text(cell, codes.get(cell.xf_index, ""), bool(book.datemode), options) for cell in cells)
            sheet.add(index + 1, range(len(cells)), texts)
            if index % ROWS_BETWEEN_REPORTS == 0:
                options.progress(source.number, book.nsheets)
        check_rows(sum(len(done.rows) for done in sheets), options)
        sheet.merge([(top + 1, bottom, left, right - 1) for top, bottom, left, right in source.merged_cells])
    warnings = hidden_sheets_warning([source.name for source in book.sheets() if source.visibility])
    return ParsedDocument(tuple(workbook_blocks(sheets)), warnings=warnings, metadata=_metadata(path))


def _text(cell: xlrd.sheet.Cell, code: str, from_1904: bool, options: ParseOptions) -> str:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return options.show_number(float(cell.value), code, from_1904=from_1904)
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return "TRUE" if cell.value else "FALSE"
    return str(xlrd.error_text_from_code.get(cell.value, "") if cell.ctype == xlrd.XL_CELL_ERROR else cell.value)


def _metadata(path: Path) -> dict[str, str]:
    try:
        with olefile.OleFileIO(str(path)) as container:
            summary = container.get_metadata()
        author = decode_text(summary.author, f"cp{summary.codepage}") if isinstance(summary.author, bytes) else None
    except (*_BROKEN, UnreadableFile):
        return {}
    return metadata_of(author, summary.create_time, summary.last_saved_time)

"""A small table whose columns are known by name, from CSV, a workbook or JSON Lines."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from sparkx.core.csv_cells import unguarded
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text, joined
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.parsers.cleaning import clean_text, one_line
from sparkx.ingest.parsers.decoding import decode_text, unfenced
from sparkx.ingest.parsers.dialects import DELIMITERS, EXCEL_TEXT, UNCLOSED_QUOTE, cell_reader, too_many_cells
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.signatures import binary_kind

MOST_ROWS = 10_000
ITEM_SEPARATOR = " | "
"""Between the items of a JSON list, which become one cell."""

_Grid = Iterator[tuple[int, list[str]]]

_ROWS_BEFORE_HEADER = 30
_MOST_COLUMNS = 200
_HEADER_NOISE = re.compile(r"\(.*\)|[\W_]")
_NOT_A_TABLE = Text("This is not a table. Save it as CSV or xlsx.", "这不是表格文件。请另存为 CSV 或 xlsx。")
_NO_ROWS = Text("There are no rows under the header. Add some.", "表头下没有内容，请添加。")
_TOO_LONG = Text(f"There are more than {MOST_ROWS:,} rows. Split the file.", f"超过 {MOST_ROWS} 行，请拆分文件。")


@dataclass(frozen=True, slots=True)
class Column:
    """A header may be `name` or one of `aliases`, in any case or width. The first alias is the Chinese name."""

    name: str
    aliases: tuple[str, ...]
    required: bool = False


@dataclass(frozen=True, slots=True)
class NamedRow:
    """`number` is as a spreadsheet program shows it. `cells` has every column, empty where the file lacks it."""

    number: int
    cells: Mapping[str, str]


async def read_table(child: ChildProcess, path: Path, columns: Sequence[Column]) -> list[NamedRow]:
    """All the rows or none. Titles above the header, empty rows and unknown columns are passed over."""
    return await child.call(_read_in_child, path, columns)


def rows_of(path: Path, columns: Sequence[Column]) -> list[NamedRow]:
    rows = list(islice(_rows(path, columns), MOST_ROWS + 1))
    if not rows or len(rows) > MOST_ROWS:
        raise UnreadableFile(_TOO_LONG if rows else _NO_ROWS)
    for row in rows:
        if empty := next((each for each in columns if each.required and not row.cells[each.name]), None):
            en, zh = empty.name, empty.aliases[0]
            raise bad_row(
                row.number, Text(f"the {en} is empty. Fill it in or remove the row.", f"{zh}为空。请补上或删除该行。")
            )
    return rows


def bad_row(number: int, problem: Text) -> UnreadableFile:
    return UnreadableFile(Text(f"Row {number}: {problem.en}", f"第 {number} 行：{problem.zh}"))


def json_lines(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with the number of its line. Numbers are kept as written."""
    for number, line in enumerate(text.split("\n"), 1):
        if not one_line(line):
            continue
        try:
            value = json.loads(line.lstrip("\ufeff"), parse_int=str, parse_float=str, strict=False)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise bad_row(
                number, Text("this is not a JSON object. Write one on each line.", "不是 JSON 对象。请每行写一个。")
            )
        yield number, value


def _read_in_child(_ask: object, path: Path, columns: Sequence[Column]) -> list[NamedRow]:
    return rows_of(path, columns)


def _rows(path: Path, columns: Sequence[Column]) -> Iterator[NamedRow]:
    if kind := binary_kind(path):
        if kind not in ("xlsx", "xls"):
            raise UnreadableFile(_NOT_A_TABLE)
        sheets = _xlsx_sheets(path) if kind == "xlsx" else _xls_sheets(path)
        tables = [sheet for sheet in sheets if _header(iter(sheet), columns)]
        if not tables:
            raise _no_header(columns)
        return (row for sheet in tables for row in _under_header(iter(sheet), columns))
    text = unfenced(decode_text(path.read_bytes())).rstrip("\x1a\x00")
    if text.lstrip().startswith("{"):
        return (_from_object(number, value, columns) for number, value in json_lines(text))
    delimiter = _delimiter(text, columns)
    return _under_header(_csv_grid(text, delimiter), columns, delimiter)


def _delimiter(text: str, columns: Sequence[Column]) -> str:
    """The one that gives the most known names. In a table of one column, no character divides a row."""

    def header_by(delimiter: str) -> tuple[int, int]:
        rows = enumerate(cell_reader(io.StringIO(text), delimiter, strict=False), 1)
        names = (_header(rows, columns) or (0, []))[1]
        return sum(map(bool, names)), len(names)

    best = max(DELIMITERS, key=header_by)
    return best if header_by(best)[1] > 1 else "\x1f"


def _csv_grid(text: str, delimiter: str) -> _Grid:
    number = 0
    # Spaces after a closing quote are harmless, but the strict reader would refuse them.
    edge = rf"[{re.escape(delimiter)}\n]"
    tidy = re.sub(rf'(?:\A|(?<={edge}))( *+"(?:[^"]++|"")*+")(?:[ \xa0]++(?={edge}|\Z))?', r"\1", text)
    try:
        for number, cells in enumerate(cell_reader(io.StringIO(tidy), delimiter, strict=True), 1):
            yield number, cells
    except csv.Error as error:
        raise bad_row(number + 1, UNCLOSED_QUOTE) from error


def _xlsx_sheets(path: Path) -> list[list[tuple[int, list[str]]]]:
    import openpyxl

    from sparkx.ingest.parsers.packages import open_package

    sheets = []
    with open_package(path, ParseOptions()), path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                # Some programs state a wrong size, which would cut the sheet short.
                sheet.reset_dimensions()
                rows = enumerate(sheet.iter_rows(), 1)
                sheets.append([(n, list(map(_shown, row[:_MOST_COLUMNS]))) for n, row in rows if row])
    return sheets


def _shown(cell: Any) -> str:
    from sparkx.ingest.parsers.number_formats import shown

    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        return shown(float(value), cell.number_format or "", from_1904=False)
    return "" if value is None else str(value)


def _xls_sheets(path: Path) -> list[list[tuple[int, list[str]]]]:
    import xlrd

    def shown(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode)).removesuffix(" 00:00:00")
        return f"{cell.value:.15g}" if cell.ctype == xlrd.XL_CELL_NUMBER else str(cell.value)

    book = xlrd.open_workbook(path, logfile=io.StringIO(), ragged_rows=True)
    visible = [sheet for sheet in book.sheets() if not sheet.visibility]
    return [[(n, list(map(shown, row))) for n, row in enumerate(sheet.get_rows(), 1)] for sheet in visible]


def _name_of(header: str, columns: Sequence[Column]) -> str:
    key = _HEADER_NOISE.sub("", unicodedata.normalize("NFKC", header).casefold())
    return next((each.name for each in columns if key in (each.name, *each.aliases)), "")


def _header(grid: _Grid, columns: Sequence[Column]) -> tuple[int, list[str]] | None:
    """Reads up to the header. Gives its number and the column of each of its cells, which is "" for an unknown one."""
    candidates = []
    for number, cells in islice(grid, _ROWS_BEFORE_HEADER):
        names = [_name_of(cell, columns) for cell in cells]
        if all(each.name in names for each in columns if each.required):
            candidates.append((number, names))
    # A title such as "Questions" is not the header if a fuller one follows.
    return max(candidates, key=lambda found: len(set(found[1]) - {""}), default=None)


def _under_header(grid: _Grid, columns: Sequence[Column], delimiter: str = "") -> Iterator[NamedRow]:
    rows = [(number, cells) for number, cells in grid if any(map(one_line, cells))]
    if not (header := _header(iter(rows), columns)):
        raise _no_header(columns)
    start, names = header
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise bad_row(start, Text(f"two columns both mean {twice}. Rename one.", f"有两列都表示 {twice}。请改名。"))
    for number, cells in rows:
        if number <= start or [_name_of(cell, columns) for cell in cells] == names:
            continue
        if delimiter and any(map(one_line, cells[len(names) :])):
            raise bad_row(number, too_many_cells(delimiter))
        given = dict(zip(names, map(_cell, cells), strict=False))
        yield NamedRow(number, {each.name: given.get(each.name, "") for each in columns})


def _cell(text: str) -> str:
    text = clean_text(text).replace("\xa0", " ").strip()
    if found := EXCEL_TEXT.fullmatch(text):
        return found[1]
    return unguarded(text)


def _from_object(number: int, value: Mapping[str, Any], columns: Sequence[Column]) -> NamedRow:
    def text_of(item: Any) -> str:
        if isinstance(item, list) and all(isinstance(each, str) for each in item):
            return ITEM_SEPARATOR.join(item)
        return "" if item is None else item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)

    given = {_name_of(key, columns): clean_text(text_of(item)).strip() for key, item in value.items()}
    return NamedRow(number, {each.name: given.get(each.name, "") for each in columns})


def _no_header(columns: Sequence[Column]) -> UnreadableFile:
    names = joined((Text(each.name, each.aliases[0]) for each in columns if each.required), " and ", "、")
    return UnreadableFile(
        Text(f"No header row names the column {names.en}. Add one.", f"找不到包含“{names.zh}”列的表头，请添加。")
    )

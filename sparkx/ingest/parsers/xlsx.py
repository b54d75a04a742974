"""Excel workbooks. The XML is streamed, since no library gives formats, merges and formulas without a full grid."""

import re
import zipfile
from functools import lru_cache
from pathlib import Path

from sparkx.core.content import ParsedDocument
from sparkx.core.text import Text
from sparkx.ingest.parsers.limits import ROWS_BETWEEN_REPORTS, check_rows
from sparkx.ingest.parsers.number_formats import BUILT_IN
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import Element, links_of, office_metadata, open_package, parse_xml, stream_xml
from sparkx.ingest.parsers.sheets import Merge, Sheet, hidden_sheets_warning, workbook_blocks

_RANGE = re.compile(r"([A-Z]+)(\d+):([A-Z]+)(\d+)")
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NAMED_CELLS = 5


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    with open_package(path, options) as package:
        main = links_of(package, "")["officeDocument"]
        workbook, links = parse_xml(package.read(main)), links_of(package, main)
        reader = _Reader(package, workbook, links, options)
        sheets, hidden = [], []
        for entry in workbook.iterfind("{*}sheets/{*}sheet"):
            link = next((value for name, value in entry.items() if name.endswith("}id")), "")
            if entry.get("state", "visible") == "visible":
                sheets.append(reader.sheet(entry.get("name", ""), links[link]))
            else:
                hidden.append(entry.get("name", ""))
        metadata = office_metadata(package)
    warnings = (*_formula_warning(reader.uncomputed), *hidden_sheets_warning(hidden))
    return ParsedDocument(tuple(workbook_blocks(sheets)), warnings=warnings, metadata=metadata)


class _Reader:
    def __init__(self, package: zipfile.ZipFile, book: Element, links: dict[str, str], options: ParseOptions) -> None:
        self.uncomputed: list[str] = []
        self._package, self._options = package, options
        self._from_1904 = any(e.get("date1904") in ("1", "true") for e in book.iterfind("{*}workbookPr"))
        members = package.namelist()
        self._formats = _formats(parse_xml(package.read(links["styles"]))) if links.get("styles") in members else {}
        self._rows = self._steps = 0
        self._strings: list[str] = []
        if links.get("sharedStrings") in members:
            for item in stream_xml(package, links["sharedStrings"], "si"):
                self._strings.append(_string(item))
                self._step()

    def sheet(self, name: str, member: str) -> Sheet:
        sheet, number = Sheet(name), 0
        merges: list[Merge] = []
        for element in stream_xml(self._package, member, "row", "mergeCell"):
            if element.tag.endswith("row"):
                number = int(element.get("r") or number + 1)
                cells = self._cells(element, name)
                sheet.add(number, cells, cells.values())
                check_rows(self._rows + len(sheet.rows), self._options)
            elif found := _RANGE.fullmatch(element.get("ref", "")):
                merges.append((int(found[2]), int(found[4]), _column(found[1]), _column(found[3])))
            self._step()
        self._rows += len(sheet.rows)
        sheet.merge(merges)
        return sheet

    def _step(self) -> None:
        self._steps += 1
        if self._steps % ROWS_BETWEEN_REPORTS == 0:
            self._options.progress(0, 1)

    def _cells(self, row: Element, sheet: str) -> dict[int, str]:
        cells, column = {}, -1
        for cell in row:
            reference = cell.get("r") or ""
            column = _column(reference.rstrip("0123456789")) if reference else column + 1
            if len(cell):
                cells[column] = text = self._text(cell)
                # A formula whose result is the empty string is marked as text.
                if not text and cell.get("t") != "str" and cell.find("{*}f") is not None and not cell.findtext("{*}v"):
                    self.uncomputed.append(f"{sheet}!{reference}")
        return cells

    def _text(self, cell: Element) -> str:
        kind = cell.get("t", "n")
        if kind == "inlineStr":
            return "".join(map(_string, cell.iterfind("{*}is")))
        value: str = cell.findtext("{*}v") or ""
        if not value.strip():
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value in ("1", "true") else "FALSE"
        if kind != "n":
            return value.removesuffix("T00:00:00") if kind == "d" else value
        try:
            code = self._formats.get(cell.get("s", "0"), "")
            return self._options.show_number(float(value), code, from_1904=self._from_1904)
        except ValueError:
            return value


def _formats(styles: Element) -> dict[str, str]:
    own = {int(e.get("numFmtId", 0)): e.get("formatCode", "") for e in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = BUILT_IN | own
    cell_styles = styles.iterfind("{*}cellXfs/{*}xf")
    return {str(index): codes.get(int(style.get("numFmtId", 0)), "") for index, style in enumerate(cell_styles)}


def _string(item: Element) -> str:
    """Phonetic guides are left out."""
    text = "".join(part.text or "" for part in item.iter("{*}t") if not part.getparent().tag.endswith("rPh"))
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


@lru_cache(maxsize=16384)
def _column(letters: str) -> int:
    index = 0
    for letter in letters:
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def _formula_warning(cells: list[str]) -> tuple[Text, ...]:
    named = ", ".join(cells[:_NAMED_CELLS]) + (", …" if len(cells) > _NAMED_CELLS else "")
    warning = Text(
        f"Formulas with no stored value were left empty ({len(cells):,}): {named}. "
        "Open the file in a spreadsheet program, save it and add it again.",
        f"有 {len(cells):,} 个公式没有保存计算结果，已留空：{named}。请用表格软件打开并保存后重新添加。",
    )
    return (warning,) if cells else ()

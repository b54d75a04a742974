"""The start of a file, for a person to look at. These functions block."""

import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from sparkx.ingest.parsers.decoding import unfenced
from sparkx.ingest.parsers.dialects import cell_reader, find_delimiter
from sparkx.tools.workspace.text import text_of

_BYTES = 256 * 1024
_CHARACTERS = 10_000
_ROWS = 20
_COLUMNS = 30
_CELL_CHARACTERS = 200


@dataclass(frozen=True)
class Passage:
    text: str
    is_cut: bool


@dataclass(frozen=True)
class Grid:
    """`title` is what stands above the header."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    is_cut: bool


def preview(path: str, blob: Path) -> Passage | Grid | None:
    """None for a binary file."""
    with blob.open("rb") as content:
        text, has_more = text_of(content.read(_BYTES)), bool(content.read(1))
    if text is None:
        return None
    if PurePosixPath(path).suffix.lower() in (".csv", ".tsv") and (grid := _grid(text, has_more)):
        return grid
    return Passage(text[:_CHARACTERS], len(text) > _CHARACTERS)


def _grid(text: str, has_more: bool) -> Grid | None:
    delimiter, text = find_delimiter(unfenced(text).rstrip("\x1a"))
    cells = ([_short(cell) for cell in row] for row in cell_reader(io.StringIO(text), delimiter, strict=False))
    read = list(islice(filter(any, cells), 2 * _ROWS + 2))
    if not read:
        return None
    header = next((number for number, row in enumerate(read[:_ROWS]) if sum(map(bool, row)) > 1), 0)
    shown = read[header : header + _ROWS + 1]
    filled = sorted({column for row in shown for column, cell in enumerate(row) if cell})
    columns, *rows = ([row[column] if column < len(row) else "" for column in filled[:_COLUMNS]] for row in shown)
    title = " ".join(cell for row in read[:header] for cell in row if cell)
    return Grid(title, columns, rows, has_more or len(read) > header + len(shown) or len(filled) > _COLUMNS)


def _short(cell: str) -> str:
    cell = cell.strip()
    return cell if len(cell) <= _CELL_CHARACTERS else cell[:_CELL_CHARACTERS] + "…"

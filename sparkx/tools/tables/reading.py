"""Turns a spreadsheet into typed tables in Parquet. It runs in a child process."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from sparkx.core.content import Block
from sparkx.ingest.child import Ask
from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.signatures import real_format
from sparkx.tools.tables import engine
from sparkx.tools.tables.columns import Column, decimal_mark, typed
from sparkx.tools.tables.figures import Mark
from sparkx.tools.tables.naming import distinct, identifier
from sparkx.tools.tables.stored_values import stored_value
from sparkx.tools.tables.table import Table
from sparkx.tools.tables.totals import gives_units, rows_to_leave_out

_FIRST_ROWS = 3
_LONGEST_SHOWN = 60
_LONGEST_TITLE = 150
_NAMED_ROWS = 5


def read(ask: Ask, path: Path, file_format: str, options: ParseOptions, scratch: Path) -> list[tuple[Table, bytes]]:
    options = replace(options, progress=partial(ask, "progress"), show_number=stored_value)
    document = parse(path, file_format, options)
    is_workbook = real_format(path, file_format) in ("xlsx", "xls")
    blocks = document.blocks
    found = [(blocks[at - 1] if at else None, block) for at, block in enumerate(blocks) if block.kind == "table"]
    sheets = [block.place.sheet for _, block in found]
    parts = distinct(identifier(sheet or "") or "table" for sheet in sheets) if len(found) > 1 else [""] * len(found)
    tables = []
    for part, (before, block) in zip(parts, found, strict=True):
        columns, notes = _columns(block, "." if is_workbook else None, options)
        if (count := sheets.count(block.place.sheet)) > 1:
            notes.append(f"Its sheet holds {count} tables. This one starts in row {block.place.row}.")
        notes += [warning.en for warning in document.warnings]
        tables.append((_described(part, _title(before, block), columns, notes), _parquet(columns, scratch)))
    return tables


def _columns(block: Block, mark: Mark | None, options: ParseOptions) -> tuple[list[Column], list[str]]:
    header, *rows = block.rows
    mark = mark or decimal_mark(chain.from_iterable(rows))
    left_out = rows_to_leave_out(rows, mark or ".")
    notes = [_left_out_note(block, left_out)] if left_out else []
    for index in reversed(left_out):
        del rows[index]
    if gives_units(rows, mark or "."):
        units = zip(header, rows.pop(0), strict=True)
        notes.append("Units: " + ", ".join(f"{name} in {unit}" for name, unit in units if unit.strip("-—")))
    columns: list[Column] = []
    for index, name in enumerate(distinct(name or f"column_{at}" for at, name in enumerate(header, 1))):
        options.progress(index, len(header))
        columns += typed(name, [row[index] for row in rows], mark)
    names = distinct(column.name for column in columns)
    notes += [note for column in columns for note in column.notes]
    return [replace(column, name=name) for column, name in zip(columns, names, strict=True)], notes


def _left_out_note(block: Block, indexes: Sequence[int]) -> str:
    numbers = block.row_numbers or range(1, len(block.rows) + 1)
    named = [
        f"row {numbers[index + 1]} ({' | '.join(filter(None, block.rows[index + 1]))[:_LONGEST_TITLE]})"
        for index in indexes[-_NAMED_ROWS:]
    ]
    more = f", and {len(indexes) - _NAMED_ROWS:,} more" if len(indexes) > _NAMED_ROWS else ""
    return f"Left out as totals or notes, so that nothing is counted twice: {', '.join(named)}{more}."


def _title(before: Block | None, block: Block) -> str:
    """The line above it, which often gives the period or the unit."""
    is_above = before and before.place.sheet == block.place.sheet and before.text != block.place.sheet
    return " ".join(before.text.split())[:_LONGEST_TITLE] if before and is_above else ""


def _described(part: str, title: str, columns: Sequence[Column], notes: Sequence[str]) -> Table:
    first = zip(*(column.values[:_FIRST_ROWS] for column in columns), strict=True)
    rows = [[text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…" for text in row] for row in first]
    return Table(part, title, [(each.name, each.type) for each in columns], len(columns[0].values), rows, notes)


def _parquet(columns: Sequence[Column], scratch: Path) -> bytes:
    """By way of CSV, which DuckDB loads far faster than Python's values."""
    text, packed = scratch / "rows.csv", scratch / "rows.parquet"
    with text.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(zip(*(column.values for column in columns), strict=True))
    with engine.connect() as connection:
        connection.read_csv(
            str(text),
            columns={column.name: column.type for column in columns},
            header=False,
            auto_detect=False,
            sep=",",
            quotechar='"',
            escapechar='"',
        ).write_parquet(str(packed), compression="zstd")
    return packed.read_bytes()

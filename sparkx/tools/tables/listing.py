"""What tables.list says. However many spreadsheets there are, it opens only a few."""

from collections.abc import Iterable, Sequence

from sparkx.core.errors import InvalidInput
from sparkx.core.text import counted
from sparkx.ingest.markdown import table_row
from sparkx.tools.tables.cache import Cache
from sparkx.tools.tables.columns import quoted
from sparkx.tools.tables.spreadsheets import Spreadsheet
from sparkx.tools.tables.table import Table
from sparkx.tools.tool import Output

NONE = "There are no spreadsheets to read. The person can attach one, or add one to a knowledge base."
MOST_NAMED = 40

_MOST_OPENED = 5
_DETAILED_CHARACTERS = 5000
_COLUMNS_IN_ROWS = 12


async def listed(cache: Cache, spreadsheets: Sequence[Spreadsheet], part: str = "") -> Output:
    """Of a file's tables, the one called `part` comes first."""
    details: list[str] = []
    named: list[str] = []
    for spreadsheet in spreadsheets[:_MOST_OPENED]:
        try:
            tables = await cache.tables(spreadsheet)
        except InvalidInput as error:
            details.append(f"{spreadsheet.origin} cannot be read. {error}")
            continue
        details += [] if tables else [f"{spreadsheet.origin} holds no table."]
        for table in sorted(tables, key=lambda each: each.part != part):
            if sum(map(len, details)) < _DETAILED_CHARACTERS:
                details.append(_described(spreadsheet, table))
            else:
                named.append(spreadsheet.name_of(table))
    named += [each.name for each in spreadsheets[_MOST_OPENED:]]
    if named:
        details.append(f"More: {some(named)}. Give one as the filter to see its columns.")
    return Output("\n\n".join(details), documents=documents_of(spreadsheets[: _MOST_OPENED + MOST_NAMED]))


def columns_of(table: Table) -> str:
    return ", ".join(f"{quoted(name)} {kind}" for name, kind in table.columns)


def heading(spreadsheet: Spreadsheet, table: Table) -> str:
    title = f", under “{table.title}”" if table.title else ""
    return f"{quoted(spreadsheet.name_of(table))}: {counted(table.row_count, 'row')} of {spreadsheet.origin}{title}"


def some(names: Sequence[str]) -> str:
    more = f", and {len(names) - MOST_NAMED:,} others" if len(names) > MOST_NAMED else ""
    return ", ".join(map(quoted, names[:MOST_NAMED])) + more


def documents_of(spreadsheets: Iterable[Spreadsheet]) -> set[int]:
    return {each.document_id for each in spreadsheets if each.document_id}


def _described(spreadsheet: Spreadsheet, table: Table) -> str:
    rows = [table_row(row[:_COLUMNS_IN_ROWS]) for row in table.first_rows]
    notes = [f"Note: {note}" for note in table.notes]
    return "\n".join([f"Table {heading(spreadsheet, table)}", f"Columns: {columns_of(table)}", *rows, *notes])

"""What tables.query does: finds the tables that a query names, runs it, and says what came of it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from sparkx.core.errors import UnreadableFile
from sparkx.core.names import nearest
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.markdown import table_head, table_row
from sparkx.tools.tables import engine
from sparkx.tools.tables.cache import Cache
from sparkx.tools.tables.engine import Refusal, Rows
from sparkx.tools.tables.listing import MOST_NAMED, NONE, columns_of, documents_of, heading, some
from sparkx.tools.tables.naming import SEPARATOR, identifier
from sparkx.tools.tables.spreadsheets import Spreadsheet
from sparkx.tools.tables.table import Table
from sparkx.tools.tool import Output

QUERY_SECONDS = 30

Used = dict[str, tuple[Spreadsheet, Table]]


async def query(
    sql: str, spreadsheets: Sequence[Spreadsheet], cache: Cache, child: ChildProcess, scratch: Path
) -> Output:
    named = await child.call(engine.names_in, sql)
    if isinstance(named, Refusal):
        return Output(named.reason, is_error=True)
    by_name = {each.name: each for each in spreadsheets}
    used: Used = {}
    for name in sorted(named.reads):
        spreadsheet = by_name.get(name.partition(SEPARATOR)[0])
        tables = await cache.tables(spreadsheet) if spreadsheet else []
        if spreadsheet and (table := next((each for each in tables if spreadsheet.name_of(each) == name), None)):
            used[name] = spreadsheet, table
        elif name not in named.defines:
            return _not_in_file(name, spreadsheet, tables) if spreadsheet else _unknown(name, spreadsheets)
    files = {name: scratch / f"{number}.parquet" for number, name in enumerate(used)}
    for name, path in files.items():
        await asyncio.to_thread(path.write_bytes, await cache.parquet(*used[name]))
    outcome = await _run(child, sql, files)
    text = _failure(outcome, used) if isinstance(outcome, Refusal) else _answer(outcome, used)
    return Output(text, isinstance(outcome, Refusal), documents=documents_of(each for each, _ in used.values()))


async def _run(child: ChildProcess, sql: str, files: dict[str, Path]) -> Rows | Refusal:
    """Leaving the call early kills the child."""
    try:
        async with asyncio.timeout(QUERY_SECONDS):
            return await child.call(engine.run, sql, files, engine.MEMORY_MB)
    except TimeoutError:
        return Refusal(f"The query was ended after {QUERY_SECONDS} s. Filter the rows, or join them on a key.")
    except UnreadableFile:
        return Refusal("The query was ended, as it needed too much memory or time. Filter or group the rows sooner.")


def _answer(result: Rows, used: Used) -> str:
    grid = "\n".join([table_head(result.header), *map(table_row, result.rows)])
    lines = [] if result.rows else ["No row matches."]
    if result.is_cut:
        lines.append(f"There are more rows: only the first {len(result.rows)} are shown. Count or add them up in SQL.")
    for spreadsheet, table in used.values():
        lines += [f"From {heading(spreadsheet, table)}.", *(f"Note: {note}" for note in table.notes)]
    # The notes come first, because a long result may be shown only in part.
    return "\n".join([*lines, "", grid]).strip()


def _failure(refusal: Refusal, used: Used) -> str:
    return "\n".join([refusal.reason, *(f"Columns of {name}: {columns_of(each)}" for name, (_, each) in used.items())])


def _not_in_file(name: str, spreadsheet: Spreadsheet, tables: Sequence[Table]) -> Output:
    held = some([spreadsheet.name_of(table) for table in tables]) or "no table"
    text = f"There is no table {name}. {spreadsheet.origin} holds {held}."
    return Output(text, is_error=True, documents=documents_of([spreadsheet]))


def _unknown(name: str, spreadsheets: Sequence[Spreadsheet]) -> Output:
    wanted = identifier(name.partition(SEPARATOR)[0])
    guess = nearest(wanted, (each.name for each in spreadsheets))
    likeliest = sorted(spreadsheets, key=lambda each: (wanted not in each.name, each.name != guess))
    known = f"The spreadsheets are {some([each.name for each in likeliest])}. tables.list gives their columns."
    text = f"There is no table {name}. {known if spreadsheets else NONE}"
    return Output(text, is_error=True, documents=documents_of(likeliest[:MOST_NAMED]))

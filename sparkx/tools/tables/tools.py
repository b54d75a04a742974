"""tables.list and tables.query."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from sparkx.core.settings import Settings
from sparkx.core.text import Text, storable
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.parsers.decoding import unfenced
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database
from sparkx.tools.tables import spreadsheets
from sparkx.tools.tables.cache import Cache
from sparkx.tools.tables.listing import NONE, listed
from sparkx.tools.tables.naming import SEPARATOR
from sparkx.tools.tables.querying import query
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters
from sparkx.tools.workspace.files import Workspace

_CALLS_AT_ONCE = 3
# The first call on a large workbook has to read it.
_SECONDS = 240


class TableTools:
    def __init__(self, db: Database, blobs: Blobs, settings: Settings, workspace: Callable[[int], Workspace]) -> None:
        self._db, self._blobs, self._settings, self._workspace = db, blobs, settings, workspace
        self._calls = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def tools(self) -> Sequence[Tool]:
        wanted = {"type": "string", "description": "A table's name, or words from a file's name or header."}
        list_tables = Tool(
            "tables.list",
            "List the tables in the spreadsheets (Excel, CSV), with their columns and first rows. Use it before SQL.",
            parameters({}, filter=wanted),
            self._list,
            summary=Text("List the tables in spreadsheets", "列出电子表格中的数据表"),
        )
        run_query = Tool(
            "tables.query",
            "Run SQL over every row of the spreadsheets. Use it for totals, counts, averages and rankings.",
            parameters({"sql": 'One DuckDB SELECT, such as: SELECT "Region", sum("Amount") FROM sales GROUP BY 1'}),
            self._query,
            summary=Text("Query spreadsheets with read-only SQL", "用只读 SQL 查询电子表格"),
        )
        return [replace(tool, safe=True, idempotent=True, seconds=_SECONDS) for tool in (list_tables, run_query)]

    async def _list(self, context: Context, arguments: Arguments) -> Output:
        readable = await spreadsheets.readable(self._db, context, self._workspace(context.project_id))
        if not readable:
            return Output(NONE)
        wanted = storable(arguments.get("filter") or "").strip().lower()
        chosen = await spreadsheets.matching(self._db, readable, wanted) if wanted else readable
        async with self._opened() as (cache, _, _):
            output = await listed(cache, chosen or readable, wanted.partition(SEPARATOR)[2].strip('"'))
        return output if chosen else replace(output, text=f"Nothing matches the filter. There are:\n\n{output.text}")

    async def _query(self, context: Context, arguments: Arguments) -> Output:
        readable = await spreadsheets.readable(self._db, context, self._workspace(context.project_id))
        async with self._opened() as (cache, child, scratch):
            return await query(unfenced(storable(arguments["sql"])), readable, cache, child, scratch)

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[tuple[Cache, ChildProcess, Path]]:
        """Each call has a process of its own, so no query runs where another person's rows have been."""
        async with self._calls:
            with tempfile.TemporaryDirectory(prefix="sparkx-tables-") as folder:
                async with aclosing(ChildProcess(self._settings, background=False)) as child:
                    yield Cache(self._db, self._blobs, self._settings, child, Path(folder)), child, Path(folder)

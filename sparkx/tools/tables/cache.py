"""Reads a spreadsheet once. Its tables are rows that the database deletes with the document or the file."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from psycopg.errors import ForeignKeyViolation
from psycopg.types.json import Jsonb

from sparkx.core.errors import NotFound
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database
from sparkx.tools.tables.reading import read
from sparkx.tools.tables.spreadsheets import Spreadsheet
from sparkx.tools.tables.table import Table

_ITS_TABLES = """
    FROM spreadsheet_tables
    WHERE blob = %(blob)s AND (version_id = %(version_id)s OR project_id = %(project_id)s AND path = %(path)s)
"""
_KEEP = """
    INSERT INTO spreadsheet_tables (version_id, project_id, path, blob, position, description, parquet)
    VALUES (%s, %s, %s, %s, %s, %s, %b) ON CONFLICT DO NOTHING
"""
_GONE = Text("The file was just changed or deleted. Try again.", "文件刚被修改或删除，请重试。")


class Cache:
    """It lasts for one call, whose `child` and `scratch` folder it uses."""

    def __init__(self, db: Database, blobs: Blobs, settings: Settings, child: ChildProcess, scratch: Path) -> None:
        self._db, self._blobs, self._child, self._scratch = db, blobs, child, scratch
        unpacked = settings.max_unpacked_mb * 1024 * 1024
        self._options = ParseOptions(False, settings.max_pages, settings.max_rows, unpacked)

    async def tables(self, spreadsheet: Spreadsheet) -> list[Table]:
        if kept := await self._db.column(f"SELECT description {_ITS_TABLES} ORDER BY position", asdict(spreadsheet)):
            return [Table(**description) for description in kept]
        arguments = await self._blobs.fetch(spreadsheet.blob), spreadsheet.format, self._options, self._scratch
        tables = await self._child.call(read, *arguments, handlers={"progress": _sign_of_life})
        with suppress(ForeignKeyViolation):  # It was deleted meanwhile.
            await self._keep(spreadsheet, tables)
        return [table for table, _ in tables]

    async def parquet(self, spreadsheet: Spreadsheet, table: Table) -> bytes:
        packed: bytes | None = await self._db.value(
            f"SELECT parquet {_ITS_TABLES} AND description->>'part' = %(part)s",
            asdict(spreadsheet) | {"part": table.part},
        )
        if packed is None:
            raise NotFound(_GONE)
        return packed

    async def _keep(self, spreadsheet: Spreadsheet, tables: list[tuple[Table, bytes]]) -> None:
        path = spreadsheet.path if spreadsheet.project_id else None
        source = spreadsheet.version_id, spreadsheet.project_id, path, spreadsheet.blob
        async with self._db.transaction() as tx:
            for position, (table, packed) in enumerate(tables):
                await tx.execute(_KEEP, [*source, position, Jsonb(asdict(table)), packed])


async def _sign_of_life(done: int, total: int) -> None:
    """Being asked at all tells the parent that the reader has not hung."""

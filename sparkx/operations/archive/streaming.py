"""Reading more rows than fit in memory."""

from collections.abc import AsyncIterator
from typing import Any
from uuid import uuid4

from psycopg.rows import tuple_row

from sparkx.storage.database import Database, Params


async def in_batches(tx: Database, query: str, params: Params, size: int = 500) -> AsyncIterator[list[tuple[Any, ...]]]:
    """A reader that stops early leaves its cursor to the end of the transaction."""
    cursor = f"archive_{uuid4().hex}"
    await tx.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {query}", params)
    while rows := await _fetched(tx, f"FETCH {size:d} FROM {cursor}"):
        yield rows
    await tx.execute(f"CLOSE {cursor}")


async def _fetched(tx: Database, statement: str) -> list[tuple[Any, ...]]:
    async with tx.connection() as connection, connection.cursor(row_factory=tuple_row) as cursor:
        return await (await cursor.execute(statement, prepare=False)).fetchall()

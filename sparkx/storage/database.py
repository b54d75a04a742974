"""A pool of Postgres connections, and plain SQL on it."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeVar

import psycopg
from pgvector.psycopg import register_vector_async
from psycopg.abc import QueryNoTemplate
from psycopg.rows import DictRow, class_row, dict_row, scalar_row, tuple_row
from psycopg_pool import AsyncConnectionPool

from sparkx.core.errors import DiskFull, Unavailable
from sparkx.core.text import Text
from sparkx.storage.peers import Peers

Connection = psycopg.AsyncConnection[DictRow]
Params = Sequence[Any] | Mapping[str, Any] | None
Record = TypeVar("Record")

DATABASE_DOWN = Text(
    "The database does not answer. Try again in a moment; if it lasts, check the database or restart SparkX.",
    "数据库没有响应。请稍后重试；若持续如此，请检查数据库或重启 SparkX。",
)
DATABASE_DISK = Text("The database's disk", "数据库的磁盘")


def id_array(ids: Iterable[int]) -> str:
    """For `%s::int[]` on a hot path: psycopg takes microseconds over each element of a list."""
    return "{" + ",".join(map(str, ids)) + "}"


class Database:
    """Each call is a transaction of its own, except on the `Database` that `transaction()` yields."""

    def __init__(self, pool: AsyncConnectionPool[Connection], peers: Peers, pinned: Connection | None = None) -> None:
        self.pool = pool
        self.peers = peers
        self._pinned = pinned

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        if self._pinned is not None:
            yield self._pinned
            return
        try:
            connection = await self.pool.getconn()
            try:
                yield connection
            finally:
                await self.pool.putconn(connection)
        except psycopg.errors.DiskFull as error:
            raise DiskFull(DATABASE_DISK) from error
        except psycopg.OperationalError as error:
            if error.sqlstate and not error.sqlstate.startswith(("08", "57P")):
                raise
            # A restart of Postgres breaks every pooled connection, so replace them all now.
            await self.pool.check()
            raise Unavailable(DATABASE_DOWN) from error

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Database"]:
        async with self.connection() as connection, connection.transaction():
            yield Database(self.pool, self.peers, connection)

    async def execute(self, query: QueryNoTemplate, params: Params = None) -> int:
        """Returns the number of rows changed."""
        async with self.connection() as connection:
            return (await connection.execute(query, params)).rowcount

    async def copy(self, statement: QueryNoTemplate, rows: Iterable[Sequence[Any]]) -> None:
        """Bulk insert with `COPY ... FROM STDIN`."""
        async with self.connection() as connection, connection.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                await copy.write_row(row)

    async def rows(self, query: QueryNoTemplate, params: Params = None) -> list[DictRow]:
        async with self.connection() as connection:
            return await (await connection.execute(query, params, binary=True)).fetchall()

    async def tuples(self, query: QueryNoTemplate, params: Params = None, *, first: str = "") -> list[tuple[Any, ...]]:
        """`first` is a statement that runs before it in the same transaction, and costs no round trip of its own."""
        async with self.connection() as connection, connection.cursor(row_factory=tuple_row) as cursor:
            async with connection.pipeline() if first else nullcontext():
                if first:
                    await connection.execute(first.encode())
                await cursor.execute(query, params, binary=True)
            return await cursor.fetchall()

    async def row(self, query: QueryNoTemplate, params: Params = None) -> DictRow | None:
        return next(iter(await self.rows(query, params)), None)

    async def records(self, kind: type[Record], query: QueryNoTemplate, params: Params = None) -> list[Record]:
        """Columns are passed to `kind` by name."""
        async with self.connection() as connection, connection.cursor(row_factory=class_row(kind)) as cursor:
            return await (await cursor.execute(query, params, binary=True)).fetchall()

    async def record(self, kind: type[Record], query: QueryNoTemplate, params: Params = None) -> Record | None:
        return next(iter(await self.records(kind, query, params)), None)

    async def column(self, query: QueryNoTemplate, params: Params = None) -> list[Any]:
        async with self.connection() as connection, connection.cursor(row_factory=scalar_row) as cursor:
            return await (await cursor.execute(query, params, binary=True)).fetchall()

    async def value(self, query: QueryNoTemplate, params: Params = None) -> Any:
        """The first column of the first row, or None when there is no row."""
        return next(iter(await self.column(query, params)), None)


async def _prepare(connection: Connection) -> None:
    await register_vector_async(connection)
    # An iterative scan keeps walking the HNSW graph until enough rows pass the access filter.
    # Compiling a query costs more than any of ours takes to run.
    await connection.execute("SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 100; SET jit = off")


@asynccontextmanager
async def open_database(conninfo: str, peers: Peers | None = None) -> AsyncIterator[Database]:
    """The database must be migrated already."""
    pool: AsyncConnectionPool[Connection] = AsyncConnectionPool(
        conninfo,
        connection_class=Connection,
        kwargs={"autocommit": True, "row_factory": dict_row, "client_encoding": "utf8", "application_name": "sparkx"},
        configure=_prepare,
        min_size=1,
        max_size=16,
        timeout=15,
        # The pauses between attempts double, so after a long outage the next one could be minutes away.
        reconnect_timeout=10,
        open=False,
    )
    async with pool:
        yield Database(pool, peers or Peers())

"""LangGraph's Postgres checkpointer, under a run's lease. A checkpoint holds the ports taken, and no value."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from sparkx.runs.lease import Lease
from sparkx.storage.database import Database

_LOCK = "SELECT pg_advisory_xact_lock(hashtext('sparkx checkpoints'))"


class Checkpoints(AsyncPostgresSaver):
    """A worker that wakes from a freeze writes none."""

    def __init__(self, db: Database, lease: Lease) -> None:
        super().__init__(db.pool, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        self._db, self._lease = db, lease

    async def prepare(self) -> None:
        """Its tables are the library's to define. Its own `setup` cannot run in two processes at once."""
        if await _version(self._db) >= len(self.MIGRATIONS) - 1:
            return
        async with self._db.transaction() as tx:
            await tx.execute(_LOCK)
            await tx.execute(self.MIGRATIONS[0])
            for number in range(await _version(tx) + 1, len(self.MIGRATIONS)):
                await tx.execute(self.MIGRATIONS[number].replace(" CONCURRENTLY", ""))
                await tx.execute("INSERT INTO checkpoint_migrations VALUES (%s)", [number])

    async def aput(self, *given: Any, **named: Any) -> RunnableConfig:
        async with self._lease.writing(lambda: self._lease.run.state) as tx, tx.connection() as connection:
            return await AsyncPostgresSaver(connection, serde=self.serde).aput(*given, **named)

    async def aput_writes(self, *given: Any, **named: Any) -> None:
        async with self._lease.writing(lambda: self._lease.run.state) as tx, tx.connection() as connection:
            await AsyncPostgresSaver(connection, serde=self.serde).aput_writes(*given, **named)


async def _version(db: Database) -> int:
    if not await db.value("SELECT 1 FROM pg_tables WHERE tablename = 'checkpoint_migrations'"):
        return -1
    return int(await db.value("SELECT coalesce(max(v), -1) FROM checkpoint_migrations"))

"""Checkpoints go once their run has ended. A run that is resumed later finds its way again from its steps."""

from sparkx.storage.database import Database

_ENDED = "thread_id NOT IN (SELECT id::text FROM runs WHERE status IN ('queued', 'running', 'needs_input'))"


async def sweep(db: Database) -> None:
    # One statement, so that no run is resumed with half of its checkpoint.
    if await db.value("SELECT to_regclass('checkpoint_writes') IS NOT NULL"):
        await db.execute(
            f"WITH blobs AS (DELETE FROM checkpoint_blobs WHERE {_ENDED}),"
            f" writes AS (DELETE FROM checkpoint_writes WHERE {_ENDED}) DELETE FROM checkpoints WHERE {_ENDED}"
        )

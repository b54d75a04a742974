"""Keeps the blob store in step with the rows that refer to it.

A table that refers to blobs has an indexed column `blob`, and this trigger, which is also how the sweep finds it:

    CREATE TRIGGER release_blob AFTER DELETE OR UPDATE OF blob ON t FOR EACH ROW EXECUTE FUNCTION release_blob();
"""

import asyncio
from typing import BinaryIO

from psycopg import sql

from sparkx.storage.blobs import SWEEP_LOCK, Blob, Blobs
from sparkx.storage.database import Database

_REFERRING_TABLES = (
    "SELECT DISTINCT relname::text FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid"
    " WHERE tgfoid = 'release_blob'::regproc"
)


async def hold(tx: Database) -> None:
    """No blob is deleted until the transaction ends."""
    await tx.execute("SELECT pg_advisory_xact_lock_shared(%s)", [SWEEP_LOCK])


async def keep(tx: Database, blobs: Blobs, source: BinaryIO) -> Blob:
    """Call this in the transaction that adds the blob's row."""
    await hold(tx)
    return await asyncio.to_thread(blobs.put, source)


async def release(tx: Database, blob: Blob) -> None:
    """For a blob that was kept and then got no row."""
    await tx.execute("INSERT INTO released_blobs VALUES (%s)", [blob.digest])


async def sweep(db: Database, blobs: Blobs) -> None:
    """Delete the blobs whose last row is gone. While files are being added, it leaves them for next time."""
    async with db.transaction() as tx:
        if not await tx.value("SELECT pg_try_advisory_xact_lock(%s)", [SWEEP_LOCK]):
            return
        if not await tx.value("SELECT EXISTS (SELECT FROM released_blobs)"):
            return
        unreferred = sql.SQL(" AND ").join(
            sql.SQL("NOT EXISTS (SELECT FROM {} t WHERE t.blob = released.blob)").format(sql.Identifier(table))
            for table in await tx.column(_REFERRING_TABLES)
        )
        query = sql.SQL(
            "WITH released AS (DELETE FROM released_blobs RETURNING blob) SELECT DISTINCT blob FROM released WHERE {}"
        )
        for digest in await tx.column(query.format(unreferred)):
            await asyncio.to_thread(blobs.delete, digest)

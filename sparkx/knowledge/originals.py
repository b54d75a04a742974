"""Keeps the blob store in step with the versions that refer to it."""

import asyncio
from typing import BinaryIO

from sparkx.storage.blobs import Blob, Blobs
from sparkx.storage.database import Database

# Held shared from storing a blob until its version commits, so that a sweep cannot take it in between.
_SWEEP_LOCK = 0x5358_424C_4F42


async def keep(tx: Database, blobs: Blobs, source: BinaryIO) -> Blob:
    """Call this in the transaction that adds the blob's version."""
    await tx.execute("SELECT pg_advisory_xact_lock_shared(%s)", [_SWEEP_LOCK])
    return await asyncio.to_thread(blobs.put, source)


async def release(tx: Database, blob: Blob) -> None:
    """For a blob that was kept and then got no version."""
    await tx.execute("INSERT INTO released_blobs VALUES (%s)", [blob.digest])


async def sweep(db: Database, blobs: Blobs) -> None:
    """Delete the originals whose last version is gone. While files are being added, it leaves them for next time."""
    async with db.transaction() as tx:
        if not await tx.value("SELECT pg_try_advisory_xact_lock(%s)", [_SWEEP_LOCK]):
            return
        unused = await tx.column(
            "WITH released AS (DELETE FROM released_blobs RETURNING blob) SELECT DISTINCT blob FROM released"
            " WHERE NOT EXISTS (SELECT FROM versions WHERE versions.blob = released.blob)"
        )
        for digest in unused:
            await asyncio.to_thread(blobs.delete, digest)

"""The original files of an imported base. They lie end to end in one member, in the order of their digests."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from typing import IO, BinaryIO, cast

from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.knowledge import originals
from sparkx.operations.archive import container, queries
from sparkx.operations.archive.streaming import in_batches
from sparkx.storage.blobs import Blob, Blobs
from sparkx.storage.database import Database


class _Stretch:
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self.left = stream, size

    def read(self, size: int) -> bytes:
        piece = self._stream.read(min(size, self.left))
        self.left -= len(piece)
        return piece


async def check(tx: Database, reader: container.Reader, base_id: int) -> None:
    """A digest without its bytes would otherwise lay claim to somebody else's file in this install."""
    with reader.originals() as stream:
        async for blob in _wanted(tx, base_id):
            if not await asyncio.to_thread(_is_next, stream, blob):
                raise container.damaged(container.ORIGINALS)
        if stream.read(1):
            raise container.damaged(container.ORIGINALS)


async def keep(tx: Database, blobs: Blobs, reader: container.Reader, base_id: int, kept: list[Blob]) -> None:
    """Notes in `kept` what must be released if the transaction fails."""
    await originals.hold(tx)
    with reader.originals() as stream:
        async for blob in _wanted(tx, base_id):
            kept.append(blob)
            await asyncio.to_thread(blobs.put, cast(BinaryIO, _Stretch(stream, blob.size)))


async def _wanted(tx: Database, base_id: int) -> AsyncIterator[Blob]:
    async for rows in in_batches(tx, queries.ORIGINALS, {"base": base_id}):
        for digest, size, _ in rows:
            yield Blob(digest, size)


def _is_next(stream: IO[bytes], blob: Blob) -> bool:
    stretch, digest = _Stretch(stream, blob.size), hashlib.sha256()
    while piece := stretch.read(MEGABYTE):
        digest.update(piece)
    return not stretch.left and digest.hexdigest() == blob.digest

"""A document's versions, and the lock under which they change.

Whatever changes a version holds `bases.lock`, and first checks that the version is still wanted. So a job that runs
twice, or after its document was deleted, replaced or cancelled, changes nothing.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import PurePosixPath
from typing import Literal

from psycopg.types.json import Jsonb

from sparkx.access.scope import Scope
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.text import Text
from sparkx.knowledge import bases, steps
from sparkx.knowledge.bases import Base
from sparkx.knowledge.documents import IN_PROGRESS, Status
from sparkx.storage.blobs import Blob
from sparkx.storage.database import Database

Change = Literal["added", "replaced", "unchanged"]
IfNameTaken = Literal["replace", "keep-both", "refuse"]


class NameTaken(Conflict):
    """Another file has this name, and the caller has not said what to do about that."""


@dataclass(frozen=True, slots=True)
class Version:
    id: int
    number: int
    document_id: int
    kb_id: int
    name: str
    blob: str
    size: int
    format: str
    status: Status
    chunk_count: int
    created_at: datetime
    live_version_id: int | None
    latest_version_id: int

    @property
    def is_live(self) -> bool:
        return self.live_version_id == self.id

    @property
    def is_wanted(self) -> bool:
        return self.is_live or self.latest_version_id == self.id


@dataclass(frozen=True, slots=True)
class Addition:
    document_id: int
    version_id: int
    change: Change


_SELECT = """
    SELECT v.id, number, document_id, kb_id, name, blob, size, format, status, chunk_count, v.created_at,
           live_version_id, latest_version_id
    FROM versions v JOIN documents d ON d.id = v.document_id
"""


async def add(
    tx: Database, scope: Scope, base: Base, name: str, blob: Blob, file_format: str, if_taken: IfNameTaken
) -> Addition:
    """The same bytes under the same name change nothing, unless they were not indexed last time."""
    if not await bases.lock(tx, base.id):
        raise NotFound(bases.JUST_DELETED)
    copies = count(2)
    free_name, known = name, await _latest(tx, base, name)
    while (
        known and if_taken == "keep-both" and (known.blob != blob.digest or known.document_id in scope.hidden_documents)
    ):
        path = PurePosixPath(name)
        free_name = f"{name.removesuffix(path.suffix)} ({next(copies)}){path.suffix}"
        known = await _latest(tx, base, free_name)
    if known is None:
        document_id = await tx.value(
            "INSERT INTO documents (kb_id, name) VALUES (%s, %s) RETURNING id", [base.id, free_name]
        )
        return Addition(document_id, await add_to(tx, document_id, blob, file_format), "added")
    if known.document_id in scope.hidden_documents:
        raise Conflict(Text("That name is taken. Rename the file.", "该名称已被占用，请重命名文件。"))
    if known.blob == blob.digest and known.status not in ("failed", "cancelled"):
        return Addition(known.document_id, known.id, "unchanged")
    if if_taken == "refuse" and known.blob != blob.digest and (known.live_version_id or known.status in IN_PROGRESS):
        raise NameTaken(Text("Another file has this name.", "已有同名的其他文件。"))
    return Addition(known.document_id, await add_to(tx, known.document_id, blob, file_format), "replaced")


async def add_to(tx: Database, document_id: int, blob: Blob, file_format: str) -> int:
    version_id: int = await tx.value(
        """
        WITH version AS (
            INSERT INTO versions (document_id, number, blob, size, format)
            SELECT %(document)s, coalesce(max(number), 0) + 1, %(blob)s, %(size)s, %(format)s
            FROM versions WHERE document_id = %(document)s RETURNING id
        )
        UPDATE documents SET latest_version_id = version.id FROM version WHERE documents.id = %(document)s
        RETURNING version.id
        """,
        {"document": document_id, "blob": blob.digest, "size": blob.size, "format": file_format},
    )
    return version_id


async def get(db: Database, version_id: int) -> Version | None:
    return await db.record(Version, f"{_SELECT} WHERE v.id = %s", [version_id])


async def of_document(db: Database, document_id: int) -> list[Version]:
    """Newest first."""
    return await db.records(Version, f"{_SELECT} WHERE d.id = %s ORDER BY number DESC", [document_id])


@asynccontextmanager
async def locked(db: Database, version: Version) -> AsyncIterator[tuple[Database, Version | None]]:
    """A transaction that holds the base's lock, and the version as it is now: None if it is no longer wanted."""
    async with db.transaction() as tx:
        await bases.lock(tx, version.kb_id)
        current = await get(tx, version.id)
        if current and not current.is_wanted and current.status in IN_PROGRESS:
            await end_early(tx, current.id, None)
        yield tx, current if current and current.is_wanted else None


async def set_status(tx: Database, version_id: int, status: Status) -> None:
    await tx.execute("UPDATE versions SET status = %s, error = NULL WHERE id = %s", [status, version_id])


async def end_early(tx: Database, version_id: int, cause: Text | None) -> None:
    """It has failed for this cause, or without one is cancelled."""
    await tx.execute(
        "UPDATE versions SET status = %s, error = %s WHERE id = %s",
        ["failed" if cause else "cancelled", Jsonb(cause.to_json()) if cause else None, version_id],
    )
    await steps.end_early(tx, version_id, cause)


async def _latest(tx: Database, base: Base, name: str) -> Version | None:
    return await tx.record(
        Version, f"{_SELECT} WHERE kb_id = %s AND name = %s AND v.id = latest_version_id", [base.id, name]
    )

"""Changes that people make to a document after adding it. The caller has checked their right to."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from psycopg.types.json import Jsonb

from sparkx.core.errors import Conflict, NotFound
from sparkx.core.text import Text
from sparkx.graph import builds
from sparkx.ingest import queues
from sparkx.ingest.queues import Urgency
from sparkx.knowledge import bases, chunks, documents, publishing, steps, versions
from sparkx.knowledge.chunks import StoredChunk
from sparkx.knowledge.documents import IN_PROGRESS, Document
from sparkx.knowledge.steps import Step
from sparkx.knowledge.versions import Version
from sparkx.storage.blobs import Blob
from sparkx.storage.database import Database


async def read_again(db: Database, document: Document) -> bool:
    """As a new version, with the base's present settings. False if it is being indexed already."""
    async with _changing(db, document) as (tx, latest):
        if latest.status in IN_PROGRESS:
            return False
        version_id = await versions.add_to(tx, document.id, Blob(latest.blob, latest.size), latest.format)
        await steps.begin(tx, version_id, Step("fetch", "skipped"))
        await queues.queue_reading(tx, version_id, latest.format, Urgency.FILE)
        return True


async def cancel(db: Database, document: Document) -> bool:
    """False if it was not being indexed."""
    async with _changing(db, document) as (tx, latest):
        if latest.status in IN_PROGRESS:
            await publishing.withdraw(tx, latest)
        return latest.status in IN_PROGRESS


async def delete(db: Database, document: Document) -> None:
    await documents.delete(db, document)
    await builds.document_changed(db, document.kb_id, document.id)


async def set_enabled(db: Database, document: Document, enabled: bool) -> None:
    async with _changing(db, document) as (tx, _):
        await tx.execute("UPDATE documents SET enabled = %s WHERE id = %s", [enabled, document.id])
        await publishing.reconcile(tx, document.kb_id, document.id)


async def set_metadata(db: Database, document_id: int, changes: Mapping[str, str]) -> None:
    """An empty value removes its key."""
    stored = Jsonb({key: value or None for key, value in changes.items()})
    await db.execute(
        "UPDATE documents SET metadata = jsonb_strip_nulls(metadata || %s) WHERE id = %s", [stored, document_id]
    )


async def roll_back(db: Database, document: Document, number: int) -> None:
    async with _changing(db, document) as (tx, latest):
        wanted = next((each for each in await versions.of_document(tx, document.id) if each.number == number), None)
        if wanted is None or wanted.status not in ("ready", "replaced"):
            raise Conflict(
                Text(
                    f"“{document.name}” has no indexed version {number}. /doc versions lists them.",
                    f"“{document.name}”没有已索引的版本 {number}。可用 /doc versions 查看。",
                )
            )
        if latest.status in IN_PROGRESS:
            await versions.end_early(tx, latest.id, None)
        await tx.execute("UPDATE documents SET latest_version_id = %s WHERE id = %s", [wanted.id, document.id])
        await publishing.make_live(tx, wanted)
        await versions.set_status(tx, wanted.id, "ready")
        # It may have been indexed by another embedder.
        await queues.queue_embedding(tx, wanted.id, Urgency.FILE)


async def live_chunk(db: Database, document: Document, number: int) -> StoredChunk:
    found = await chunks.listed(db, document.live_version_id or 0, number, 1)
    if not found:
        raise NotFound(
            Text(
                f"“{document.name}” has no chunk {number}. /chunk list shows them.",
                f"“{document.name}”没有第 {number} 个片段。可用 /chunk list 查看。",
            )
        )
    return found[0]


async def set_chunk_enabled(db: Database, document: Document, chunk: StoredChunk, enabled: bool) -> None:
    async with _changing(db, document) as (tx, _):
        await chunks.set_enabled(tx, document.kb_id, chunk, enabled)
        await publishing.reconcile(tx, document.kb_id, document.id)


async def edit_chunk(db: Database, document: Document, chunk: StoredChunk, text: str) -> None:
    """Keywords find the new text at once, and its vector follows."""
    async with _changing(db, document) as (tx, latest):
        await chunks.edit(tx, document.kb_id, chunk, text)
        await publishing.reconcile(tx, document.kb_id, document.id)
        await queues.queue_embedding(tx, latest.live_version_id or latest.id, Urgency.DROPPED)


@asynccontextmanager
async def _changing(db: Database, document: Document) -> AsyncIterator[tuple[Database, Version]]:
    """A transaction under the base's lock, and the document's latest version as it is now."""
    async with db.transaction() as tx:
        await bases.lock(tx, document.kb_id)
        latest_id = await tx.value("SELECT latest_version_id FROM documents WHERE id = %s", [document.id])
        latest = await versions.get(tx, latest_id) if latest_id else None
        if latest is None:
            raise NotFound(Text("The document has just been deleted.", "该文档刚刚已被删除。"))
        yield tx, latest
        await builds.document_changed(tx, document.kb_id, document.id)

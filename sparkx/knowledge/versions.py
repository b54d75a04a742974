"""The life of a document's versions: added, stored as chunks, then made the one that answers.

Everything that changes a version runs under `bases.lock`, and first checks that it is still wanted. So a job that runs
twice, or after its document was deleted or replaced, changes nothing.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Literal

from psycopg.types.json import Jsonb

from sparkx.access.scope import Scope
from sparkx.core.content import Parent, ParsedDocument, indexed_text
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.text import Text
from sparkx.knowledge import bases, keyword_index, vector_index
from sparkx.knowledge.bases import Base
from sparkx.knowledge.documents import Status
from sparkx.knowledge.terms import terms
from sparkx.knowledge.vector_index import Space
from sparkx.storage.blobs import Blob
from sparkx.storage.database import Database

Change = Literal["added", "replaced", "unchanged"]

_UNEMBEDDED = """
    NOT EXISTS (SELECT FROM vectors WHERE chunk_id = c.id AND space_id = %(space)s)
    AND NOT EXISTS (SELECT FROM staged_vectors WHERE chunk_id = c.id AND space_id = %(space)s)
"""
_INDEXED_TEXTS = """
    SELECT c.id, v.title, p.headings, c.text
    FROM chunks c JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id
    WHERE c.version_id = %(version)s
"""


@dataclass(frozen=True, slots=True)
class Version:
    id: int
    document_id: int
    kb_id: int
    name: str
    blob: str
    format: str
    status: Status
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


async def add(tx: Database, scope: Scope, base: Base, name: str, blob: Blob, file_format: str) -> Addition:
    """The same bytes under the same name change nothing, unless they failed last time."""
    if not await bases.lock(tx, base.id):
        raise NotFound(Text("The knowledge base has just been deleted.", "该知识库刚刚已被删除。"))
    known = await tx.row(
        "SELECT d.id, v.id AS version_id, v.blob, v.status FROM documents d"
        " JOIN versions v ON v.id = d.latest_version_id WHERE d.kb_id = %s AND d.name = %s",
        [base.id, name],
    )
    if known is None:
        document_id = await tx.value(
            "INSERT INTO documents (kb_id, name) VALUES (%s, %s) RETURNING id", [base.id, name]
        )
    elif known["id"] in scope.hidden_documents:
        raise Conflict(Text("That name is taken. Rename the file.", "该名称已被占用，请重命名文件。"))
    elif known["blob"] == blob.digest and known["status"] != "failed":
        return Addition(known["id"], known["version_id"], "unchanged")
    else:
        document_id = known["id"]
    version_id = await tx.value(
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
    return Addition(document_id, version_id, "replaced" if known else "added")


async def get(db: Database, version_id: int) -> Version | None:
    return await db.record(
        Version,
        "SELECT v.id, document_id, kb_id, name, blob, format, status, live_version_id, latest_version_id"
        " FROM versions v JOIN documents d ON d.id = v.document_id WHERE v.id = %s",
        [version_id],
    )


@asynccontextmanager
async def locked(db: Database, version: Version) -> AsyncIterator[tuple[Database, Version | None]]:
    """A transaction that holds the base's lock, and the version as it is now: None if it is no longer wanted."""
    async with db.transaction() as tx:
        await bases.lock(tx, version.kb_id)
        current = await get(tx, version.id)
        if current and not current.is_wanted:
            await set_status(tx, current.id, "replaced")
        yield tx, current if current and current.is_wanted else None


async def set_status(tx: Database, version_id: int, status: Status, error: Text | None = None) -> None:
    await tx.execute(
        "UPDATE versions SET status = %s, error = %s WHERE id = %s",
        [status, Jsonb(error.to_json()) if error else None, version_id],
    )


async def store_chunks(
    tx: Database, version: Version, parsed: ParsedDocument, title: str, markdown: str, parents: Sequence[Parent]
) -> None:
    chunks = [(position, parent, chunk) for position, parent in enumerate(parents) for chunk in parent.chunks]
    await tx.execute(
        "UPDATE versions SET title = %s, markdown = %s, page_count = %s, unread_pages = %s, warnings = %s,"
        " chunk_count = %s WHERE id = %s",
        [
            title,
            markdown,
            parsed.page_count,
            list(parsed.unread_pages),
            Jsonb([warning.to_json() for warning in parsed.warnings]),
            len(chunks),
            version.id,
        ],
    )
    await tx.copy(
        "COPY parents (version_id, position, headings, text) FROM STDIN",
        ((version.id, position, list(parent.headings), parent.text) for position, parent in enumerate(parents)),
    )
    parent_ids = await tx.column("SELECT id FROM parents WHERE version_id = %s ORDER BY position", [version.id])
    await tx.copy(
        "COPY chunks (version_id, parent_id, position, text, places, digest) FROM STDIN",
        (
            (
                version.id,
                parent_ids[parent_position],
                position,
                chunk.text,
                Jsonb([place.to_json() for place in chunk.places]),
                hashlib.sha256(indexed_text(title, parent.headings, chunk.text).encode()).digest()[:16],
            )
            for position, (parent_position, parent, chunk) in enumerate(chunks)
        ),
    )
    if version.live_version_id:
        await vector_index.stage_unchanged(tx, version.id, version.live_version_id)


async def make_live(tx: Database, version: Version) -> None:
    """Swap both indexes over to this version. The earlier one keeps its chunks, for the citations that quote it."""
    if version.live_version_id:
        await keyword_index.remove_document(tx, version.kb_id, version.document_id)
        await vector_index.remove_document(tx, version.kb_id, version.document_id)
        await set_status(tx, version.live_version_id, "replaced")
    texts = await _indexed_texts(tx, "ORDER BY c.position", {"version": version.id})
    terms_by_chunk = await asyncio.to_thread(lambda: {chunk_id: terms(text) for chunk_id, text in texts.items()})
    await keyword_index.add(tx, version.kb_id, version.document_id, terms_by_chunk)
    await vector_index.publish(tx, version.kb_id, version.document_id, version.id)
    await tx.execute("UPDATE documents SET live_version_id = %s WHERE id = %s", [version.id, version.document_id])


async def unembedded_texts(db: Database, version_id: int, space: Space, limit: int) -> dict[int, str]:
    """What to embed next, by chunk id."""
    params = {"version": version_id, "space": space.id, "limit": limit}
    return await _indexed_texts(db, f"AND {_UNEMBEDDED} ORDER BY c.position LIMIT %(limit)s", params)


async def count_embedded(tx: Database, version_id: int, space: Space) -> int:
    """Record how many chunks have a vector, and return how many do not."""
    left: int = await tx.value(
        f"""
        UPDATE versions SET embedded_count = chunk_count - (
            SELECT count(*) FROM chunks c WHERE c.version_id = %(version)s AND {_UNEMBEDDED}
        ) WHERE id = %(version)s RETURNING chunk_count - embedded_count
        """,
        {"version": version_id, "space": space.id},
    )
    return left


async def ready_without_vectors(db: Database, space: Space) -> list[int]:
    """Versions indexed while the embedder was missing, or by another embedder."""
    return await db.column(
        f"SELECT DISTINCT v.id FROM versions v JOIN chunks c ON c.version_id = v.id"
        f" WHERE v.status = 'ready' AND {_UNEMBEDDED} ORDER BY v.id",
        {"space": space.id},
    )


async def _indexed_texts(db: Database, rest: str, params: dict[str, int]) -> dict[int, str]:
    rows = await db.rows(f"{_INDEXED_TEXTS} {rest}", params)
    return {row["id"]: indexed_text(row["title"], tuple(row["headings"]), row["text"]) for row in rows}

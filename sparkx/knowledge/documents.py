"""Documents, as the people who manage them see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sparkx.access import grants
from sparkx.access.grants import Holder, Level, Resource
from sparkx.access.scope import Scope, visible
from sparkx.core.errors import NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.knowledge import bases, keyword_index
from sparkx.knowledge.bases import Base
from sparkx.storage.database import Database

Status = Literal["queued", "reading", "embedding", "ready", "failed", "cancelled", "replaced"]
IN_PROGRESS: tuple[Status, ...] = ("queued", "reading", "embedding")
Filter = Literal["indexing", "failed", "partial", "disabled", "qa"]

_FILTERS: dict[Filter | None, str] = {
    None: "true",
    "indexing": "v.status IN ('queued', 'reading', 'embedding')",
    "failed": "v.status IN ('failed', 'cancelled')",
    "partial": "v.unread_pages <> '{}'",
    "disabled": "NOT d.enabled",
    "qa": "v.format = 'qa'",
}
_NAMES_COMPARED = 2000
_SELECT = f"""
    SELECT d.id, d.kb_id, coalesce(b.name, '') AS kb, d.name, d.restricted, d.enabled, d.origin,
           v.metadata || d.metadata AS metadata, v.summary, v.read_share, d.live_version_id,
           v.id AS version_id, v.number AS version, v.blob, v.size, v.format, v.status, v.error, v.warnings,
           v.page_count, v.unread_pages, v.chunk_count, v.embedded_count, v.created_at AS added_at
    FROM documents d JOIN versions v ON v.id = d.latest_version_id JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE {visible("d.kb_id", "d.id")}
"""


@dataclass(frozen=True, slots=True)
class Document:
    """A document with the state of its latest version. Until that is indexed, `live_version_id` still answers."""

    id: int
    kb_id: int
    kb: str
    name: str
    restricted: bool
    enabled: bool
    origin: str
    metadata: dict[str, str]
    summary: str | None
    read_share: float
    live_version_id: int | None
    version_id: int
    version: int
    blob: str
    size: int
    format: str
    status: Status
    error: Text | None
    warnings: list[Text]
    page_count: int | None
    unread_pages: list[int]
    chunk_count: int
    embedded_count: int
    added_at: datetime

    @property
    def resource(self) -> Resource:
        return Resource("document", self.id)

    @property
    def shown_status(self) -> str:
        """A document with unread pages is never plainly ready."""
        if self.status != "ready":
            return self.status
        return "disabled" if not self.enabled else "partial" if self.unread_pages else "ready"


async def get(db: Database, scope: Scope, base: Base, name: str) -> Document:
    found = await _select(db, scope, "AND d.kb_id = %(base)s AND d.name = %(name)s", base=base.id, name=name)
    if not found:
        known = [each.name for each in await in_scope(db, scope.narrowed_to({base.id}), limit=_NAMES_COMPARED)]
        missing = Text(f"“{base.name}” has no document named “{name}”.", f"“{base.name}”中没有名为“{name}”的文档。")
        listing = Text("/doc list shows the documents.", "可用 /doc list 查看文档。")
        raise NotFound(joined([missing, did_you_mean(name, known, listing)]))
    return found[0]


async def in_scope(
    db: Database, scope: Scope, *, only: Filter | None = None, limit: int | None = None, offset: int = 0
) -> list[Document]:
    """Newest first."""
    rest = f"AND {_FILTERS[only]} ORDER BY v.id DESC LIMIT %(limit)s OFFSET %(offset)s"
    return await _select(db, scope, rest, limit=limit, offset=offset)


async def count(db: Database, scope: Scope, only: Filter | None = None) -> int:
    return int(await db.value(f"SELECT count(*) FROM ({_SELECT} AND {_FILTERS[only]}) found", scope.params))


async def by_ids(db: Database, scope: Scope, ids: Sequence[int]) -> list[Document]:
    return await _select(db, scope, "AND d.id = ANY(%(ids)b::int[]) ORDER BY d.id", ids=list(ids))


async def markdown(db: Database, document: Document) -> str | None:
    """The parsed text of the version that answers, if there is one yet."""
    text: str | None = await db.value("SELECT markdown FROM versions WHERE id = %s", [document.live_version_id])
    return text


async def restrict(db: Database, document: Document, readers: Sequence[Holder] | None) -> None:
    """Only `readers` and the base's owners may see it from now on. None lifts the restriction."""
    async with db.transaction() as tx:
        await tx.execute("UPDATE documents SET restricted = %s WHERE id = %s", [readers is not None, document.id])
        await grants.revoke_all(tx, document.resource)
        for reader in readers or ():
            await grants.grant(tx, document.resource, reader, Level.READER)


async def delete(db: Database, document: Document) -> None:
    """Its versions, chunks, vectors, postings and citations go in the same transaction."""
    async with db.transaction() as tx:
        await bases.lock(tx, document.kb_id)
        await keyword_index.remove_document(tx, document.kb_id, document.id)
        await tx.execute("DELETE FROM documents WHERE id = %s", [document.id])


async def _select(db: Database, scope: Scope, rest: str, **params: Any) -> list[Document]:
    return [_document(row) for row in await db.rows(f"{_SELECT} {rest}", params | scope.params)]


def _document(row: dict[str, Any]) -> Document:
    error, warnings = row.pop("error"), row.pop("warnings")
    return Document(error=error and Text.from_json(error), warnings=list(map(Text.from_json, warnings)), **row)

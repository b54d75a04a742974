"""The documents in a scope, and their passages in reading order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from sparkx.access.scope import Scope, visible
from sparkx.knowledge import sources
from sparkx.knowledge.documents import IN_PROGRESS, Status
from sparkx.knowledge.sources import Source
from sparkx.storage.database import Database

NAME_PUNCTUATION = " -_.,:'\"()·、（），：《》“”"

_MOST_LOOKALIKES = 200
_FROM = f"""
    FROM documents d JOIN knowledge_bases b ON b.id = d.kb_id JOIN versions latest ON latest.id = d.latest_version_id
    JOIN versions v ON v.id = coalesce(d.live_version_id, d.latest_version_id)
    WHERE d.enabled AND {visible("d.kb_id", "d.id")}
"""
_SELECT = f"""
    SELECT d.id, coalesce(b.name, '') AS kb, d.name, v.title AS indexed_title, v.summary, v.unread_pages,
           d.live_version_id, latest.status
    {_FROM}
"""
_NEWEST_FIRST = "ORDER BY b.name IS NOT NULL, latest.id DESC"


@dataclass(frozen=True, slots=True)
class Entry:
    """A document. `status` is that of its latest version, and the rest is of the version that answers."""

    id: int
    kb: str
    name: str
    indexed_title: str
    summary: str | None
    unread_pages: list[int]
    live_version_id: int | None
    status: Status

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def title(self) -> str:
        """Indexing puts the file's name before a title that lacks it."""
        return self.indexed_title.removeprefix(f"{self.stem} ")

    @property
    def full_name(self) -> str:
        return f"{self.kb}/{self.name}" if self.kb else self.name

    @property
    def is_indexing(self) -> bool:
        return self.status in IN_PROGRESS


async def newest(db: Database, scope: Scope, limit: int) -> list[Entry]:
    """Files dropped into the conversation come first."""
    return await _select(db, scope, f"{_NEWEST_FIRST} LIMIT %(limit)s", limit=limit)


async def holding(db: Database, scope: Scope, chunk_ids: Sequence[int]) -> list[Entry]:
    """The documents that these chunks belong to."""
    owners = "SELECT document_id FROM chunks c JOIN versions o ON o.id = c.version_id WHERE c.id = ANY(%(ids)b::int[])"
    return await _select(db, scope, f"AND d.id IN ({owners}) {_NEWEST_FIRST}", ids=list(chunk_ids))


async def resembling(db: Database, scope: Scope, names: Sequence[str]) -> list[Entry]:
    """Those whose name or title holds one of `names`, whatever the case and punctuation. Short names come first."""
    label = _folded("concat(b.name, '/', d.name, '/', v.title)")
    patterns = f"ARRAY(SELECT '%%' || {_folded('name')} || '%%' FROM unnest(%(names)s::text[]) name)"
    return await _select(
        db,
        scope,
        f"AND {label} LIKE ANY({patterns}) ORDER BY length(v.title), d.id LIMIT {_MOST_LOOKALIKES}",
        names=list(names),
        ignored=NAME_PUNCTUATION + "%\\",
    )


async def counts_by_base(db: Database, scope: Scope) -> dict[str, int]:
    """By the base's name, which is empty for the conversation's own files. Largest first."""
    rows = await db.rows(
        f"SELECT coalesce(b.name, '') AS kb, count(*) {_FROM} GROUP BY 1 ORDER BY 2 DESC, 1", scope.params
    )
    return {row["kb"]: row["count"] for row in rows}


async def passage_ids(db: Database, entry: Entry) -> list[int]:
    return await db.column(
        "SELECT id FROM parents WHERE version_id = %s AND text <> '' ORDER BY position", [entry.live_version_id]
    )


async def openings(db: Database, scope: Scope, entries: Sequence[Entry]) -> dict[int, Source]:
    """The first chunk of each document that has one, by the document's id."""
    chunk_ids = await db.column(
        "SELECT c.id FROM unnest(%s::int[]) version, LATERAL (SELECT id FROM chunks"
        " WHERE version_id = version AND enabled AND NOT is_hint ORDER BY position LIMIT 1) c",
        [[entry.live_version_id for entry in entries if entry.live_version_id]],
    )
    return {source.document_id: source for source in (await sources.of_chunks(db, scope, chunk_ids)).values()}


def _folded(expression: str) -> str:
    return f"translate(lower({expression}), %(ignored)s, '')"


async def _select(db: Database, scope: Scope, rest: str, **params: Any) -> list[Entry]:
    return await db.records(Entry, f"{_SELECT} {rest}", params | scope.params)

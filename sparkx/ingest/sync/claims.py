"""Which documents are a source's own: those that it added, for as long as they hold what it put there."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sparkx.ingest.sync.store import Source
from sparkx.storage.database import Database

_IS_OWN = "v.blob = ANY(c.digests) AND coalesce(c.document_id, d.id) = d.id"


@dataclass(frozen=True)
class Holder:
    """The document that has a name now."""

    id: int
    digest: str
    is_own: bool


async def holder_of(db: Database, source: Source, name: str) -> Holder | None:
    return await db.record(
        Holder,
        f"""
        SELECT d.id, v.blob AS digest, coalesce({_IS_OWN}, false) AS is_own
        FROM documents d JOIN versions v ON v.id = d.latest_version_id
        LEFT JOIN sync_claims c ON c.source_id = %s AND c.name = d.name
        WHERE d.kb_id = %s AND d.name = %s
        """,
        [source.id, source.kb_id, name],
    )


async def owned(db: Database, source: Source) -> dict[str, int]:
    """Ids by name."""
    rows = await db.rows(
        f"""
        SELECT d.name, d.id FROM sync_claims c JOIN documents d ON d.kb_id = %s AND d.name = c.name
        JOIN versions v ON v.id = d.latest_version_id WHERE c.source_id = %s AND {_IS_OWN}
        """,
        [source.kb_id, source.id],
    )
    return {row["name"]: row["id"] for row in rows}


async def claim(db: Database, source: Source, name: str, digests: list[str], document_id: int | None) -> None:
    await db.execute(
        "INSERT INTO sync_claims (source_id, name, digests, document_id) VALUES (%s, %s, %s, %s)"
        " ON CONFLICT (source_id, name) DO UPDATE SET digests = excluded.digests, document_id = excluded.document_id",
        [source.id, name, digests, document_id],
    )


async def withdraw_unmet(db: Database, source: Source, name: str) -> None:
    await db.execute(
        "DELETE FROM sync_claims WHERE source_id = %s AND name = %s AND document_id IS NULL", [source.id, name]
    )


@asynccontextmanager
async def turn(db: Database, source: Source) -> AsyncIterator[None]:
    """The sources of a base change it in turns, so that two never take one name, and a deleted one adds no more."""
    async with db.transaction() as tx:
        # A frozen worker loses its turn.
        await tx.execute("SET LOCAL idle_in_transaction_session_timeout = '2min'")
        await tx.execute("SELECT pg_advisory_xact_lock(hashtext('sync_claims'), %s::int)", [source.kb_id])
        yield

"""Sources as rows, and the lease that lets one worker at a time sync each."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.core.errors import NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.ingest.sync.plan import Kind
from sparkx.ingest.sync.report import Report
from sparkx.storage import jobs
from sparkx.storage.database import Database

SYNC_JOB = "ingest.sync"

_LEASE = timedelta(seconds=jobs.STALLED_SECONDS)
_SELECT = """
    SELECT s.id, s.kb_id, b.name AS kb, s.name, s.kind, s.location, s.sealed_location, s.branch, s.depth, s.every,
           u.name AS added_by, s.by_operator, s.requested, s.served, s.synced_at, s.report,
           coalesce(s.lease_until > now(), false) AS is_running
    FROM sync_sources s JOIN knowledge_bases b ON b.id = s.kb_id LEFT JOIN users u ON u.id = s.added_by
"""


@dataclass(frozen=True)
class Source:
    """`requested` and `served` count syncs. `report` is that of the last one, which ended at `synced_at`."""

    id: int
    kb_id: int
    kb: str
    name: str
    kind: Kind
    location: str
    sealed_location: str
    branch: str
    depth: int
    every: timedelta
    added_by: str | None
    by_operator: bool
    requested: int
    served: int
    synced_at: datetime | None
    report: Report
    is_running: bool


async def by_id(db: Database, source_id: int) -> Source | None:
    return next(iter(await _select(db, "s.id = %s", source_id)), None)


async def editable(db: Database, scope: Scope) -> list[Source]:
    return await _select(db, "s.kb_id = ANY(%s)", [base for base, held in scope.levels.items() if held >= Level.EDITOR])


async def get(db: Database, scope: Scope, name: str) -> Source:
    known = await editable(db, scope)
    if found := next((each for each in known if each.name.lower() == name.lower()), None):
        return found
    missing = Text(f"You can manage no source named “{name}”.", f"您没有可管理的名为“{name}”的来源。")
    listing = Text("/source lists them.", "可用 /source 查看。")
    raise NotFound(joined([missing, did_you_mean(name, [each.name for each in known], listing)]))


async def insert(db: Database, fields: dict[str, Any]) -> int | None:
    """None if the name is taken."""
    source_id: int | None = await db.value(
        """
        INSERT INTO sync_sources
            (kb_id, name, kind, location, sealed_location, branch, depth, every, added_by, by_operator)
        VALUES (%(kb_id)s, %(name)s, %(kind)s, %(location)s, %(sealed_location)s, %(branch)s, %(depth)s, %(every)s,
                %(added_by)s, %(by_operator)s)
        ON CONFLICT DO NOTHING RETURNING id
        """,
        fields,
    )
    return source_id


async def request(db: Database, source_id: int) -> int:
    """Returns the number that `served` reaches once a sync that began after this call has ended."""
    async with db.transaction() as tx:
        row = await tx.row(
            "UPDATE sync_sources SET requested = requested + 1 WHERE id = %s RETURNING requested, served", [source_id]
        )
        if row and row["requested"] == row["served"] + 1:
            await jobs.enqueue(tx, SYNC_JOB, priority=1, source_id=source_id)
    return int(row["requested"]) if row else 0


async def request_due(db: Database) -> None:
    async with db.transaction() as tx:
        for source_id in await tx.column(
            "UPDATE sync_sources SET requested = requested + 1"
            " WHERE requested = served AND synced_at + every <= now() RETURNING id"
        ):
            await jobs.enqueue(tx, SYNC_JOB, source_id=source_id)


async def take_lease(db: Database, source_id: int, lease: UUID) -> bool:
    return bool(
        await db.execute(
            "UPDATE sync_sources SET lease = %s, lease_until = now() + %s"
            " WHERE id = %s AND requested > served AND (lease IS NULL OR lease_until < now())",
            [lease, _LEASE, source_id],
        )
    )


async def renew_lease(db: Database, source_id: int, lease: UUID) -> bool:
    """False if another worker has taken over, or the source is gone."""
    return bool(
        await db.execute(
            "UPDATE sync_sources SET lease_until = now() + %s WHERE id = %s AND lease = %s", [_LEASE, source_id, lease]
        )
    )


async def release_lease(db: Database, source_id: int, lease: UUID) -> None:
    await db.execute(
        "UPDATE sync_sources SET lease = NULL, lease_until = NULL WHERE id = %s AND lease = %s", [source_id, lease]
    )


async def finish(db: Database, source: Source, lease: UUID, report: Report) -> None:
    """Requests that came during this sync get another, since it may have passed what they are about."""
    async with db.transaction() as tx:
        if await tx.value(
            "UPDATE sync_sources SET served = %s, synced_at = now(), report = %s, lease = NULL, lease_until = NULL"
            " WHERE id = %s AND lease = %s RETURNING requested > served",
            [source.requested, Jsonb(report.to_json()), source.id, lease],
        ):
            await jobs.enqueue(tx, SYNC_JOB, priority=1, source_id=source.id)


async def _select(db: Database, condition: str, value: object) -> list[Source]:
    rows = await db.rows(f"{_SELECT} WHERE {condition} ORDER BY lower(s.name)", [value])
    return [Source(report=Report.from_json(row.pop("report")), **row) for row in rows]

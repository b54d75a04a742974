"""How long conversations and traces are kept, and the worker's round that removes what is past its time."""

from typing import Literal

from sparkx.access import rates
from sparkx.storage.database import Database

Kind = Literal["conversations", "traces"]

BATCH = 200

_VISITORS_A_ROUND = 2000
_LIMIT = "now() - make_interval(days => %(days)s)"
# By table. The database takes along whatever belongs to a row, and the worker then sweeps the blobs.
_EXPIRED: dict[Kind, dict[str, str]] = {
    "conversations": {
        "conversations": f"""updated_at < {_LIMIT} AND NOT EXISTS (
            SELECT FROM runs r WHERE r.conversation_id = conversations.id
            AND (r.updated_at >= {_LIMIT} OR r.status IN ('queued', 'running')))""",
        "runs": f"conversation_id IS NULL AND updated_at < {_LIMIT} AND status NOT IN ('queued', 'running')",
    },
    "traces": {"traces": f"created_at < {_LIMIT}"},
}
# A day's grace covers a guest who has yet to ask, and keeps the calls that their daily limit counts.
_IDLE_VISITORS = """
    DELETE FROM users WHERE id IN (
        SELECT id FROM users u WHERE id = ANY(%s::int[]) AND active AND created_at < now() - interval '1 day'
        AND NOT EXISTS (SELECT FROM conversations WHERE user_id = u.id)
        AND NOT EXISTS (SELECT FROM traces WHERE user_id = u.id)
        AND NOT EXISTS (SELECT FROM runs WHERE user_id = u.id)
        AND NOT EXISTS (SELECT FROM memories m JOIN memory_facts ON memory_id = m.id WHERE m.user_id = u.id)
        AND NOT EXISTS (SELECT FROM projects p JOIN workspace_files ON project_id = p.id WHERE p.user_id = u.id)
        AND NOT EXISTS (SELECT FROM model_calls WHERE user_id = u.id AND at > now() - interval '1 day')
        FOR UPDATE SKIP LOCKED
    )
"""


async def periods(db: Database) -> dict[Kind, int]:
    """In days. A kind that is missing is kept for ever."""
    return dict(await db.tuples("SELECT kind, days FROM retention_periods"))


async def set_period(db: Database, kind: Kind, days: int | None) -> None:
    if days is None:
        await db.execute("DELETE FROM retention_periods WHERE kind = %s", [kind])
    else:
        await db.execute(
            "INSERT INTO retention_periods VALUES (%s, %s) ON CONFLICT (kind) DO UPDATE SET days = excluded.days",
            [kind, days],
        )


async def expired(db: Database, kind: Kind, days: int) -> int:
    """How many that period would remove now."""
    return int(await db.value(f"SELECT count(*) FROM {kind} WHERE {_EXPIRED[kind][kind]}", {"days": days}))


class Sweeper:
    """Each batch is a transaction of its own, and several workers share the work."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._last_visitor = 0

    async def sweep(self) -> None:
        await rates.sweep(self._db)
        for kind, tables in _EXPIRED.items():
            for table in tables:
                while await self._remove_batch(kind, table) == BATCH:
                    pass
        await self._remove_idle_visitors()

    async def _remove_batch(self, kind: Kind, table: str) -> int:
        # Read for each batch, so that taking back a period that was too short saves what is left.
        if (days := (await periods(self._db)).get(kind)) is None:
            return 0
        return await self._db.execute(
            f"DELETE FROM {table} WHERE id = ANY(ARRAY("
            f"SELECT id FROM {table} WHERE {_EXPIRED[kind][table]} LIMIT %(batch)s FOR UPDATE SKIP LOCKED))",
            {"days": days, "batch": BATCH},
        )

    async def _remove_idle_visitors(self) -> None:
        """A busy widget has very many, so each round looks at the next few."""
        visitors = await self._db.column(
            "SELECT id FROM users WHERE realm IS NOT NULL AND id > %s ORDER BY id LIMIT %s",
            [self._last_visitor, _VISITORS_A_ROUND],
        )
        self._last_visitor = visitors[-1] if len(visitors) == _VISITORS_A_ROUND else 0
        if visitors:
            await self._db.execute(_IDLE_VISITORS, [visitors])

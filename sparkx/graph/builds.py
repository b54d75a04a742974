"""Switching a base's extraction on and off, and how far it has come."""

from dataclasses import dataclass
from typing import Literal

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.core.text import Text
from sparkx.graph import communities, merging
from sparkx.graph.budget import Amount
from sparkx.graph.communities.reading import any_awaits_summary
from sparkx.graph.reading import readable
from sparkx.knowledge import bases
from sparkx.storage import jobs
from sparkx.storage.database import Database

EXTRACT = "graph.extract"

State = Literal["off", "building", "paused", "ready", "stopped", "capped"]

_CHUNKS = f"""
    SELECT count(*) AS chunks, count(x.chunk_id) AS done, count(*) FILTER (WHERE is_failed) AS failed
    FROM documents d JOIN keyword_entries k ON k.document_id = d.id JOIN chunks c ON c.id = k.chunk_id
    LEFT JOIN graph_extracted x ON x.chunk_id = c.id
    WHERE d.kb_id = %(base)s AND NOT c.is_hint AND {visible("d.kb_id", "d.id")}
"""
_SIZE = f"""
    SELECT (SELECT count(DISTINCT entity_id) FROM graph_mentions m WHERE kb_id = %(base)s AND {readable("m")}),
           (SELECT count(*) FROM graph_facts f WHERE kb_id = %(base)s AND source_id <> target_id AND {readable("f")})
"""
_WAKE = """
    SELECT EXISTS (SELECT FROM graph_builds WHERE kb_id = %(base)s) AND NOT EXISTS (
        SELECT FROM procrastinate_jobs
        WHERE task_name = %(kind)s AND status = 'todo' AND args ->> 'base_id' = %(base)s::text
    )
"""


@dataclass(frozen=True, slots=True)
class Status:
    """As one reader sees it. `done` includes `failed`. The last four rest on every document, and are for owners."""

    state: State
    chunks: int
    done: int
    failed: int
    model: str | None = None
    spent: Amount | None = None
    cap: Amount | None = None
    problem: Text | None = None


async def status(db: Database, scope: Scope, base_id: int) -> Status:
    build = await db.row("SELECT * FROM graph_builds WHERE kb_id = %s", [base_id])
    [(chunks, done, failed)] = await db.tuples(_CHUNKS, {"base": base_id, **scope.params})
    if build is None:
        return Status("off", chunks, done, failed)
    state: State = build["state"]
    lacks_summaries = state == "capped" and await any_awaits_summary(db, scope.narrowed_to({base_id}))
    if state != "stopped" and done == chunks and not lacks_summaries:
        state = "ready"
    elif build["state"] == "on":
        state = "paused" if build["problem"] else "building"
    spent, cap = (Amount(*(build[f"{most}{each}"] for each in ("calls", "tokens", "cost"))) for most in ("", "most_"))
    problem = Text.from_json(build["problem"]) if build["problem"] and state != "ready" else None
    return Status(state, chunks, done, failed, build["model"], spent, cap, problem)


async def size(db: Database, scope: Scope, base_id: int) -> tuple[int, int]:
    """The entities and facts that the scope may see."""
    [(entities, facts)] = await db.tuples(_SIZE, {"base": base_id, **scope.params})
    return entities, facts


async def start(
    db: Database, base_id: int, payer: Principal, model: str | None, cap: Amount | None, *, with_failed: bool = False
) -> None:
    """A `cap` replaces the old one, and counts from now. Without one, the old one and its count go on."""
    async with db.transaction() as tx:
        await bases.lock(tx, base_id)
        await tx.execute(
            """INSERT INTO graph_builds (kb_id, model, user_id, key_id) VALUES (%s, %s, %s, %s)
               ON CONFLICT (kb_id) DO UPDATE SET model = excluded.model, user_id = excluded.user_id,
                   key_id = excluded.key_id, state = 'on', problem = NULL, setbacks = 0, misfits = 0, due_at = now(),
                   is_changed = true""",
            [base_id, model, payer.account.id, payer.key_id],
        )
        if cap:
            await tx.execute(
                "UPDATE graph_builds SET most_calls = %s, most_tokens = %s, most_cost = %s, calls = 0, tokens = 0,"
                " cost = 0 WHERE kb_id = %s",
                [cap.calls, cap.tokens, cap.cost, base_id],
            )
        if with_failed:
            await tx.execute("DELETE FROM graph_extracted WHERE kb_id = %s AND is_failed", [base_id])
            await _forget_replies(tx, base_id, "reply IS NULL")
            await tx.execute("UPDATE graph_communities SET due_at = now() WHERE kb_id = %s AND summary = ''", [base_id])
        await wake(tx, base_id)


async def stop(db: Database, base_id: int) -> bool:
    """Calls under way are finished and kept, since they are paid for. False if the base has no graph."""
    query = "UPDATE graph_builds SET state = 'stopped', problem = NULL WHERE kb_id = %s"
    return bool(await db.execute(query, [base_id]))


async def delete(db: Database, base_id: int) -> None:
    """Everything but the chosen types."""
    async with db.transaction() as tx:
        await bases.lock(tx, base_id)
        for table in ("graph_builds", "graph_entities", "graph_extracted", "graph_ties", "graph_loosened"):
            await tx.execute(f"DELETE FROM {table} WHERE kb_id = %s", [base_id])
        await _forget_replies(tx, base_id, "true")
        await tx.execute("DELETE FROM graph_namesakes USING documents WHERE id = document_id AND kb_id = %s", [base_id])
        await communities.queue_refresh(tx, base_id)


async def _forget_replies(tx: Database, base_id: int, which: str) -> None:
    query = f"DELETE FROM graph_replies USING documents WHERE id = document_id AND kb_id = %s AND {which}"
    await tx.execute(query, [base_id])


async def has_job(db: Database, base_id: int) -> bool:
    return await jobs.exists(db, EXTRACT, communities.REFRESH, base_id=base_id)


async def wake(db: Database, base_id: int) -> None:
    if await db.value(_WAKE, {"base": base_id, "kind": EXTRACT}):
        await jobs.enqueue(db, EXTRACT, base_id=base_id)


async def document_changed(db: Database, base_id: int, document_id: int) -> None:
    """For whoever adds, changes, restricts or deletes a document. The worker's round catches what this misses."""
    await merging.follow(db, base_id, document_id)
    await wake(db, base_id)

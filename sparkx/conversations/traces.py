"""Stored traces of searches and turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.core.tracing import Span, Trace
from sparkx.storage.database import Database

_SELECT = """
    SELECT t.id, t.user_id, u.name AS user_name, t.conversation_id, t.query, t.spans, t.created_at
    FROM traces t JOIN users u ON u.id = t.user_id
"""


@dataclass(frozen=True, slots=True)
class StoredTrace:
    id: UUID
    user_id: int
    user_name: str
    conversation_id: UUID | None
    query: str
    spans: Sequence[Span]
    created_at: datetime

    @property
    def milliseconds(self) -> float:
        return round(max((span.start + span.milliseconds for span in self.spans), default=0), 2)


@dataclass(frozen=True, slots=True)
class TracedAnswer:
    """`cited` are the chunks that still exist of the `source_count` that it cited."""

    text: str
    status: str
    source_count: int
    cited: Sequence[int]


@dataclass(frozen=True, slots=True)
class TracedCall:
    model: str
    input_tokens: int
    output_tokens: int
    cost: float | None
    succeeded: bool


async def save(db: Database, owner: Principal, trace: Trace, query: str, conversation_id: UUID | None = None) -> None:
    """With `conversation_id` it is a turn's, and counts towards the latency that /status shows."""
    spans, took = Jsonb([_stored(span) for span in trace.spans]), trace.elapsed() if conversation_id else None
    await db.execute(
        "INSERT INTO traces (id, user_id, conversation_id, query, spans, milliseconds, first_token_ms)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s)",
        [trace.id, owner.id, conversation_id, query, spans, took, trace.first_token],
    )


def _stored(span: Span) -> dict[str, Any]:
    details = span.details
    if "hits" in details:
        details = details | {"hits": [[chunk_id, round(score, 4)] for chunk_id, score in details["hits"]]}
    return {"name": span.name, "start": span.start, "milliseconds": span.milliseconds, "details": details}


async def file_search(db: Database, trace_id: UUID, agent: str, conversation_id: UUID | None) -> None:
    """Note whose settings a search on its own used, and the conversation in which it was typed."""
    await db.execute(
        "UPDATE traces SET spans = jsonb_set(spans, '{0,details,agent}', %s),"
        " conversation_id = (SELECT id FROM conversations c WHERE c.id = %s AND c.user_id = traces.user_id)"
        " WHERE id = %s",
        [Jsonb(agent), conversation_id, trace_id],
    )


async def get(db: Database, reader: Principal, trace_id: UUID) -> StoredTrace | None:
    """An admin may read anyone's, which the caller must audit."""
    rows = await db.rows(
        f"{_SELECT} WHERE t.id = %s AND (t.user_id = %s OR %s)", [trace_id, reader.id, reader.is_admin]
    )
    return _restored(rows[0]) if rows else None


async def recent(
    db: Database, owner: Principal, count: int, conversation_id: UUID | None = None, *, offset: int = 0
) -> list[StoredTrace]:
    """Newest first. With `conversation_id`, those of that conversation alone."""
    rows = await db.rows(
        f"{_SELECT} WHERE t.user_id = %(user)s AND (%(within)s::uuid IS NULL OR t.conversation_id = %(within)s)"
        " ORDER BY t.created_at DESC LIMIT %(count)s OFFSET %(offset)s",
        {"user": owner.id, "within": conversation_id, "count": count, "offset": offset},
    )
    return [_restored(row) for row in rows]


async def count_of(db: Database, owner: Principal) -> int:
    return int(await db.value("SELECT count(*) FROM traces WHERE user_id = %s", [owner.id]))


async def answer_of(db: Database, trace: StoredTrace) -> TracedAnswer | None:
    """None for a search on its own."""
    return await db.record(
        TracedAnswer,
        "SELECT text, details->>'status' AS status, (details->>'sources')::int AS source_count,"
        " ARRAY(SELECT chunk_id FROM citations WHERE message_id = m.id ORDER BY n) AS cited"
        " FROM messages m WHERE conversation_id = %s AND trace_id = %s AND kind = 'answer'",
        [trace.conversation_id, trace.id],
    )


async def calls_of(db: Database, trace: StoredTrace) -> list[TracedCall]:
    # The user and the time let the index on those two find the calls.
    return await db.records(
        TracedCall,
        "SELECT model, input_tokens, output_tokens, cost, succeeded FROM model_calls"
        " WHERE user_id = (SELECT coalesce(sponsor_id, id) FROM users WHERE id = %s)"
        " AND at > %s - interval '1 day' AND trace_id = %s ORDER BY id",
        [trace.user_id, trace.created_at, trace.id],
    )


def _restored(row: dict[str, Any]) -> StoredTrace:
    return StoredTrace(spans=[Span(**span) for span in row.pop("spans")], **row)

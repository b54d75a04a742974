"""Stored traces of searches and turns."""

from dataclasses import asdict
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.core.tracing import Trace
from sparkx.storage.database import Database


async def save(db: Database, owner: Principal, trace: Trace, query: str, conversation_id: UUID | None = None) -> None:
    await db.execute(
        "INSERT INTO traces (id, user_id, conversation_id, query, spans) VALUES (%s, %s, %s, %s, %s)",
        [trace.id, owner.id, conversation_id, query, Jsonb([asdict(span) for span in trace.spans])],
    )

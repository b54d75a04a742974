"""The record of who changed what."""

from collections.abc import Mapping
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.storage.database import Database


async def record(
    db: Database, actor: Principal, *, door: str, action: str, arguments: Mapping[str, Any], outcome: str
) -> None:
    """`arguments` must hold no secret. `outcome` is "ok" or an error's code."""
    await db.execute(
        "INSERT INTO audit_log (actor, door, action, arguments, outcome) VALUES (%s, %s, %s, %s, %s)",
        [actor.name, door, action, Jsonb(dict(arguments)), outcome],
    )

"""What an owner has opened to everyone who may use an agent, while they use that agent."""

from collections.abc import Collection
from typing import Literal

from sparkx.access.grants import HELD_BY_USER, Resource, viewer
from sparkx.access.principal import Principal
from sparkx.storage.database import Database


async def publish(db: Database, resource: Resource, agent_id: int) -> None:
    await db.execute(
        "INSERT INTO publications VALUES (%s, %s, %s) ON CONFLICT DO NOTHING", [agent_id, resource.kind, resource.id]
    )


async def withdraw(db: Database, resource: Resource, agent: str) -> bool:
    return bool(
        await db.execute(
            "DELETE FROM publications WHERE agent_id = (SELECT id FROM agents WHERE lower(name) = lower(%s))"
            " AND resource_kind = %s AND resource_id = %s",
            [agent, resource.kind, resource.id],
        )
    )


async def agents_of(db: Database, resource: Resource) -> list[str]:
    return await db.column(
        "SELECT name FROM publications JOIN agents ON id = agent_id"
        " WHERE resource_kind = %s AND resource_id = %s ORDER BY name",
        [resource.kind, resource.id],
    )


async def bases_of(db: Database, agent_id: int) -> list[int]:
    return await db.column(
        "SELECT resource_id FROM publications WHERE resource_kind = 'kb' AND agent_id = %s", [agent_id]
    )


async def has_base_beyond(db: Database, base_ids: Collection[int]) -> bool:
    query = "SELECT 1 FROM publications WHERE resource_kind = 'kb' AND resource_id <> ALL(%s::int[]) LIMIT 1"
    return bool(await db.value(query, [list(base_ids)]))


async def reachable(
    db: Database, principal: Principal, kind: Literal["mcp", "skill"], agent_id: int | None = None
) -> set[int] | None:
    """The ids of those that the person holds, or that are published through the agent. None means all of them."""
    if principal.account.is_admin:
        return None
    return set(
        await db.column(
            f"SELECT resource_id FROM grants WHERE resource_kind = %(kind)s AND {HELD_BY_USER} UNION"
            " SELECT resource_id FROM publications WHERE resource_kind = %(kind)s AND agent_id = %(agent)s",
            {"kind": kind, "agent": agent_id, **viewer(principal)},
        )
    )

"""The one way to change an agent's settings, which keeps each state that they have had."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.agents.settings import MODELS, no_agent, own_after
from sparkx.storage.database import Database


@dataclass(frozen=True, slots=True)
class Revision:
    """`settings` are those that the agent itself set, and `before` the same for the revision before."""

    number: int
    at: datetime
    author: str | None
    settings: Mapping[str, Any]
    before: Mapping[str, Any]


def difference(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """The changes that lead from one to the other."""
    return {name: after.get(name) for name in {**before, **after} if before.get(name) != after.get(name)}


async def change(db: Database, name: str, changes: Mapping[str, object], author: str | None = None) -> None:
    """None unsets a setting. What changes nothing makes no revision."""
    async with db.transaction() as tx:
        row = await tx.row("SELECT id, settings FROM agents WHERE name = %s FOR NO KEY UPDATE", [name])
        if row is None:
            raise no_agent(name)
        own = own_after(row["settings"], changes)
        last = await tx.value("SELECT coalesce(max(number), 0) FROM agent_revisions WHERE agent_id = %s", [row["id"]])
        if last and own == row["settings"]:
            return
        await tx.execute("UPDATE agents SET settings = %s WHERE id = %s", [Jsonb(own), row["id"]])
        await tx.execute(
            "INSERT INTO agent_revisions (agent_id, number, author, settings) VALUES (%s, %s, %s, %s)",
            [row["id"], last + 1, author, Jsonb(own)],
        )


async def of_agent(db: Database, agent_id: int) -> list[Revision]:
    """Newest first."""
    return await db.records(
        Revision,
        "SELECT number, at, author, settings, coalesce(lag(settings) OVER (ORDER BY number), '{}') AS before"
        " FROM agent_revisions WHERE agent_id = %s ORDER BY number DESC",
        [agent_id],
    )


async def naming_model(db: Database, model: str) -> dict[str, dict[str, None]]:
    """The agents that name a model themselves, each with the changes that free it."""
    return {
        name: cleared
        for name, own in await db.tuples("SELECT name, settings FROM agents ORDER BY id")
        if (cleared := dict.fromkeys(each for each in MODELS if own.get(each) == model))
    }


async def drop_skill(db: Database, skill: str, author: str) -> None:
    """Agents hold skills by name, so whoever added the next one of that name would be instructing them."""
    for name, skills in await db.tuples("SELECT name, settings -> 'skills' FROM agents WHERE settings ? 'skills'"):
        if (kept := [each for each in skills if each.casefold() != skill.casefold()]) != skills:
            await change(db, name, {"skills": kept}, author)

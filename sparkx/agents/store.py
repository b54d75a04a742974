"""Agents, who may use and change each, and what each may read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sparkx.access.grants import AGENT_LEVEL, Level, Resource, viewer
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope
from sparkx.agents import revisions
from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings, inherited
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.core.names import checked_name, did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.storage.database import Database

_HELD = f"""
    SELECT * FROM (
        SELECT id, name, settings, owner_id, (SELECT settings FROM agents WHERE name = %(default)s) AS parent,
            {AGENT_LEVEL} AS level, draft IS NOT NULL AS is_flow, published IS NOT NULL AS is_published
        FROM agents LEFT JOIN flows USING (id) WHERE %(name)s::text IS NULL OR lower(name) = lower(%(name)s)
    ) held WHERE level > (is_flow AND NOT is_published)::int ORDER BY name <> %(default)s, lower(name)
"""


@dataclass(frozen=True, slots=True)
class Agent:
    """`settings` are those in force: `own` over `parent`. `level` is held by whoever loaded it.

    A flow is asked like an agent. Until it is published, only its editors know of it.
    """

    id: int
    name: str
    settings: AgentSettings
    owner_id: int | None
    level: Level = Level.READER
    own: Mapping[str, Any] = field(default_factory=dict)
    parent: Mapping[str, Any] = field(default_factory=dict)
    is_flow: bool = False
    is_published: bool = False

    @property
    def resource(self) -> Resource:
        return Resource("agent", self.id)


async def usable_agents(db: Database, principal: Principal) -> list[Agent]:
    """The default one first, then by name."""
    return [each for each in await _held(db, principal, None) if not each.is_flow]


async def held_flows(db: Database, principal: Principal) -> list[Agent]:
    return [each for each in await _held(db, principal, None) if each.is_flow]


async def askable(db: Database, principal: Principal) -> list[Agent]:
    """The agents, and then the published flows."""
    held = [each for each in await _held(db, principal, None) if each.is_published or not each.is_flow]
    return sorted(held, key=lambda each: each.is_flow)


async def usable(db: Database, principal: Principal, name: str) -> Agent:
    if found := await _held(db, principal, storable(name)):
        return found[0]
    missing = Text(f"You have no agent named “{name}”.", f"您没有名为“{name}”的智能体。")
    listing = Text("/agent lists those you may use.", "可用 /agent 查看您可使用的智能体。")
    known = [each.name for each in await askable(db, principal)]
    raise NotFound(joined([missing, did_you_mean(name, known, listing)]))


async def editable(db: Database, principal: Principal, name: str, needed: Level = Level.EDITOR) -> Agent:
    agent = await usable(db, principal, name)
    if agent.is_flow:
        raise Forbidden(
            Text(f"“{agent.name}” is a flow. Change it with /flow.", f"“{agent.name}”是流程，请用 /flow 更改。")
        )
    if agent.level < needed:
        who = Text("an admin", "管理员") if agent.name == DEFAULT_AGENT else Text("its owner", "其所有者")
        raise Forbidden(
            Text(
                f"You may not make that change to “{agent.name}”. Ask {who.en}, or make your own with /agent create.",
                f"您无权对“{agent.name}”做此更改。请联系{who.zh}，或用 /agent create 创建自己的智能体。",
            )
        )
    return agent


async def scope_of(db: Database, scope: Scope, settings: AgentSettings) -> Scope:
    """What both the user and the agent may read. A conversation's own files stay, unless the agent reads nothing."""
    if settings.knowledge == "all":
        return scope
    if settings.knowledge == "none":
        return scope.narrowed_to(())
    whole = await db.column(
        "SELECT id FROM knowledge_bases WHERE id = ANY(%s::int[]) AND (name IS NULL OR id = ANY(%s::int[]))",
        [list(scope.levels), list(settings.kbs)],
    )
    if not settings.documents:
        return scope.narrowed_to(whole)
    chosen = await db.tuples(
        "SELECT id, kb_id FROM documents WHERE kb_id = ANY(%s::int[]) OR id = ANY(%s::int[])",
        [whole, list(settings.documents)],
    )
    return scope.narrowed_to({*whole, *(base for _, base in chosen)}).within([document for document, _ in chosen])


async def create(db: Database, owner: Principal, name: str, own: Mapping[str, object]) -> Agent:
    name = checked_name(name)
    async with db.transaction() as tx:
        agent_id = await tx.value(
            "INSERT INTO agents (name, owner_id) VALUES (%s, %s) ON CONFLICT DO NOTHING RETURNING id", [name, owner.id]
        )
        if agent_id is None:
            raise Conflict(
                Text(
                    f"An agent named “{name}” exists. Choose another name.", f"已有名为“{name}”的智能体，请换一个名称。"
                )
            )
        await revisions.change(tx, name, own, owner.name)
        return await usable(tx, owner, name)


def refuse_default(agent: Agent) -> None:
    """For deleting and sharing."""
    if agent.name == DEFAULT_AGENT:
        raise InvalidInput(
            Text(
                f"“{DEFAULT_AGENT}” is always there for everyone. You can change it with /agent set.",
                f"“{DEFAULT_AGENT}”始终存在且所有人可用。可用 /agent set 更改它。",
            )
        )


async def delete(db: Database, agent: Agent) -> None:
    refuse_default(agent)
    await db.execute("DELETE FROM agents WHERE id = %s", [agent.id])


async def _held(db: Database, principal: Principal, name: str | None) -> list[Agent]:
    return [_agent(row) for row in await db.rows(_HELD, {"default": DEFAULT_AGENT, "name": name, **viewer(principal)})]


def _agent(row: Mapping[str, Any]) -> Agent:
    own, parent = row["settings"], {} if row["name"] == DEFAULT_AGENT else row["parent"]
    named = row["id"], row["name"], inherited(own, parent), row["owner_id"], Level(row["level"])
    return Agent(*named, own, parent, row["is_flow"], row["is_published"])

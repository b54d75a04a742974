"""The agents of a configuration file, each with its intents and samples."""

import asyncio
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from psycopg import Rollback

from sparkx.agents import chosen_knowledge, revisions, store
from sparkx.agents.intents import portable as intents
from sparkx.agents.samples import portable as samples
from sparkx.agents.settings import MODELS, AgentSettings, own_after
from sparkx.agents.store import Agent
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text
from sparkx.operations.config_file import at, listed, mapping, word
from sparkx.operations.config_section import Applied, Section, Work

_PARTS: dict[str, ModuleType] = {"intents": intents, "samples": samples}


async def _exported(work: Work) -> list[dict[str, Any]]:
    return [
        {"name": agent.name, "settings": await _portable(work, agent.own)}
        | {key: await part.exported(work.db, work.scope, agent.id) for key, part in _PARTS.items()}
        for agent in await store.usable_agents(work.db, work.scope.principal)
    ]


async def _portable(work: Work, own: Mapping[str, Any]) -> dict[str, Any]:
    named = await chosen_knowledge.named(work.db, work.scope, own)
    return {key: named[key] for key in AgentSettings.model_fields if named.get(key) not in (None, [])}


async def _apply(work: Work, name: str, entry: Mapping[str, Any]) -> Applied:
    """A part that the entry leaves out stays as it is."""
    principal = work.scope.principal
    with at("settings"):
        own = await _own(work, entry.get("settings", {}))
    try:
        agent, is_new = await store.usable(work.db, principal, name), False
    except NotFound:
        agent, is_new = await store.create(work.db, principal, name, own), True
    changed = []
    if "settings" in entry:
        changed = list(revisions.difference(await _portable(work, agent.own), await _portable(work, own)))
    if changed:
        await revisions.change(work.db, agent.name, revisions.difference(agent.own, own), principal.name)
    for key, part in _PARTS.items():
        with at(key):
            changed += [key] * (key in entry and await _replaced(work, agent, part, entry[key]))
    return Applied(is_new, changed)


async def _own(work: Work, data: object) -> dict[str, Any]:
    given = mapping(data, AgentSettings.model_fields)
    for key in given.keys() & chosen_knowledge.LISTS:
        with at(key):
            names = [word(each, key) for each in listed(given[key])]
            given[key] = await chosen_knowledge.ids_of(work.db, work.scope, key, names)
        # An empty list is a choice of nothing, and must not fall back to everything.
        given.setdefault("knowledge", "chosen")
    own = own_after({}, given)
    chat_models = {record.name for record in await work.models.all() if record.kind == "chat"}
    if unknown := next((own[key] for key in MODELS if key in own and own[key] not in chat_models), None):
        raise InvalidInput(
            Text(
                f"There is no chat model named “{unknown}”. Add it under models, or leave it out.",
                f"没有名为“{unknown}”的对话模型。请在 models 中添加，或去掉此项。",
            )
        )
    return own


async def _replaced(work: Work, agent: Agent, part: ModuleType, data: object) -> bool:
    """If the outcome reads the same it is undone, so that rows keep their ids and vectors."""
    checked = await asyncio.to_thread(part.checked, data)
    before = await part.exported(work.db, work.scope, agent.id)
    async with work.db.transaction() as tx:
        await part.replace_all(tx, work.services.models, work.scope, agent.id, checked)
        differs: bool = await part.exported(tx, work.scope, agent.id) != before
        if not differs:
            raise Rollback
    return differs


AGENTS = Section(Text("Agent", "智能体"), ("settings", *_PARTS), _exported, _apply)

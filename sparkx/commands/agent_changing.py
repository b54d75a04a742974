"""/agent set, history and rollback."""

import re
from collections.abc import AsyncGenerator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from sparkx.access.scope import Scope
from sparkx.agents import chosen_knowledge, revisions, store
from sparkx.agents.chosen_knowledge import LISTS
from sparkx.agents.revisions import Revision
from sparkx.agents.settings import ABILITIES, KNOWLEDGE, MODELS, handed_down, own_after
from sparkx.agents.store import Agent
from sparkx.commands import agent_abilities, agent_preview, agent_settings
from sparkx.commands.agent import EditableAgent, commands, saved, show
from sparkx.commands.agent_labels import SETTINGS
from sparkx.commands.agent_settings import shown, spelled
from sparkx.commands.call import Call
from sparkx.commands.common import Page, PageNumber, clears, moment, one_line
from sparkx.commands.events import Button, CommandEvent, Confirm, Field, Form, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, joined

Measure = Annotated[bool, Ask(agent_preview.MEASURE, in_form=False)]

_UNSET = Text("unset", "未设置")


@commands.verb(
    "set", Text("Change an agent's settings", "更改智能体的设置"), role="member", options=agent_settings.options()
)
async def set_agent(
    call: Call, name: EditableAgent, *, measure: Measure = False, yes: Yes = False, **typed: str
) -> AsyncGenerator[CommandEvent, None]:
    agent = await store.editable(call.db, call.principal, name)
    if not typed:
        yield await (_form(call, agent) if call.door == "chat" else show(call, agent.name))
        return
    changes = await _changes(call, agent, typed)
    # The line carries the long texts too, which `call.line` leaves out.
    line = command_line("agent set", agent.name, **{each: typed[each] for each in typed if each in changes}, yes=True)
    async for event in _saving(call, agent, changes, None if yes else line, measure):
        yield event


@commands.verb("versions", Text("List an agent's versions", "列出智能体的版本"), role="member", changes=False)
async def versions(call: Call, name: EditableAgent, *, page: PageNumber | None = None) -> Result:
    agent, scope = await store.editable(call.db, call.principal, name), await call.scope()
    kept = await revisions.of_agent(call.db, agent.id)
    paged = Page.of(call, page, len(kept), command_line("agent versions", agent.name))
    rows, data = [], []
    for each in kept[paged.rows]:
        changes = await _described(call, scope, each)
        when = moment(each.at)
        back = Button(Text("Roll back to this", "回滚到此"), command_line("agent rollback", agent.name, to=each.number))
        rows.append(Row([str(each.number), when, each.author or "—", _summary(changes)], [back] * (each != kept[0])))
        data.append({"version": each.number, "at": each.at.isoformat(), "author": each.author, "changes": changes})
    return Result(
        "",
        {"name": agent.name, "versions": data},
        Text(f"Versions of “{agent.name}”", f"“{agent.name}”的版本"),
        tables=[Table(["#", Text("Time", "时间"), Text("By", "修改人"), Text("Changes", "改动")], rows)],
        buttons=paged.buttons,
    )


@commands.verb("rollback", Text("Go back to an earlier version", "回滚到先前的版本"), role="member")
async def rollback(
    call: Call,
    name: EditableAgent,
    *,
    to: Annotated[int | None, Ask(Text("Version", "版本"), Text("Empty for the one before", "留空为上一个"))] = None,
    measure: Measure = False,
    yes: Yes = False,
) -> AsyncGenerator[CommandEvent, None]:
    agent = await store.editable(call.db, call.principal, name)
    kept = await revisions.of_agent(call.db, agent.id)
    wanted = next((each for each in kept if each.number == (to or kept[0].number - 1)), None)
    if wanted is None:
        raise NotFound(
            Text("There is no such version. /agent versions lists them.", "没有这个版本。可用 /agent versions 查看。")
        )
    chat_models = await _chat_models(call)
    restored = {each: value for each, value in wanted.settings.items() if each not in MODELS or value in chat_models}
    line = command_line("agent rollback", agent.name, to=wanted.number, yes=True)
    async for event in _saving(call, agent, revisions.difference(agent.own, restored), None if yes else line, measure):
        yield event


async def _saving(
    call: Call, agent: Agent, changes: Mapping[str, Any], confirming: str | None, may_pay: bool
) -> AsyncGenerator[CommandEvent, None]:
    """`confirming` is the line that saves without asking, or None if this is it."""
    if confirming and (preview := await agent_preview.Preview.of(call, agent, changes)):
        yield agent_preview.MEASURING
        if question := await preview.question(may_pay):
            yield Confirm(question, confirming)
            return
    await revisions.change(call.db, agent.name, changes, call.principal.name)
    said = (
        Text(f"Saved “{agent.name}”.", f"已保存“{agent.name}”。") if changes else Text("Nothing changed.", "没有改动。")
    )
    advice, buttons = await agent_abilities.advice(call, agent, changes)
    result = await saved(call, agent.name, joined([said, *advice]))
    yield replace(result, buttons=[*buttons, *result.buttons])


async def _form(call: Call, agent: Agent) -> Form:
    scope = await call.scope()
    own = await chosen_knowledge.named(call.db, scope, agent.own)
    fallback = await chosen_knowledge.named(call.db, scope, handed_down({}, agent.parent))
    fields = agent_settings.fields(own, fallback, await _chat_models(call))
    if await agent_preview.set_of(call, scope, agent):
        fields.append(Field("measure", agent_preview.MEASURE, "flag"))
    return Form(
        Text(f"Settings of “{agent.name}”", f"“{agent.name}”的设置"),
        call.line,
        fields,
        Text("An empty field keeps the default.", "留空则使用默认值。"),
        Text("Save", "保存"),
    )


async def _changes(call: Call, agent: Agent, typed: Mapping[str, str]) -> dict[str, Any]:
    """Only what differs, since a form sends every field."""
    scope = await call.scope()
    present = await chosen_knowledge.named(call.db, scope, agent.own)
    edited = {each: text for each, text in typed.items() if text != spelled(present.get(each))}
    plain = {each: text for each, text in edited.items() if each not in (*LISTS, *ABILITIES)}
    changes = agent_settings.changes_from(plain, await _chat_models(call))
    if changes.get("knowledge", "") is None:
        changes |= dict.fromkeys(KNOWLEDGE)
    for each in edited.keys() & LISTS:
        chosen = [] if clears(edited[each]) else await _ids(call, scope, each, edited[each])
        changes[each] = sorted(chosen + await chosen_knowledge.unseen(call.db, scope, each, agent.own.get(each, ())))
        if chosen and not changes.get("knowledge"):
            changes["knowledge"] = "chosen"
    for each in edited.keys() & ABILITIES:
        names = [] if clears(edited[each]) else _parts(edited[each], r"[\n,，、]")
        changes[each] = await agent_abilities.checked(call, each, names, agent.own.get(each, ()))
    return revisions.difference(agent.own, own_after(agent.own, changes))


async def _ids(call: Call, scope: Scope, setting: str, text: str) -> list[int]:
    """Names are one to a line, or between commas unless the commas are part of a name."""
    try:
        return await chosen_knowledge.ids_of(call.db, scope, setting, _parts(text, r"\n"))
    except NotFound:
        return await chosen_knowledge.ids_of(call.db, scope, setting, _parts(text, r"[\n,，、]"))


def _parts(text: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, text) if part.strip()]


async def _chat_models(call: Call) -> list[str]:
    return [record.name for record in await call.services.models.store.all() if record.kind == "chat"]


async def _described(call: Call, scope: Scope, revision: Revision) -> dict[str, list[Any]]:
    """Each setting that changed, with its value before and after."""
    before = await chosen_knowledge.named(call.db, scope, revision.before)
    after = await chosen_knowledge.named(call.db, scope, revision.settings)
    changed = revisions.difference(revision.before, revision.settings)
    return {each: [before.get(each), after.get(each)] for each in SETTINGS if each in changed}


def _summary(changes: Mapping[str, list[Any]]) -> Words:
    parts = [
        joined([SETTINGS[each].label, joined((_brief(each, value) for value in values), " → ", " → ")], ": ", "：")
        for each, values in changes.items()
    ]
    return joined(parts, "; ", "；") if parts else Text("Created", "创建")


def _brief(setting: str, value: Any) -> Words:
    words = _UNSET if value is None else shown(setting, value)
    return one_line(words) if isinstance(words, str) else words

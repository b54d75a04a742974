"""/intent: an agent's tree of intents. The module intent_files adds import, export and test."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from sparkx.agents import store as agents
from sparkx.agents.intents import fitting, reach, store
from sparkx.agents.intents.tree import Intent, checked_path
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import Agent
from sparkx.commands import intent_cards, intent_fields
from sparkx.commands.agent import AgentName, EditableAgent
from sparkx.commands.call import Call
from sparkx.commands.common import PageNumber
from sparkx.commands.events import Confirm, Form, Progress, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, counted, joined

commands = Noun("intent", Text("Where each kind of question goes", "各类问题的去向"), "git-fork")

INTENT = Text("Intent", "意图")
LEARNING = Progress(Text("Learning from the examples", "正在学习示例"))
_NAME_HINT = Text("A slash makes a group, as in HR/Leave", "用斜杠分组，如“人事/请假”")

IntentName = Annotated[str, Ask(INTENT, _NAME_HINT)]
Examples = Annotated[Sequence[str], Ask(Text("Another example", "新增示例"), in_form=False)]


@commands.verb("list", Text("Draw an agent's intents", "查看智能体的意图树"), role="member", changes=False)
async def list_intents(call: Call, agent: AgentName | None = None, *, page: PageNumber | None = None) -> Result:
    chosen = await agents.usable(call.db, call.principal, agent or call.agent or DEFAULT_AGENT)
    return intent_cards.tree(call, chosen, await listed(call, chosen), page)


@commands.verb("show", Text("Show an intent", "查看意图"), role="member", changes=False)
async def show(call: Call, agent: AgentName, name: IntentName) -> Result:
    chosen = await agents.usable(call.db, call.principal, agent)
    return intent_cards.details(chosen, _find(await listed(call, chosen), name))


async def _new_form(call: Call, given: Mapping[str, Any]) -> Form:
    asked = await commands.verbs["add"].form(call, given)
    lacking = [field for field in asked.fields if field.name in ("agent", "name")]
    line = command_line("intent add", **{key: given[key] for key in given.keys() & {"example"}})
    typed = {key: given[key] for key in given.keys() & intent_fields.LABELS.keys()}
    return Form(asked.title, line, [*lacking, *intent_fields.fields(typed)], intent_fields.ONE_PLACE)


@commands.verb(
    "add", Text("Add an intent", "添加意图"), role="member", options=intent_fields.options(), guide=_new_form
)
async def add(
    call: Call, agent: EditableAgent, name: IntentName, *, example: Examples = (), **typed: str
) -> Result | Form:
    chosen = await agents.editable(call.db, call.principal, agent)
    if not (typed or example) and call.door == "chat":
        return await _new_form(call, {"agent": chosen.name, "name": name})
    intent = _with(Intent.checked({"name": name}), typed, example)
    await reach.require(call.db, await call.scope(), [intent])
    async with call.db.transaction() as tx:
        if any(each.key == intent.key for each in await store.locked(tx, chosen.id)):
            raise Conflict(
                Text(
                    f"An intent named “{intent.name}” exists. Change it with /intent set.",
                    f"已有名为“{intent.name}”的意图，可用 /intent set 修改。",
                )
            )
        await store.save(tx, chosen.id, [intent])
    return intent_cards.details(chosen, intent, Text(f"Added “{intent.name}”.", f"已添加“{intent.name}”。"))


@commands.verb("set", Text("Change an intent", "修改意图"), role="member", options=intent_fields.options())
async def set_intent(
    call: Call, agent: EditableAgent, name: IntentName, *, example: Examples = (), **typed: str
) -> Result | Form:
    chosen, scope = await agents.editable(call.db, call.principal, agent), await call.scope()
    if not (typed or example):
        intent = _find(await listed(call, chosen), name)
        if call.door != "chat":
            return intent_cards.details(chosen, intent)
        fields = intent_fields.fields(intent_fields.as_typed(intent))
        return Form(intent.title, call.line, fields, intent_fields.ONE_PLACE, Text("Save", "保存"))
    async with call.db.transaction() as tx:
        stored = await store.locked(tx, chosen.id)
        key = _find(await reach.listed_for(tx, scope, stored), name).key
        intent = _with(next(each for each in stored if each.key == key), typed, example)
        if typed.keys() & {"kb", "document"}:
            await reach.require(tx, scope, [intent])
        await store.save(tx, chosen.id, [intent])
    saved = Text(f"Saved “{intent.name}”.", f"已保存“{intent.name}”。")
    return intent_cards.details(chosen, _find(await listed(call, chosen), name), saved)


@commands.verb("delete", Text("Delete an intent or a group", "删除意图或分组"), role="member")
async def delete(call: Call, agent: EditableAgent, name: IntentName, *, yes: Yes = False) -> Result | Confirm:
    chosen = await agents.editable(call.db, call.principal, agent)
    intents, group = await listed(call, chosen), checked_path(name).casefold() + "/"
    doomed = [each for each in intents if f"{each.key}/".startswith(group)] or [_find(intents, name)]
    examples = sum(len(each.examples) for each in doomed)
    what = Text(
        f"“{name}” ({counted(len(doomed), 'intent')}, {counted(examples, 'example')})",
        f"“{name}”（{len(doomed)} 个意图，{examples} 条示例）",
    )
    if not yes:
        return call.confirm(Text(f"Delete {what.en}?", f"要删除{what.zh}吗？"))
    await store.delete(call.db, chosen.id, [each.key for each in doomed])
    deleted = {"agent": chosen.name, "deleted": [each.name for each in doomed]}
    return Result(Text(f"Deleted {what.en}.", f"已删除{what.zh}。"), deleted, tone="success")


async def listed(call: Call, agent: Agent) -> list[Intent]:
    return await reach.listed_for(call.db, await call.scope(), await store.of_agent(call.db, agent.id))


async def fitted_for(call: Call, agent: Agent) -> fitting.Fitted:
    if fitted := await fitting.current(call.db, call.services.models, agent.id):
        return fitted
    raise NotFound(
        Text(
            f"“{agent.name}” has no intents. Add some with /intent add or /intent import.",
            f"“{agent.name}”还没有意图。请用 /intent add 或 /intent import 添加。",
        )
    )


def _with(intent: Intent, typed: Mapping[str, str], examples: Sequence[str]) -> Intent:
    changed = intent.changed(intent_fields.changes_from(typed))
    return changed.changed({"examples": [*changed.examples, *examples]})


def _find(intents: Sequence[Intent], name: str) -> Intent:
    key = checked_path(name).casefold()
    if found := next((each for each in intents if each.key == key), None):
        return found
    missing = Text(f"There is no intent named “{name}”.", f"没有名为“{name}”的意图。")
    listing = Text("/intent list AGENT draws them.", "可用 /intent list 智能体名称 查看。")
    raise NotFound(joined([missing, did_you_mean(name, (each.name for each in intents), listing)]))

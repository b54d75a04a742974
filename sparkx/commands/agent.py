"""/agent: the agents and their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from sparkx.access import widgets
from sparkx.access.grants import Level
from sparkx.access.scope import load_scope
from sparkx.agents import chosen_knowledge, store
from sparkx.agents.settings import DEFAULT_AGENT, MODELS, handed_down
from sparkx.agents.store import Agent
from sparkx.commands import agent_settings
from sparkx.commands.agent_labels import SETTINGS
from sparkx.commands.agent_settings import shown
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, NAME, ROLE, BaseNames, NewName, Page, PageNumber, one_line
from sparkx.commands.events import Button, Confirm, Result, Row, Table, Words
from sparkx.commands.holders import holder_tables
from sparkx.commands.line import command_line
from sparkx.commands.model_forms import local_preset
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.publishing import published_bases
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, joined

commands = Noun("agent", Text("Agents and their settings", "智能体及其设置"), "bot")

ADD_RERANKER = Button(Text("Add the local rerank model", "添加本地重排模型"), local_preset("rerank"))

_NO_RERANKER = Text("Off, until a rerank model is added", "关闭（尚未添加重排模型）")
_INHERITED = Text(f"(from “{DEFAULT_AGENT}”)", f"（继承自“{DEFAULT_AGENT}”）")
_BUILT_IN = Text("(built in)", "（内置默认）")
_READS_NOTHING = Text(
    "No base or document that you can read is chosen, so it finds nothing for you.",
    "没有指定任何您可读的知识库或文档，因此它为您找不到内容。",
)


async def _agent_names(call: Call) -> list[str]:
    return [agent.name for agent in await store.usable_agents(call.db, call.principal)]


async def _editable_names(call: Call) -> list[str]:
    return [agent.name for agent in await store.usable_agents(call.db, call.principal) if agent.level >= Level.EDITOR]


async def _askable_names(call: Call) -> list[str]:
    return [each.name for each in await store.askable(call.db, call.principal)]


AgentOrFlow = Annotated[str, Ask(Text("Agent or flow", "智能体或流程"), choices=_askable_names)]
AgentName = Annotated[str, Ask(Text("Agent", "智能体"), choices=_agent_names)]
EditableAgent = Annotated[str, Ask(Text("Agent", "智能体"), choices=_editable_names)]


@commands.verb("list", Text("List the agents", "列出智能体"), role="member", changes=False)
async def list_agents(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await store.usable_agents(call.db, call.principal)
    paged = Page.of(call, page, len(every), "agent list")
    agents = every[paged.rows]
    rows = [
        Row(
            [
                f"{agent.settings.avatar} {agent.name}".strip(),
                one_line(agent.settings.description or agent.settings.title),
                agent.level.label,
            ],
            [Button(Text("Show", "查看"), command_line("agent show", agent.name)), *_buttons(call, agent)[:1]],
        )
        for agent in agents
    ]
    return Result(
        "",
        {"agents": [{"name": agent.name} | agent.settings.model_dump(include=set(MODELS)) for agent in agents]},
        title=Text("Agents", "智能体"),
        tables=[Table([NAME, SETTINGS["description"].label, ROLE], rows)],
        buttons=[*paged.buttons, Button(Text("New agent", "新建智能体"), "agent create", "primary")],
    )


@commands.verb("create", Text("Create an agent of your own", "创建自己的智能体"), role="member")
async def create(
    call: Call,
    name: NewName,
    *,
    kb: BaseNames = (),
    document: Annotated[Sequence[str], Ask(SETTINGS["documents"].label, in_form=False)] = (),
) -> Result:
    scope, given = await call.scope(), {"kbs": kb, "documents": document}
    own = {each: await chosen_knowledge.ids_of(call.db, scope, each, names) for each, names in given.items()}
    agent = await store.create(call.db, call.principal, name, own)
    return Result(
        Text(
            f"Created “{agent.name}”. Only you and admins can use it.", f"已创建“{agent.name}”，仅您和管理员可以使用。"
        ),
        {"name": agent.name, "settings": await chosen_knowledge.named(call.db, scope, agent.settings.model_dump())},
        tone="success",
        buttons=_buttons(call, agent),
    )


@commands.verb("show", Text("Show an agent's settings", "查看智能体的设置"), role="member", changes=False)
async def show(call: Call, name: AgentName) -> Result:
    agent = await store.usable(call.db, call.principal, name)
    can_rerank = await call.services.models.rerankers.get() is not None
    scope = await load_scope(call.db, call.principal, call.conversation_id, agent=agent.name)
    values = await chosen_knowledge.named(call.db, scope, agent.settings.model_dump())
    published, published_tables = await published_bases(call, agent)
    inherits = handed_down(agent.own, agent.parent)
    rows = {each: agent_settings.row(each, _with_source(agent, each, values, inherits), call.door) for each in SETTINGS}
    if not can_rerank:
        rows["rerank"] = agent_settings.row("rerank", _NO_RERANKER, call.door)
    # A setting that somebody changed explains the agent's behaviour, so it is not folded away.
    untouched = SETTINGS.keys() - agent.own.keys() - inherits.keys()
    folded = [each for each in SETTINGS if each in untouched and (SETTINGS[each].advanced or values[each] in ("", []))]
    is_blind = values["knowledge"] == "chosen" and not (values["kbs"] or values["documents"])
    return Result(
        _READS_NOTHING if is_blind else "",
        {
            "name": agent.name,
            "settings": values,
            "own": list(agent.own),
            "inherited": list(inherits),
            "published": published,
            "reranks": can_rerank and agent.settings.rerank != "off",
        },
        agent.name,
        tables=[
            Table([], [row for setting, row in rows.items() if setting not in folded]),
            Table([], [rows[setting] for setting in folded], Text("More settings", "更多设置"), folded=True),
            *published_tables,
            *await sharing_tables(call, agent),
        ],
        buttons=[*_buttons(call, agent), *[ADD_RERANKER] * (call.principal.is_admin and not can_rerank)],
    )


@commands.verb("delete", Text("Delete an agent", "删除智能体"), role="member")
async def delete(call: Call, name: EditableAgent, *, yes: Yes = False) -> Result | Confirm:
    agent = await store.editable(call.db, call.principal, name, Level.OWNER)
    store.refuse_default(agent)
    if not yes:
        question = Text(
            f"Delete “{agent.name}” with its intents, samples, memories and history?",
            f"要删除“{agent.name}”及其意图、样例、记忆和历史版本吗？",
        )
        names = ", ".join(each.name for each in await widgets.every_widget(call.db) if each.agent_id == agent.id)
        also = Text(
            f"Its widgets ({names}) go too, with their visitors' conversations.",
            f"它的挂件（{names}）及访客的对话也会一并删除。",
        )
        return call.confirm(joined([question, also]) if names else question)
    await store.delete(call.db, agent)
    return Result(Text(f"Deleted “{agent.name}”.", f"已删除“{agent.name}”。"), {"name": agent.name}, tone="success")


async def saved(call: Call, name: str, said: Text) -> Result:
    card = await show(call, name)
    return replace(card, title="", text=joined([said, card.text]) if card.text else said, tone="success")


async def sharing_tables(call: Call, agent: Agent) -> list[Table]:
    """For its owners alone."""
    return await holder_tables(call, agent.resource, agent.name, agent.level, "flow" * agent.is_flow)


def _with_source(agent: Agent, setting: str, values: Mapping[str, Any], inherits: Mapping[str, Any]) -> Words:
    value = shown(setting, values[setting])
    if setting in inherits:
        return joined([value, _INHERITED])
    is_plain = setting in agent.own or agent.name == DEFAULT_AGENT or values[setting] in ("", [], ())
    return value if is_plain else joined([value, _BUILT_IN])


def _buttons(call: Call, agent: Agent) -> list[Button]:
    owns = agent.level == Level.OWNER and agent.name != DEFAULT_AGENT
    offered = [
        (Text("Change settings", "更改设置"), "set", agent.level >= Level.EDITOR),
        (Text("Versions", "版本"), "versions", agent.level >= Level.EDITOR),
        (Text("Share", "共享"), "share", owns and call.principal.has_role("editor")),
        (DELETE, "delete", owns),
    ]
    buttons = [Button(label, command_line(f"agent {verb}", agent.name)) for label, verb, may in offered if may]
    if agent.level >= Level.EDITOR:
        buttons.insert(1, Button(Text("Samples (FAQ)", "样例（常见问题）"), command_line("sample list", agent.name)))
    return buttons

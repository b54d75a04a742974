"""/agent: the agents and their settings."""

from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.agents import store
from sparkx.agents.settings import AgentSettings, change_agent, every_agent, load_agent
from sparkx.commands import agent_settings
from sparkx.commands.agent_settings import SETTINGS, shown
from sparkx.commands.call import Call
from sparkx.commands.common import NAME
from sparkx.commands.events import Button, Form, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.model_forms import local_preset
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.text import Text

commands = Noun("agent", Text("Agents and their settings", "智能体及其设置"), "bot")

ADD_RERANKER = Button(Text("Add the local rerank model", "添加本地重排模型"), local_preset("rerank"))

_MODELS = [name for name, setting in SETTINGS.items() if setting.is_chat_model]
_NO_RERANKER = Text("Off, until a rerank model is added", "关闭（尚未添加重排模型）")


async def _agent_names(call: Call) -> list[str]:
    return [agent.name for agent in await store.usable_agents(call.db, call.principal)]


async def _editable_names(call: Call) -> list[str]:
    return [agent.name for agent in await store.usable_agents(call.db, call.principal) if agent.level >= Level.EDITOR]


AgentName = Annotated[str, Ask(Text("Agent", "智能体"), choices=_agent_names)]
EditableAgent = Annotated[str, Ask(Text("Agent", "智能体"), choices=_editable_names)]


@commands.verb("list", Text("List the agents", "列出智能体"), role="member", changes=False)
async def list_agents(call: Call) -> Result:
    agents = await every_agent(call.db)
    rows = [
        Row(
            [name, *(shown(setting, getattr(agent, setting)) for setting in _MODELS)],
            [Button(Text("Show", "查看"), command_line("agent show", name)), *_buttons(call, name)],
        )
        for name, agent in agents.items()
    ]
    return Result(
        "",
        {"agents": [{"name": name} | agent.model_dump(include=set(_MODELS)) for name, agent in agents.items()]},
        title=Text("Agents", "智能体"),
        tables=[Table([NAME, *(SETTINGS[setting].label for setting in _MODELS)], rows)],
    )


@commands.verb("show", Text("Show an agent's settings", "查看智能体的设置"), role="member", changes=False)
async def show(call: Call, name: AgentName) -> Result:
    agent = await load_agent(call.db, name)
    can_rerank = await call.services.models.rerankers.get() is not None
    values = _values(agent, can_rerank)
    # An advanced setting that was changed explains the agent's behaviour, so it is not folded away.
    folded = [each for each in values if SETTINGS[each].advanced and agent_settings.is_default(agent, each)]
    rows = {setting: agent_settings.row(setting, value) for setting, value in values.items()}
    return Result(
        "",
        {"name": name, "settings": agent.model_dump(), "reranks": can_rerank and agent.rerank != "off"},
        name,
        tables=[
            Table([], [row for setting, row in rows.items() if setting not in folded]),
            Table([], [rows[setting] for setting in folded], Text("More settings", "更多设置"), folded=True),
        ],
        buttons=[*_buttons(call, name), *[ADD_RERANKER] * (call.principal.is_admin and not can_rerank)],
    )


@commands.verb(
    "set", Text("Change an agent's settings", "更改智能体的设置"), role="admin", options=agent_settings.options()
)
async def set_agent(call: Call, name: AgentName, **typed: str) -> Result | Form:
    agent = await load_agent(call.db, name)
    chat_models = [record.name for record in await call.services.models.store.all() if record.kind == "chat"]
    if not typed and call.door == "chat":
        return Form(
            Text(f"Settings of “{name}”", f"“{name}”的设置"),
            call.line,
            agent_settings.fields(agent, chat_models),
            Text("An empty field keeps the default.", "留空则使用默认值。"),
            Text("Save", "保存"),
        )
    if not typed:
        return await show(call, name)
    await change_agent(call.db, name, agent_settings.changes_from(typed, chat_models))
    return replace(await show(call, name), title="", text=Text(f"Saved “{name}”.", f"已保存“{name}”。"), tone="success")


def _values(agent: AgentSettings, can_rerank: bool) -> dict[str, Words]:
    values = {setting: shown(setting, getattr(agent, setting)) for setting in SETTINGS}
    return values if can_rerank else values | {"rerank": _NO_RERANKER}


def _buttons(call: Call, name: str) -> list[Button]:
    return [Button(Text("Change settings", "更改设置"), command_line("agent set", name))] * call.principal.is_admin

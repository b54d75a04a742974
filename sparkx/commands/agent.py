"""/agent: the agents, and the models that each one uses."""

from typing import Annotated

from sparkx.agents.settings import AgentSettings, change_agent, every_agent, load_agent
from sparkx.commands.call import Call
from sparkx.commands.common import NAME, clears
from sparkx.commands.events import Button, Choice, Field, Form, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined

commands = Noun("agent", Text("Agents and their models", "智能体及其模型"), "bot")

_ASKS = {
    "model": Ask(Text("Main model", "主模型"), Text("Writes the answers", "用于生成回答"), in_form=False, clears=True),
    "small_model": Ask(
        Text("Small model", "小模型"),
        Text("For short jobs, such as rewriting a question", "用于改写问题等简短任务"),
        in_form=False,
        clears=True,
    ),
}
_UNSET = {"model": Text("First by priority", "按优先级选择"), "small_model": Text("The main model", "同主模型")}


async def _agent_names(call: Call) -> list[str]:
    return list(await every_agent(call.db))


AgentName = Annotated[str, Ask(Text("Agent", "智能体"), choices=_agent_names)]


@commands.verb("list", Text("List the agents", "列出智能体"), role="member", changes=False)
async def list_agents(call: Call) -> Result:
    agents = await every_agent(call.db)
    rows = [Row([name, *_models(agent).values()], _buttons(call, name)) for name, agent in agents.items()]
    return Result(
        "",
        {"agents": [{"name": name} | agent.model_dump(include=set(_ASKS)) for name, agent in agents.items()]},
        title=Text("Agents", "智能体"),
        tables=[Table([NAME, *(ask.label for ask in _ASKS.values())], rows)],
    )


@commands.verb("show", Text("Show an agent", "查看智能体"), role="member", changes=False)
async def show(call: Call, name: AgentName) -> Result:
    agent = await load_agent(call.db, name)
    rows = [Row([_ASKS[setting].label, shown]) for setting, shown in _models(agent).items()]
    return Result(
        "", {"name": name, "settings": agent.model_dump()}, name, tables=[Table([], rows)], buttons=_buttons(call, name)
    )


@commands.verb("set", Text("Choose an agent's models", "设置智能体的模型"), role="admin")
async def set_agent(
    call: Call,
    name: AgentName,
    *,
    model: Annotated[str | None, _ASKS["model"]] = None,
    small_model: Annotated[str | None, _ASKS["small_model"]] = None,
) -> Result | Form:
    agent = await load_agent(call.db, name)
    known = [record.name for record in await call.services.models.store.all() if record.kind == "chat"]
    typed = {"model": model, "small_model": small_model}
    changes = {setting: _chat_model(text, known) for setting, text in typed.items() if text is not None}
    if not changes and call.door == "chat":
        fields = [_field(setting, getattr(agent, setting), known) for setting in _ASKS]
        return Form(Text(f"Models of “{name}”", f"“{name}”的模型"), call.line, fields)
    await change_agent(call.db, name, changes)
    shown = await show(call, name)
    return Result(Text(f"Saved “{name}”.", f"已保存“{name}”。"), shown.data, tone="success", tables=shown.tables)


def _chat_model(text: str, known: list[str]) -> str | None:
    if text in known:
        return text
    if clears(text):
        return None
    unknown = Text(f"There is no chat model named “{text}”.", f"没有名为“{text}”的对话模型。")
    see = Text("/model lists the models, and none clears the setting.", "可用 /model 查看模型，或用 none 清除此设置。")
    raise InvalidInput(joined([unknown, did_you_mean(text, known, see)]))


def _models(agent: AgentSettings) -> dict[str, Words]:
    return {setting: getattr(agent, setting) or unset for setting, unset in _UNSET.items()}


def _field(setting: str, value: str | None, known: list[str]) -> Field:
    choices = [Choice("", _UNSET[setting]), *(Choice(name, name) for name in known)]
    return Field(setting, _ASKS[setting].label, "choice", value=value or "", choices=choices, hint=_ASKS[setting].hint)


def _buttons(call: Call, name: str) -> list[Button]:
    return [Button(Text("Choose models", "选择模型"), command_line("agent set", name))] * call.principal.is_admin

"""/help, drawn from the registry's own definitions."""

from collections.abc import Sequence
from typing import Annotated

from sparkx.access.principal import Principal
from sparkx.commands.call import Call, Door
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun, Registry
from sparkx.core.text import Text

_COLUMNS = (Text("Command", "命令"), Text("What it does", "作用"))
_IN_CHAT = Text(
    "Type a question to search your knowledge bases, or drop a file to ask about it. These commands do the rest.",
    "直接输入问题即可检索知识库，也可以拖入文件后提问。其余操作可用以下命令完成。",
)


def help_for(registry: Registry) -> Noun:
    commands = Noun("help", Text("List the commands", "列出命令"), "circle-help")

    @commands.verb("", commands.summary, role="member", changes=False)
    async def show_help(call: Call, command: Annotated[Sequence[str], Ask(_COLUMNS[0])] = ()) -> Result:
        return help_card(registry, call.principal, call.door, command)

    return commands


def help_card(registry: Registry, principal: Principal, door: Door, topic: Sequence[str]) -> Result:
    """Lists only what this person may run through this door."""
    if topic:
        return _verbs(principal, door, registry.noun_named(topic[0].lstrip("/／").lower()))
    return _nouns(principal, door, registry.nouns_for(principal, door))


def _nouns(principal: Principal, door: Door, nouns: Sequence[Noun]) -> Result:
    rows = [Row([_typed(door, noun.name), noun.summary], [Button(Text("Open", "打开"), noun.name)]) for noun in nouns]
    usages = [command.usage for noun in nouns for command in noun.open_to(principal, door)]
    return Result(
        _IN_CHAT if door == "chat" else "",
        {"commands": usages},
        title=Text("Commands", "命令"),
        tables=[Table(_COLUMNS, rows)],
    )


def _verbs(principal: Principal, door: Door, noun: Noun) -> Result:
    commands = noun.open_to(principal, door)
    rows = [
        Row([_typed(door, each.usage), each.summary], [Button(Text("Run", "运行"), each.name)]) for each in commands
    ]
    return Result(
        "" if rows else Text("None of these commands is open to you here.", "您在此处无法使用这些命令。"),
        {"commands": [command.usage for command in commands]},
        title=noun.summary,
        tables=[Table(_COLUMNS, rows)] if rows else [],
    )


def _typed(door: Door, usage: str) -> str:
    return f"/{usage}" if door == "chat" else usage

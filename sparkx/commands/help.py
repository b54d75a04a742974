"""/help, drawn from the registry's own definitions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from sparkx.access.principal import Principal
from sparkx.commands.call import Call, Door
from sparkx.commands.events import Button, Result, Row, Table, Words
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun, Registry
from sparkx.core.text import Text

_COLUMNS = (Text("Command", "命令"), Text("What it does", "作用"))
_IN_CHAT = Text(
    "Type a question to search your knowledge bases, or drop a file to ask about it. These commands do the rest.",
    "直接输入问题即可检索知识库，也可以拖入文件后提问。其余操作可用以下命令完成。",
)
# By the noun that opens each, in the registry's order. The nouns up to the next belong to it.
_SECTIONS = {
    "kb": Text("Documents", "文档"),
    "search": Text("Searching and checking", "检索与排查"),
    "agent": Text("Agents and their answers", "智能体与回答质量"),
    "mcp": Text("Tools and flows", "工具与工作流"),
    "model": Text("Accounts and running SparkX", "账号与系统管理"),
}


def help_for(registry: Registry) -> Noun:
    commands = Noun("help", Text("List the commands", "列出命令"), "circle-help")

    @commands.verb("", commands.summary, role="member", changes=False)
    async def show_help(call: Call, command: Annotated[Sequence[str], Ask(_COLUMNS[0])] = ()) -> Result:
        return help_card(registry, call.principal, call.door, command)

    return commands


def help_card(registry: Registry, principal: Principal, door: Door, topic: Sequence[str]) -> Result:
    """Lists only what this person may run through this door."""
    if topic:
        noun = registry.noun_named(topic[0].lstrip("/／").lower())
        verb = "".join(topic[1:2]).lower()
        return _verbs(principal, door, replace(noun, verbs={verb: noun.verbs[verb]}) if verb in noun.verbs else noun)
    return _nouns(registry, principal, door)


def _nouns(registry: Registry, principal: Principal, door: Door) -> Result:
    sections: dict[Words, list[Row]] = {}
    title: Words = ""
    for noun in registry.nouns.values():
        title = _SECTIONS.get(noun.name, title)
        if noun.open_to(principal, door):
            row = Row([_typed(door, noun.name), noun.summary], [Button(Text("Open", "打开"), noun.name)])
            sections.setdefault(title, []).append(row)
    usages = [command.usage for noun in registry.nouns.values() for command in noun.open_to(principal, door)]
    return Result(
        _IN_CHAT if door == "chat" else "",
        {"commands": usages},
        title=Text("Commands", "命令"),
        tables=[Table([], rows, title) for title, rows in sections.items()],
    )


def _verbs(principal: Principal, door: Door, noun: Noun) -> Result:
    commands = noun.open_to(principal, door)
    tables = [Table(_COLUMNS, [Row([each.usage, each.summary]) for each in commands])]
    if door == "chat":
        # Run opens a form, so the arguments matter only to those who type them.
        rows = [Row([f"/{each.name}", each.summary], [Button(Text("Run", "运行"), each.name)]) for each in commands]
        usages = [Row([f"/{each.usage}"]) for each in commands]
        tables = [Table(_COLUMNS, rows), Table(_COLUMNS[:1], usages, Text("How to type them", "完整写法"), folded=True)]
    return Result(
        "" if commands else Text("None of these commands is open to you here.", "您在此处无法使用这些命令。"),
        {"commands": [command.usage for command in commands]},
        title=noun.summary,
        tables=tables if commands else [],
    )


def _typed(door: Door, usage: str) -> str:
    return f"/{usage}" if door == "chat" else usage

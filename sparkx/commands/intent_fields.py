"""An intent's fields as people type them, in a command or a form."""

import re
from collections.abc import Mapping
from typing import Any

from sparkx.agents.intents.tree import Argument, Intent
from sparkx.commands.common import BASE, DOCUMENT, clears
from sparkx.commands.events import Field, FieldKind
from sparkx.commands.parameters import Ask, Parameter, text_option
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

LABELS = {
    "description": Text("Description", "说明"),
    "examples": Text("Examples", "示例"),
    "kb": BASE,
    "reply": Text("Fixed reply", "固定回复"),
    "document": DOCUMENT,
    "top_k": Text("Passages", "段落数"),
    "template": Text("Answer template", "回答模板"),
    "prompt": Text("Prompt for a reply", "回复提示词"),
    "tool": Text("Tool", "工具"),
    "arguments": Text("The tool's arguments", "工具参数"),
}
ONE_PLACE = Text(
    "An intent leads to knowledge, a reply or a tool. With none filled in, it searches everything.",
    "意图可指向知识、回复或工具中的一种；都不填则搜索全部内容。",
)
_ARGUMENTS_HINT = Text(
    "Write each argument as name, name:TYPE or name:a|b, then any description. The types are text, number, code, email"
    " and date, and name? is optional. Put a semicolon or a new line between arguments.",
    "每个参数写成 name、name:类型 或 name:甲|乙，后面可加说明。类型有 text、number、code、email 和 date；"
    "name? 表示选填。参数之间用分号或换行分隔。",
)
_HINTS: Mapping[str, Text | str] = {
    "examples": Text("Questions as people ask them, one on each line", "每行一个问法"),
    "kb": Text("Names, with commas between", "多个名称用逗号分隔"),
    "document": Text("KB/NAME, with commas between", "写成“知识库/文档名”，多个用逗号分隔"),
    "tool": "SERVER.tool",
    "arguments": _ARGUMENTS_HINT,
}
_KINDS: Mapping[str, FieldKind] = {
    "top_k": "number",
    "examples": "lines",
    "reply": "lines",
    "template": "lines",
    "prompt": "lines",
    "arguments": "lines",
}
_IN_SIGHT = ("description", "examples", "kb", "reply")
_STORED_AS = {"kb": "kbs", "document": "documents"}
# A name that holds a comma is put in quotes.
_NAME = re.compile(r'\s*(?:"([^"]+)"|([^,，\n]+))')
_ARGUMENT = re.compile(r"([\w-]+)(\??)(?::(?:\((.+?)\)|(\S+)))?(?:\s+(.*))?")


def options() -> list[Parameter]:
    return [
        text_option(name, Ask(label, _HINTS.get(name, ""), long=_KINDS.get(name) == "lines", clears=True))
        for name, label in LABELS.items()
    ]


def fields(typed: Mapping[str, str]) -> list[Field]:
    return [
        Field(
            name,
            label,
            _KINDS.get(name, "text"),
            value=typed.get(name, ""),
            hint=_HINTS.get(name, ""),
            folded=name not in _IN_SIGHT and not typed.get(name),
        )
        for name, label in LABELS.items()
    ]


def as_typed(intent: Intent) -> dict[str, str]:
    """What `changes_from` reads back."""
    lists = {
        "examples": "\n".join(intent.examples),
        "arguments": "\n".join(map(_argument_line, intent.arguments)),
        **{name: ", ".join(map(_quoted, getattr(intent, field))) for name, field in _STORED_AS.items()},
    }
    return {name: lists[name] if name in lists else str(getattr(intent, name) or "") for name in LABELS}


def changes_from(typed: Mapping[str, str]) -> dict[str, Any]:
    return {_STORED_AS.get(name, name): None if clears(text) else _value(name, text) for name, text in typed.items()}


def _value(name: str, text: str) -> object:
    if name in _STORED_AS:
        return [each for quoted, plain in _NAME.findall(text) if (each := quoted or plain.strip())]
    if name == "arguments":
        return [_argument(line.strip()) for line in re.split("[;；\n]", text) if line.strip()]
    return text.splitlines() if name == "examples" else text


def _quoted(name: str) -> str:
    return f'"{name}"' if re.search("[,，]", name) else name


def _argument(line: str) -> dict[str, Any]:
    if not (found := _ARGUMENT.fullmatch(line)):
        raise InvalidInput(_ARGUMENTS_HINT)
    name, optional, bracketed, word, description = found.groups("")
    kind = {"choices": (bracketed or word).split("|")} if bracketed or "|" in word else {"type": word or "text"}
    return {"name": name, "required": not optional, "description": description} | kind


def _argument_line(argument: Argument) -> str:
    kind = f"({'|'.join(argument.choices)})" if argument.choices else argument.type
    return f"{argument.name}{'' if argument.required else '?'}:{kind} {argument.description}".strip()

"""/tool test: one call by hand, with a form made from the tool's schema."""

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any
from uuid import uuid4

from sparkx.commands.call import Call
from sparkx.commands.events import Button, Choice, Confirm, Field, FieldKind, Form, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes, text_option
from sparkx.commands.tool import ToolName, commands, named_tool
from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.core.tracing import duration
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.tools.arguments import check, fitted
from sparkx.tools.tool import BUILT_IN, Context, Output, Tool
from sparkx.tools.workspace import projects

Schema = Mapping[str, Any]

_SHOWN_CHARACTERS = 20_000
_ARGUMENTS = Text("Arguments as JSON", "JSON 格式的参数")
_RUN = Text("Run", "运行")
# A form's fields must be parameters of its command, so a tool's own go by position. As secrets, they cannot be typed.
_SLOTS = [text_option(f"field_{n}", Ask(_ARGUMENTS, secret=True, in_form=False)) for n in range(1, 25)]
_NOT_AN_OBJECT = Text(
    'Write --arguments as a JSON object, such as {"order_id": "A-1001"}.',
    '--arguments 请写成 JSON 对象，例如 {"order_id": "A-1001"}。',
)
_UNCERTAIN = Text(
    "No result came, so it may or may not have taken effect. Check before you run it again.",
    "没有收到结果，无法确定是否已生效。请核实后再重试。",
)


@commands.verb("test", Text("Call a tool by hand", "手动调用工具"), role="member", options=_SLOTS)
async def call_by_hand(
    call: Call,
    name: ToolName,
    pairs: Annotated[Sequence[str], Ask(Text("Arguments", "参数"), "name=value", in_form=False)] = (),
    *,
    arguments: Annotated[str, Ask(_ARGUMENTS, in_form=False)] = "",
    yes: Yes = False,
    **entered: str,
) -> Result | Form | Confirm:
    tool = await named_tool(call, name)
    if tool.server in BUILT_IN:
        raise InvalidInput(
            Text("Only a server's tools can be tested. /mcp lists them.", "只能测试 MCP 服务的工具。可用 /mcp 查看。")
        )
    if tool.off:
        raise Unavailable(joined([Text(f"{tool.name} is off.", f"{tool.name} 不可用。"), tool.off]))
    if call.door == "chat" and _properties(tool) and not (pairs or arguments or entered):
        return _form(tool)
    given = _arguments(tool, arguments, pairs, entered)
    await asyncio.to_thread(check, tool, given)
    if not (tool.safe or yes):
        spelled = json.dumps(given, ensure_ascii=False)
        question = Text(
            f"Run {tool.name} with {spelled}? It may change something.",
            f"要以参数 {spelled} 运行 {tool.name} 吗？它可能会更改数据。",
        )
        return Confirm(question, command_line("tool test", tool.name, arguments=spelled, yes=True))
    return await _run(call, tool, given)


async def _run(call: Call, tool: Tool, given: Mapping[str, Any]) -> Result:
    project = await projects.current(call.db, call.principal)
    context, began = Context(await call.scope(), project.id, str(uuid4()), RetrievalSettings()), time.monotonic()
    try:
        async with asyncio.timeout(tool.seconds):
            output = await tool.run(context, given)
    except TimeoutError:
        output = Output(f"No answer in {tool.seconds:g} s.", is_error=True, is_uncertain=True)
    took = duration((time.monotonic() - began) * 1000)
    said = joined(
        [Text("It failed after", "调用失败，用时") if output.is_error else Text("Done in", "完成，用时"), took],
        " ",
        " ",
    )
    is_cut = call.door == "chat" and len(output.text) > _SHOWN_CHARACTERS
    return Result(
        _UNCERTAIN if output.is_uncertain else joined([said, Text(".", "。")], ""),
        {"text": output.text, "is_error": output.is_error, "is_uncertain": output.is_uncertain, "files": output.files},
        title=tool.name,
        tone="error" if output.is_error else "success",
        body=output.text[:_SHOWN_CHARACTERS] + "…" if is_cut else output.text,
        buttons=[Button(Text("Files", "文件"), "files")] if output.files else [],
    )


def _properties(tool: Tool) -> dict[str, Schema]:
    declared = tool.parameters.get("properties")
    return {name: _plain(schema) for name, schema in declared.items()} if isinstance(declared, dict) else {}


def _plain(schema: object) -> Schema:
    """A value that may also be null is asked for as the value."""
    if not isinstance(schema, dict):
        return {}
    options = [each for each in schema.get("anyOf") or () if isinstance(each, dict) and each.get("type") != "null"]
    merged = options[0] | schema if len(options) == 1 else schema
    if isinstance(kinds := merged.get("type"), list):
        return merged | {"type": next((kind for kind in kinds if kind != "null"), None)}
    return merged


def _form(tool: Tool) -> Form:
    properties, required = _properties(tool), tool.parameters.get("required") or ()
    fields = [
        _field(slot.name, name, schema, name in required)
        for slot, (name, schema) in zip(_SLOTS, properties.items(), strict=False)
    ]
    if len(properties) > len(_SLOTS):
        fields.append(Field("arguments", _ARGUMENTS, "lines", hint=", ".join(list(properties)[len(_SLOTS) :])))
    return Form(tool.name, command_line("tool test", tool.name, arguments="{}"), fields, tool.description[:500], _RUN)


def _field(slot: str, name: str, schema: Schema, is_required: bool) -> Field:
    offered = [True, False] if schema.get("type") == "boolean" else schema.get("enum") or ()
    choices = [Choice(_spelled(each), _spelled(each)) for each in offered]
    is_json = schema.get("type") in ("object", "array") or "$ref" in schema
    kind: FieldKind = "choice" if choices else "lines" if is_json else "text"
    default = "" if schema.get("default") is None else _spelled(schema["default"])
    hint = str(schema.get("description", ""))[:300]
    return Field(slot, name, kind, is_required, default, choices, hint, placeholder="JSON" * is_json)


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _arguments(tool: Tool, as_json: str, pairs: Sequence[str], entered: Mapping[str, str]) -> dict[str, Any]:
    properties = _properties(tool)
    typed = {name: entered[slot.name] for slot, name in zip(_SLOTS, properties, strict=False) if slot.name in entered}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not equals or name not in properties:
            names = ", ".join(properties) or "-"
            usage = Text(
                f"Write name=value. {tool.name} takes: {names}", f"请写成“名称=值”。{tool.name} 的参数有：{names}"
            )
            raise InvalidInput(
                joined(
                    [
                        Text(f"“{name[:60]}” does not fit.", f"无法识别“{name[:60]}”。"),
                        did_you_mean(name, properties if equals else (), usage),
                    ]
                )
            )
        typed[name] = text
    # `fitted` does not follow a $ref.
    objects = {name: _object(text) for name, text in typed.items() if "$ref" in properties[name] and text[:1] == "{"}
    return fitted(tool, _object(as_json) | typed | objects)


def _object(as_json: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(as_json or "{}", parse_constant=str), dict):
            return given
    raise InvalidInput(_NOT_AN_OBJECT)

"""/tool: every tool, built-in or from an MCP server, and what admins say about each."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from sparkx.commands.call import Call
from sparkx.commands.common import STATUS, Page, PageNumber, one_line
from sparkx.commands.events import Button, Form, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput, NotFound, Unavailable
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.tools import marks
from sparkx.tools.mcp import store
from sparkx.tools.mcp.store import Server
from sparkx.tools.tool import BUILT_IN, Tool

commands = Noun("tool", Text("What agents can do, and what needs approval", "智能体的工具及其审批"), "wrench")

TOOL = Text("Tool", "工具")
TOOLS = Text("Tools", "工具")
ON, OFF = Text("On", "已启用"), Text("Off", "已停用")
SWITCH_ON, SWITCH_OFF = Text("Switch on", "启用"), Text("Switch off", "停用")

Switch = Literal["on", "off"]
_YES_NO = {"on": Text("Yes", "是"), "off": Text("No", "否")}
_IDEMPOTENT = Text("Idempotent", "幂等")
ToolName = Annotated[str, Ask(TOOL, "SERVER.tool")]
Enabled = Annotated[Switch, Ask(Text("Enabled", "启用"), labels=_YES_NO)]
Safe = Annotated[Switch, Ask(Text("Safe", "安全"), Text("It runs without approval", "运行前无需审批"), labels=_YES_NO)]
Idempotent = Annotated[
    Switch,
    Ask(_IDEMPOTENT, Text("It may be called again after a crash", "崩溃后可再次调用"), labels=_YES_NO),
]

_HINTS = {
    "readOnlyHint": Text("read-only", "只读"),
    "destructiveHint": Text("destructive", "有破坏性"),
    "idempotentHint": Text("idempotent", "幂等"),
    "openWorldHint": Text("reaches outside", "会访问外部"),
}


@commands.verb("list", Text("List tools and their state", "列出工具及其状态"), role="member", changes=False)
async def list_tools(
    call: Call,
    server: Annotated[str, Ask(Text("Server or group", "服务或分组"))] | None = None,
    *,
    page: PageNumber | None = None,
) -> Result:
    problems: dict[str, Text] = {}
    if server:
        tools = await _group(call, server)
    else:
        servers = await store.visible_to(call.db, call.principal)
        offered = await asyncio.gather(*(_tools_or_problem(call, each, problems) for each in servers))
        tools = [
            *(tool for each in offered for tool in each),
            *await call.services.tools.built_in(principal=call.principal),
        ]
    shown = Page.of(call, page, len(tools), command_line("tool list", *filter(None, [server])))
    return Result(
        joined(problems.values(), "\n", "\n") if problems else "",
        {"tools": [as_data(tool) for tool in tools[shown.rows]], "unavailable": {k: v.en for k, v in problems.items()}},
        title=TOOLS,
        tone="warning" if problems else "plain",
        tables=[table_of(call, tools[shown.rows])] if tools else [],
        buttons=[*shown.buttons, Button(Text("MCP servers", "MCP 服务"), "mcp list")],
    )


@commands.verb(
    "set", Text("Switch a tool, or mark it safe or idempotent", "启停工具，或标记为安全、幂等"), role="admin"
)
async def set_tool(
    call: Call,
    name: ToolName,
    *,
    enabled: Enabled | None = None,
    safe: Safe | None = None,
    idempotent: Idempotent | None = None,
) -> Result | Form:
    tool = await named_tool(call, name)
    given = {"enabled": enabled, "safe": safe, "idempotent": idempotent}
    if not any(given.values()):
        return await _marks_form(call, tool)
    await marks.mark(call.db, tool, **{key: value == "on" for key, value in given.items() if value})
    tool = await named_tool(call, name)
    saved = Text(f"Saved {tool.name}.", f"已保存 {tool.name}。")
    return Result(saved, as_data(tool), tone="success", tables=[table_of(call, [tool])])


async def named_tool(call: Call, name: str) -> Tool:
    """As it is marked, and only if the person may reach it."""
    group, dot, rest = name.partition(".")
    if not dot:
        raise InvalidInput(
            Text("Name a tool as SERVER.tool. /tool lists them.", "工具请写成“服务.工具”。可用 /tool 查看列表。")
        )
    tools = await _group(call, group)
    if found := next((tool for tool in tools if tool.name.partition(".")[2] == rest), None):
        return found
    missing = Text(f"There is no tool “{name[:80]}”.", f"没有名为“{name[:80]}”的工具。")
    listing = Text("/tool lists them.", "可用 /tool 查看列表。")
    raise NotFound(joined([missing, did_you_mean(name, (tool.name for tool in tools), listing)]))


def table_of(call: Call, tools: Sequence[Tool], hints: Mapping[str, Sequence[str]] | None = None) -> Table:
    columns = [
        TOOL,
        STATUS,
        Text("Approval", "审批"),
        _IDEMPOTENT,
        Text("Server's hint", "服务自述"),
        Text("Description", "说明"),
    ]
    return Table(columns, [_row(call, tool, (hints or {}).get(tool.name, ())) for tool in tools], listed=True)


def as_data(tool: Tool) -> dict[str, Any]:
    state = {"enabled": not tool.off, "off": tool.off and tool.off.en, "safe": tool.safe, "idempotent": tool.idempotent}
    return {"name": tool.name, "description": tool.description, **state, "parameters": tool.parameters}


async def _group(call: Call, name: str) -> list[Tool]:
    toolbox = call.services.tools
    if name.lower() in BUILT_IN:
        return await toolbox.built_in(name.lower(), principal=call.principal)
    return await marks.marked(call.db, await toolbox.mcp.tools_of(await store.get(call.db, call.principal, name)))


async def _tools_or_problem(call: Call, server: Server, problems: dict[str, Text]) -> list[Tool]:
    try:
        return await marks.marked(call.db, await call.services.tools.mcp.tools_of(server))
    except Unavailable as error:
        problems[server.name] = error.message
        return []


async def _marks_form(call: Call, tool: Tool) -> Form:
    if call.door != "chat":
        raise InvalidInput(
            Text(
                "Say what to change: enabled, safe or idempotent, =on or =off.",
                "请指定 enabled、safe 或 idempotent，取值为 on 或 off。",
            )
        )
    now = {"enabled": tool.off != marks.SWITCHED_OFF, "safe": tool.safe, "idempotent": tool.idempotent}
    form = await commands.verbs["set"].form(call, {key: "on" if value else "off" for key, value in now.items()})
    fields = [replace(field, required=True) for field in form.fields if field.name in now]
    return Form(tool.name, command_line("tool set", tool.name), fields)


def _row(call: Call, tool: Tool, hints: Sequence[str]) -> Row:
    said = [_HINTS[hint] for hint in hints if hint in _HINTS]
    cells: list[Words] = [
        tool.name,
        joined([OFF, tool.off], ". ", "。") if tool.off else ON,
        Text("Not needed", "无需审批") if tool.safe else Text("Asks first", "先询问"),
        _YES_NO["on"] if tool.idempotent else "",
        joined(said, ", ", "、") if said else "",
        tool.summary or one_line(tool.description),
    ]
    can_test = tool.server not in BUILT_IN and not tool.off
    buttons = [Button(Text("Test", "测试"), command_line("tool test", tool.name))] * can_test
    return Row(
        cells, [*buttons, *(_buttons(tool) if call.principal.is_admin else [])], "warning" if tool.off else "plain"
    )


def _buttons(tool: Tool) -> list[Button]:
    def setting(label: Text, **mark: str) -> Button:
        return Button(label, command_line("tool set", tool.name, **mark))

    return [
        setting(Text("Ask first", "改为先询问"), safe="off")
        if tool.safe
        else setting(Text("Mark safe", "标记为安全"), safe="on"),
        setting(SWITCH_ON, enabled="on") if tool.off == marks.SWITCHED_OFF else setting(SWITCH_OFF, enabled="off"),
        setting(Text("More", "更多")),
    ]

"""/mcp: the servers whose tools agents may call, and how each is doing."""

import asyncio
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from sparkx.access.grants import Resource
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, DETAILS, NAME, STATUS, Page, PageNumber
from sparkx.commands.events import Button, Confirm, Result, Row, Table, Tone, Words
from sparkx.commands.holders import holder_tables
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.commands.tool import OFF, SWITCH_OFF, SWITCH_ON, as_data, table_of
from sparkx.core.errors import Unavailable
from sparkx.core.text import Text, counted, joined
from sparkx.tools import marks
from sparkx.tools.mcp import store
from sparkx.tools.mcp.servers import Health
from sparkx.tools.mcp.store import Server

commands = Noun("mcp", Text("MCP servers and their tools", "MCP 服务及其工具"), "plug")

TRANSPORT = Text("Transport", "传输方式")
TRANSPORTS = {
    "auto": Text("Automatic", "自动识别"),
    "http": Text("Streamable HTTP", "Streamable HTTP"),
    "sse": Text("SSE", "SSE"),
    "stdio": Text("stdio", "stdio"),
}
ADDRESS = Text("Address", "地址")
IDENTITY_HEADER = Text("Identity header", "身份请求头")
TIMEOUT = Text("Seconds for a call", "单次调用时限（秒）")
_TITLE = Text("MCP servers", "MCP 服务")
_NONE = Text("None", "无")
_EMPTY = Text(
    "There are no MCP servers yet. One gives agents tools, such as looking up an order.",
    "还没有 MCP 服务。添加后，智能体即可使用它的工具，例如查询订单。",
)
_NONE_SHARED = Text("No MCP server is shared with you. Ask an admin.", "还没有共享给您的 MCP 服务，请联系管理员。")


async def _server_names(call: Call) -> list[str]:
    return [server.name for server in await store.visible_to(call.db, call.principal)]


ServerName = Annotated[str, Ask(Text("MCP server", "MCP 服务"), choices=_server_names)]


@commands.verb("list", Text("List MCP servers and their health", "列出 MCP 服务及其状态"), role="member", changes=False)
async def list_servers(call: Call, *, page: PageNumber | None = None) -> Result:
    is_admin, every = call.principal.is_admin, await store.visible_to(call.db, call.principal)
    shown = Page.of(call, page, len(every), "mcp list")
    servers = every[shown.rows]
    checked = list(zip(servers, await asyncio.gather(*map(call.services.tools.mcp.check, servers)), strict=True))
    rows = [
        Row(
            [each.name, *[_address(each)] * is_admin, status_of(each, health)],
            [open_button(each)],
            tone_of(each, health),
        )
        for each, health in checked
    ]
    adding = [
        Button(Text("Add a server", "添加服务"), "mcp add", "primary"),
        Button(Text("Import", "导入"), "mcp import"),
    ]
    return Result(
        "" if every else _EMPTY if is_admin else _NONE_SHARED,
        {"servers": [server_data(call, each, health) for each, health in checked]},
        title=_TITLE,
        tables=[Table([NAME, *[ADDRESS] * is_admin, STATUS], rows)] if rows else [],
        buttons=[*shown.buttons, *(adding if is_admin else [])],
    )


@commands.verb("show", Text("Show a server and its tools", "查看服务及其工具"), role="member", changes=False)
async def show(call: Call, name: ServerName, *, page: PageNumber | None = None) -> Result:
    return await card(call, await store.get(call.db, call.principal, name), page=page)


@commands.verb("delete", Text("Delete an MCP server", "删除 MCP 服务"), role="admin")
async def delete(call: Call, name: ServerName, *, yes: Yes = False) -> Result | Confirm:
    server = await store.get(call.db, call.principal, name)
    if not yes:
        return call.confirm(
            Text(
                f"Delete “{server.name}”? Agents lose its tools.",
                f"要删除“{server.name}”吗？智能体将无法再使用它的工具。",
            )
        )
    await store.delete(call.db, server)
    await call.services.tools.mcp.servers()
    return Result(Text(f"Deleted “{server.name}”.", f"已删除“{server.name}”。"), {"name": server.name}, tone="success")


async def card(call: Call, server: Server, *, page: int | None = None) -> Result:
    is_admin, mcp = call.principal.is_admin, call.services.tools.mcp
    await mcp.servers()
    health = await mcp.check(server, is_patient=True)
    tools = await marks.marked(call.db, health.tools)
    shown = Page.of(call, page, len(tools), command_line("mcp show", server.name))
    facts = [Row([STATUS, status_of(server, health)], tone=tone_of(server, health))]
    tables = [Table([], [*facts, *(_settings(call, server, health) if is_admin else [])])]
    if tools:
        tables.append(table_of(call, tools[shown.rows], health.hints if is_admin else None))
    tables += await holder_tables(call, Resource("mcp", server.id), server.name)
    return Result(
        "",
        server_data(call, server, health) | {"tools": [as_data(tool) for tool in tools[shown.rows]]},
        title=server.name,
        tables=tables,
        buttons=[*shown.buttons, *(_buttons(server) if is_admin else [])],
    )


async def saved_card(call: Call, server: Server, said: Sequence[Text]) -> Result:
    shown = await card(call, server)
    if shown.data["status"] != "down":
        return replace(shown, text=joined(said), tone="success")
    warning = Text("It is not available now, so agents lack its tools.", "它目前不可用，智能体暂时无法使用它的工具。")
    return replace(shown, text=joined([*said, warning]), tone="warning")


def status_of(server: Server, health: Health) -> Text:
    if not server.enabled:
        return OFF
    if health.problem:
        return joined([Text("Down.", "不可用。"), health.problem])
    return Text(f"Up, with {counted(len(health.tools), 'tool')}", f"正常，有 {len(health.tools)} 个工具")


def tone_of(server: Server, health: Health) -> Tone:
    return "warning" if server.enabled and health.problem else "plain"


def open_button(server: Server) -> Button:
    return Button(DETAILS, command_line("mcp show", server.name))


def server_data(call: Call, server: Server, health: Health) -> dict[str, Any]:
    data = {
        "name": server.name,
        "status": "off" if not server.enabled else "down" if health.problem else "up",
        "problem": health.problem and health.problem.en,
        "tool_count": len(health.tools),
    }
    if not call.principal.is_admin:
        return data
    settings = {key: getattr(server, key) for key in ("url", "command", "identity_header", "timeout")}
    return data | settings | {"transport": health.transport}


def _address(server: Server) -> str:
    return server.url or shlex.join(server.command)


def _settings(call: Call, server: Server, health: Health) -> list[Row]:
    return [
        Row([ADDRESS, _address(server)]),
        *[Row([Text("Folder", "目录"), server.folder])] * bool(server.folder),
        Row([TRANSPORT, TRANSPORTS[health.transport]]),
        Row([Text("Stored encrypted", "已加密保存"), _credential_names(call, server)]),
        Row([IDENTITY_HEADER, server.identity_header or _NONE]),
        Row([TIMEOUT, str(server.timeout)]),
    ]


def _credential_names(call: Call, server: Server) -> Words:
    try:
        stored = server.credentials(call.services.secrets)
    except Unavailable as error:
        return error.message
    query = [Text("the URL's query", "地址中的查询参数")] * bool(stored.query)
    names: list[Words] = [*stored.headers, *stored.environment, *stored.variables, *query]
    return joined(names, ", ", "、") if names else _NONE


def _buttons(server: Server) -> list[Button]:
    label, line = (SWITCH_OFF, "mcp disable") if server.enabled else (SWITCH_ON, "mcp enable")
    return [
        Button(Text("Settings", "设置"), command_line("mcp set", server.name)),
        Button(label, command_line(line, server.name)),
        Button(DELETE, command_line("mcp delete", server.name), "danger"),
    ]

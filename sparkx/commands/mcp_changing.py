"""/mcp: adding a server, changing it, and switching it or its tools."""

import os
import shlex
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from sparkx.commands.call import Call
from sparkx.commands.common import NewName, clears
from sparkx.commands.events import CommandEvent, Form, Progress, Result
from sparkx.commands.line import command_line
from sparkx.commands.mcp import IDENTITY_HEADER, TIMEOUT, TRANSPORT, TRANSPORTS, ServerName, commands, saved_card
from sparkx.commands.parameters import Ask, parameters_of
from sparkx.commands.tool import Enabled, Switch, set_tool
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.tools.mcp import store, variables
from sparkx.tools.mcp.drafts import Draft, headers_in
from sparkx.tools.mcp.store import Credentials, Server

CONNECTING = Progress(Text("Connecting…", "正在连接…"))
_FOLDED = ("headers", "transport", "timeout", "forget_credentials")
_ONE_ADDRESS = Text("Give either --url URL or --command COMMAND.", "请给出 --url 或 --command，二者选一。")
_DROPPED = Text(
    "Its stored credentials were removed, since they belong to the old host.", "原有凭据属于旧主机，已被清除。"
)
_MOVED = Text("Its tools ask for approval again.", "它的工具将重新需要审批。")
_NEXT = Text("Its tools ask for approval until you mark them safe.", "在标记为安全之前，它的工具都需要审批。")

ServerOrTool = Annotated[str, Ask(Text("Server or tool", "服务或工具"), "SERVER, SERVER.tool")]


def _shell(en: str, zh: str, *, long: bool = False) -> Ask:
    return Ask(Text(en, zh), Text("From the shell only", "仅限终端"), in_form=False, long=long)


def _define(
    draft: Draft,
    *,
    url: Annotated[str, Ask(Text("URL", "地址"), "https://example.com/mcp")] = "",
    token: Annotated[
        str, Ask(Text("Token", "令牌"), Text("Sent as a bearer token", "以 Bearer 令牌发送"), secret=True)
    ] = "",
    identity_header: Annotated[
        str,
        Ask(
            IDENTITY_HEADER,
            Text("Carries the asking user's name: X-User", "用于传递提问者的用户名，如 X-User"),
            clears=True,
        ),
    ]
    | None = None,
    headers: Annotated[
        str, Ask(Text("Other headers", "其他请求头"), "X-Api-Key: 123; X-Team: sales", secret=True)
    ] = "",
    transport: Annotated[Literal["auto", "http", "sse", "stdio"], Ask(TRANSPORT, labels=TRANSPORTS)] | None = None,
    timeout: Annotated[int, Ask(TIMEOUT)] | None = None,
    token_env: Annotated[str, _shell("Variable that holds the token", "存放令牌的环境变量")] = "",
    header_env: Annotated[Sequence[str], _shell("A header, as NAME=VARIABLE", "请求头，写成 名称=环境变量")] = (),
    command: Annotated[str, _shell("Command that starts the server", "启动服务的命令", long=True)] = "",
    folder: Annotated[str, _shell("Folder that the command runs in", "运行命令的目录")] = "",
    env: Annotated[Sequence[str], _shell("Variable to give the command", "传给命令的环境变量")] = (),
) -> None:
    """Its parameters are the options of both `add` and `set`."""
    if url and (command or folder):
        raise InvalidInput(_ONE_ADDRESS)
    if url:
        draft.set_url(url)
    if command or folder:
        place = os.path.abspath(os.path.expanduser(folder or draft.server.folder or "."))
        draft.set_command(_words(command) if command else draft.server.command, place)
    if transport:
        draft.set_transport(transport)
    if headers or header_env:
        draft.add_headers(headers_in(headers) | _from_variables(draft, header_env))
    if token or token_env:
        draft.add_token(token or variables.value_of(token_env, by_operator=draft.by_operator))
    if env:
        draft.add_environment(_from_variables(draft, env))
    if identity_header is not None:
        draft.set_identity_header("" if clears(identity_header) else identity_header)
    if timeout:
        draft.set_timeout(timeout)


async def _add_form(call: Call, given: Mapping[str, Any]) -> Form:
    form = await commands.verbs["add"].form(call, {"transport": "auto", "timeout": Server.timeout, **given})
    return _arranged(form, without=())


@commands.verb(
    "add", Text("Add an MCP server", "添加 MCP 服务"), role="admin", options=parameters_of(_define), guide=_add_form
)
async def add(call: Call, name: NewName, **options: Any) -> AsyncGenerator[CommandEvent, None]:
    draft = Draft.new(name, call.services.secrets, by_operator=call.door == "shell")
    if not (options.get("url") or options.get("command")):
        if call.door != "chat":
            raise InvalidInput(_ONE_ADDRESS)
        yield await _add_form(call, {"name": name, **options})
        return
    _define(draft, **options)
    server = await draft.save(call.db)
    yield CONNECTING
    yield await saved_card(call, server, [Text(f"Added “{server.name}”.", f"已添加“{server.name}”。"), _NEXT])


@commands.verb("set", Text("Change an MCP server", "修改 MCP 服务"), role="admin", options=parameters_of(_define))
async def set_server(
    call: Call,
    name: ServerName,
    *,
    enabled: Enabled | None = None,
    forget_credentials: Annotated[bool, Ask(Text("Remove the stored credentials", "清除已保存的凭据"))] = False,
    **options: Any,
) -> Result | Form:
    before = await store.get(call.db, call.principal, name)
    if not (options or enabled or forget_credentials):
        return await _set_form(call, before)
    draft = Draft(before, call.services.secrets, by_operator=call.door == "shell")
    if forget_credentials:
        draft.credentials = Credentials()
    # The form sends the old transport along with a new URL.
    _define(draft, **{key: value for key, value in options.items() if (key, value) != ("transport", before.transport)})
    if enabled:
        draft.set_enabled(enabled == "on")
    server = await draft.save(call.db)
    notes = [*[_DROPPED] * draft.dropped_credentials, *[_MOVED] * (server.address != before.address)]
    return await saved_card(call, server, [Text(f"Saved “{server.name}”.", f"已保存“{server.name}”。"), *notes])


@commands.verb("enable", Text("Switch on a server, or one of its tools", "启用服务或其中一个工具"), role="admin")
async def enable(call: Call, name: ServerOrTool) -> Result | Form:
    return await _switch(call, name, "on")


@commands.verb("disable", Text("Switch off a server, or one of its tools", "停用服务或其中一个工具"), role="admin")
async def disable(call: Call, name: ServerOrTool) -> Result | Form:
    return await _switch(call, name, "off")


async def _switch(call: Call, name: str, state: Switch) -> Result | Form:
    return await (set_tool(call, name, enabled=state) if "." in name else set_server(call, name, enabled=state))


async def _set_form(call: Call, server: Server) -> Form:
    if call.door == "api":
        raise InvalidInput(Text("Say what to change, such as timeout=120.", "请指定要修改的内容，例如 timeout=120。"))
    now = {key: getattr(server, key) for key in ("url", "transport", "identity_header", "timeout")}
    form = await commands.verbs["set"].form(call, now)
    unused = ("url", "token", "headers", "transport") if server.command else ()
    form = _arranged(form, without=("name", "enabled", *unused))
    kept = Text("Stored credentials stay unless you enter new ones.", "不输入新凭据时，已保存的凭据保持不变。")
    return replace(
        form, title=server.name, line=command_line("mcp set", server.name), text=kept if server.sealed else ""
    )


def _arranged(form: Form, without: Sequence[str]) -> Form:
    fields = [
        replace(
            field,
            required=field.required or field.name in ("url", "transport"),
            folded=field.name in _FOLDED,
            choices=[choice for choice in field.choices if choice.value != "stdio"],
        )
        for field in form.fields
        if field.name not in without
    ]
    return replace(form, fields=sorted(fields, key=lambda field: field.name == "forget_credentials"))


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        raise InvalidInput(Text("A quote in the command is never closed.", "命令中有未闭合的引号。")) from None


def _from_variables(draft: Draft, pairs: Sequence[str]) -> dict[str, str]:
    """Each is NAME=VARIABLE, or one word for both."""
    parts = [pair.partition("=") for pair in pairs]
    return {name: variables.value_of(variable or name, by_operator=draft.by_operator) for name, _, variable in parts}

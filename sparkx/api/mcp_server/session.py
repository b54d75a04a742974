"""An MCP server that lives for one request and knows one caller, so any process can take any request."""

from typing import Any

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from sparkx import __version__
from sparkx.api.errors import to_fix
from sparkx.api.mcp_server.tools import TOOLS
from sparkx.commands.call import Call
from sparkx.core.errors import InvalidInput, NotFound, explained
from sparkx.core.text import Text, say

_LISTED = [
    types.Tool(
        name=name,
        description=tool.description,
        inputSchema=tool.arguments.model_json_schema(),
        outputSchema=tool.result.model_json_schema(),
        annotations=types.ToolAnnotations(readOnlyHint=tool.only_reads),
    )
    for name, tool in TOOLS.items()
]


async def reply_to(request: Request, body: bytes, call: Call) -> Response:
    sent: list[Message] = []

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    async def send(message: Message) -> None:
        sent.append(message)

    manager = StreamableHTTPSessionManager(_server(call), json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(request.scope, receive, send)
    return Response(sent[1].get("body", b""), sent[0]["status"], media_type="application/json")


def _server(call: Call) -> Server[Any]:
    server: Server[Any] = Server("SparkX", __version__)

    async def list_tools(request: types.ListToolsRequest) -> types.ServerResult:
        held = call.key.scopes if call.key else ()
        return types.ServerResult(
            types.ListToolsResult(tools=[each for each in _LISTED if TOOLS[each.name].scope in held])
        )

    async def call_tool(request: types.CallToolRequest) -> types.ServerResult:
        return types.ServerResult(await _result(call, request.params.name, request.params.arguments or {}))

    # The SDK's decorator would hand the caller the text of any exception.
    server.request_handlers |= {types.ListToolsRequest: list_tools, types.CallToolRequest: call_tool}
    return server


async def _result(call: Call, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        result = await _run(call, name, arguments)
    except Exception as error:  # noqa: BLE001
        return types.CallToolResult(content=[_text(say(explained(error).message, call.language))], isError=True)
    return types.CallToolResult(
        content=[_text(result.model_dump_json())], structuredContent=result.model_dump(mode="json")
    )


async def _run(call: Call, name: str, arguments: dict[str, Any]) -> BaseModel:
    if (tool := TOOLS.get(name)) is None:
        known = ", ".join(TOOLS)
        raise NotFound(
            Text(f"There is no tool “{name}”. Use one of: {known}.", f"没有“{name}”这个工具。可用：{known}。")
        )
    assert call.key, "the route takes only keys"
    call.key.require(tool.scope)
    try:
        asked = tool.arguments.model_validate({key: value for key, value in arguments.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise InvalidInput(to_fix(str(fault["loc"][0]), fault["msg"])) from None
    return await tool.run(call, asked)


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=text)

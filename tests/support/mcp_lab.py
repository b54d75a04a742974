"""An MCP server with awkward tools. It appends all that it does to its state file, and ignores idempotency keys."""

import argparse
import asyncio
import base64
import json
import os
from pathlib import Path

import uvicorn
from mcp import types
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.streamable_http import EventMessage, EventStore
from starlette.responses import Response

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PAGE = 4

parser = argparse.ArgumentParser()
parser.add_argument("--transport")
parser.add_argument("--port", type=int)
parser.add_argument("--state", type=Path)
parser.add_argument("--token", help="wanted as a bearer token, or as ?key=")
parser.add_argument("--json", action="store_true", help="answer with JSON, not a stream")
parser.add_argument("--resumable", action="store_true", help="hang up during a write, and answer on a resumed stream")
options = parser.parse_args()


class Events(EventStore):
    def __init__(self):
        self.kept = []

    async def store_event(self, stream_id, message):
        self.kept.append((stream_id, message))
        return str(len(self.kept))

    async def replay_events_after(self, last_event_id, send_callback):
        wanted, _ = self.kept[int(last_event_id) - 1]
        for number, (stream_id, message) in enumerate(self.kept, 1):
            if number > int(last_event_id) and stream_id == wanted and message:
                await send_callback(EventMessage(message, str(number)))
        return wanted


resuming = {"event_store": Events(), "retry_interval": 50} if options.resumable else {}
lab = FastMCP("Lab", log_level="ERROR", json_response=options.json, **resuming)


def record(event, **details):
    with options.state.open("a") as file:
        file.write(json.dumps({"event": event, **details}) + "\n")


async def wait(seconds):
    try:
        await asyncio.sleep(seconds)
    except asyncio.CancelledError:
        record("cancelled")
        raise


@lab.tool()
async def write(text: str, context: Context, seconds: float = 0) -> str:
    """Append a line at once, then wait."""
    record("write", text=text, key=getattr(context.request_context.meta, "sparkx/idempotency-key", None))
    if options.resumable:
        await context.close_sse_stream()
    await wait(seconds)
    return f"Wrote {text}"


@lab.tool(annotations=types.ToolAnnotations(readOnlyHint=True))
async def slow_read(seconds: float = 0) -> str:
    """Wait, then answer."""
    record("read")
    await wait(seconds)
    return f"Read after {seconds:g} s"


@lab.tool()
def fail() -> str:
    """Always fail."""
    raise ValueError("The lab is on fire")


@lab.tool(structured_output=False)
def huge(lines: int = 20_000) -> str:
    """Give many numbered lines."""
    return "\n".join(f"Line {number} of the huge result." for number in range(1, lines + 1))


@lab.tool()
async def caller(context: Context, user: str = "", seconds: float = 0) -> dict[str, object]:
    """Tell what came with the call."""
    await wait(seconds)
    request, meta = context.request_context.request, context.request_context.meta
    return {
        "headers": dict(request.headers) if request else {},
        "meta": meta.model_extra,
        "session": id(context.session),
    }


@lab.tool()
def environment() -> dict[str, str]:
    """Give the environment of the process."""
    return dict(os.environ)


@lab.tool()
def media() -> types.CallToolResult:
    """Give every kind of content."""
    note = types.TextResourceContents(uri="lab://note", text="A note")
    sheet = types.BlobResourceContents(uri="lab://sheet", blob=base64.b64encode(b"%PDF-").decode())
    content = [
        types.TextContent(type="text", text="Here\x00 it is"),
        types.ImageContent(type="image", data=PNG, mimeType="image/png"),
        types.AudioContent(type="audio", data=base64.b64encode(b"RIFF").decode(), mimeType="audio/wav"),
        types.ImageContent(type="image", data="x", mimeType="image/png"),
        types.EmbeddedResource(type="resource", resource=note),
        types.EmbeddedResource(type="resource", resource=sheet),
        types.ResourceLink(type="resource_link", name="Manual", uri="lab://manual"),
    ]
    return types.CallToolResult(content=content, structuredContent={"城市": "杭州"})


@lab.tool()
async def grow(context: Context) -> str:
    """Add a tool, and say so."""
    lab.add_tool(lambda: "New", name="grown", description="A new tool.")
    notice = types.ServerNotification(types.ToolListChangedNotification())
    await context.session.send_notification(notice, context.request_context.request_id)
    return "Grown"


@lab._mcp_server.list_tools()
async def list_in_pages(request: types.ListToolsRequest) -> types.ListToolsResult:
    tools = await lab.list_tools()
    if request is None:
        return types.ListToolsResult(tools=tools)
    start = int((request.params and request.params.cursor) or 0)
    more = str(start + PAGE) if start + PAGE < len(tools) else None
    return types.ListToolsResult(tools=tools[start : start + PAGE], nextCursor=more)


def guarded(app):
    async def serve(scope, receive, send):
        if options.token and scope["type"] == "http":
            given = (dict(scope["headers"]).get(b"authorization", b"").decode(), scope["query_string"].decode())
            if not {f"Bearer {options.token}", f"key={options.token}"} & set(given):
                return await Response(status_code=401)(scope, receive, send)
        return await app(scope, receive, send)

    return serve


if options.transport == "stdio":
    lab.run()
else:
    application = lab.sse_app() if options.transport == "sse" else lab.streamable_http_app()
    uvicorn.run(guarded(application), port=options.port, log_level="error")

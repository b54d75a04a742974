"""The tools of MCP servers, on sessions that this process keeps."""

import asyncio
import importlib
import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.tools.marks import SWITCHED_OFF
from sparkx.tools.mcp import failures, store
from sparkx.tools.mcp.failures import Failure, NoSession, NotRun, Rejected
from sparkx.tools.mcp.store import Server, Transport
from sparkx.tools.tool import Arguments, Context, Output, Tool

if TYPE_CHECKING:
    from mcp import types

    from sparkx.tools.mcp.link import Link

WriteFile = Callable[[int, str, bytes], Awaitable[object]]

# How long a listing waits for a server, or for a program to start. The opening goes on without it.
_PATIENCE_SECONDS, _STDIO_PATIENCE_SECONDS = 5, 12
_PAUSE_SECONDS = 15
_DELETED = Text("An admin has deleted it.", "管理员已将其删除。")


@dataclass(frozen=True)
class Health:
    """`hints` are what the server says of each tool, such as "readOnlyHint". They decide nothing."""

    transport: Transport
    problem: Text | None = None
    tools: list[Tool] = field(default_factory=list)
    hints: Mapping[str, list[str]] = field(default_factory=dict)


class McpServers:
    def __init__(self, db: Database, secrets: Secrets, write_file: WriteFile) -> None:
        self._db, self._secrets, self._write_file = db, secrets, write_file
        self._links: dict[int, Link] = {}
        self._unclosed: set[Link] = set()
        self._tls: ssl.SSLContext | None = None
        self._loading = asyncio.Lock()

    async def servers(self) -> list[Server]:
        """All, including those switched off. Ends the sessions that a change by any process has made obsolete."""
        kept = dict(self._links)
        found = await store.every(self._db)
        for link in kept.values():
            if link.server not in found:
                link.retire(NoSession(failures.CLOSED))
        return found

    async def tools_of(self, server: Server) -> list[Tool]:
        """Not yet marked. Raises `Unavailable`."""
        if not server.enabled:
            raise _unavailable(server, SWITCHED_OFF)
        try:
            _, listed = await self._listing(server, afresh=False, is_patient=False)
        except Failure as failure:
            raise _unavailable(server, failure.cause) from None
        return [self._tool(server, each) for each in listed]

    async def check(self, server: Server, *, is_patient: bool = False) -> Health:
        """Asks the server now. With `is_patient`, a program gets all the time that it may take to start."""
        if not server.enabled:
            return Health(server.transport, SWITCHED_OFF)
        try:
            link, listed = await self._listing(server, afresh=True, is_patient=is_patient and bool(server.command))
        except Failure as failure:
            return Health(server.transport, failure.cause)
        tools = [self._tool(server, each) for each in listed]
        return Health(
            link.transport, None, tools, {t.name: _hints(each) for t, each in zip(tools, listed, strict=True)}
        )

    async def aclose(self) -> None:
        await asyncio.gather(*(link.aclose() for link in list(self._unclosed)))

    async def _listing(self, server: Server, *, afresh: bool, is_patient: bool) -> tuple["Link", list["types.Tool"]]:
        if (last := self._links.get(server.id)) and last.server == server:
            if afresh:
                last.forget_tools()
            elif last.failure and _is_paused(last, last.failure):
                raise last.failure.with_traceback(None)
        link = await self._link(server, is_patient=is_patient)
        with suppress(NoSession):
            return link, await link.tools(_PATIENCE_SECONDS)
        link = await self._link(server, is_patient=is_patient)
        return link, await link.tools(_PATIENCE_SECONDS)

    async def _link(self, server: Server, *, is_patient: bool) -> "Link":
        link = self._open(server, self._tls or await self._load())
        if not link.settled.is_set():
            patience = _STDIO_PATIENCE_SECONDS if server.command else _PATIENCE_SECONDS
            try:
                async with asyncio.timeout(None if is_patient else link.began + patience - time.monotonic()):
                    await link.settled.wait()
            except TimeoutError:
                raise NotRun(failures.STARTING) from None
        if link.failure:
            raise NotRun(link.failure.cause)
        return link

    async def _load(self) -> ssl.SSLContext:
        async with self._loading:
            self._tls = self._tls or await asyncio.to_thread(_load_library)
            return self._tls

    def _open(self, server: Server, tls: ssl.SSLContext) -> "Link":
        from sparkx.tools.mcp.link import Link

        if last := self._links.get(server.id):
            if last.server == server and last.is_usable:
                return last
            last.retire(NoSession(failures.CLOSED))
        try:
            credentials = server.credentials(self._secrets)
        except Unavailable as error:
            raise NotRun(error.message) from None
        link = self._links[server.id] = Link(server, credentials, tls)
        self._unclosed.add(link)
        link.task.add_done_callback(lambda _: self._unclosed.discard(link))
        return link

    def _tool(self, server: Server, listed: "types.Tool") -> Tool:
        return Tool(
            f"{server.name}.{storable(listed.name)}",
            storable(listed.description or listed.title or "").strip(),
            {"type": "object", "properties": {}} | listed.inputSchema,
            partial(self._run, server, listed.name),
            seconds=server.timeout,
        )

    async def _run(self, known: Server, name: str, context: Context, arguments: Arguments) -> Output:
        from sparkx.tools.mcp.results import output_of

        server = await store.with_id(self._db, known.id)
        if server is None or not server.enabled:
            raise _unavailable(known, SWITCHED_OFF if server else _DELETED)
        try:
            try:
                result = await self._call(server, name, context, arguments)
            except NoSession:
                result = await self._call(server, name, context, arguments)
        except NotRun as failure:
            raise _unavailable(server, failure.cause) from None
        except Rejected as failure:
            return Output(storable(f"{server.name} rejected the call. {failure}"), is_error=True)
        except Failure as failure:
            text = f"{server.name} gave no result, so the call may or may not have taken effect. {failure}"
            return Output(text, is_error=True, is_uncertain=True)
        return await output_of(result, f"{server.name}-{name}", partial(self._write_file, context.project_id))

    async def _call(self, server: Server, name: str, context: Context, arguments: Arguments) -> "types.CallToolResult":
        link = await self._link(server, is_patient=True)
        return await link.call(name, arguments, context.key, context.scope.principal.name)


def _load_library() -> ssl.SSLContext:
    """Takes most of a second, so it runs in a thread."""
    import httpx

    for module in ("link", "results"):
        importlib.import_module(f"sparkx.tools.mcp.{module}")
    return httpx.create_ssl_context()


def _is_paused(link: "Link", failure: Failure) -> bool:
    """Only a costly attempt is held back. A refused connection is cheap, so a server that is back is seen at once."""
    is_costly = failure.cause == failures.SILENT or link.transport == "stdio" or link.failed_to_open_at > link.began + 2
    return is_costly and time.monotonic() < link.failed_to_open_at + _PAUSE_SECONDS


def _hints(listed: "types.Tool") -> list[str]:
    return [name for name, value in (listed.annotations or ()) if value is True]


def _unavailable(server: Server, cause: Text) -> Unavailable:
    return Unavailable(
        Text(
            f"The MCP server “{server.name}” is not available. {cause.en}",
            f"MCP 服务“{server.name}”不可用。{cause.zh}",
        )
    )

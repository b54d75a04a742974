"""One session with one server, from its opening to its end. Importing this loads the MCP library."""

import asyncio
import logging
import math
import ssl
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

import anyio
from langchain_mcp_adapters.sessions import create_session
from mcp import ClientSession, McpError, types
from pydantic import ValidationError

from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.tools.mcp import failures
from sparkx.tools.mcp.failures import Failure, NoSession, NotRun, Rejected
from sparkx.tools.mcp.store import Credentials, Server, Transport
from sparkx.tools.mcp.variables import filled
from sparkx.tools.mcp.wire import KEY, USER, Wire
from sparkx.tools.tool import Arguments

Answer = TypeVar("Answer")
log = logging.getLogger(__name__)

# A program may have to download itself first.
_OPENING_SECONDS, _STARTING_SECONDS, _CLOSING_SECONDS = 15, 90, 5
_LIST_KEPT_SECONDS, _MOST_PAGES = 60, 200
_STREAM_ERRORS = (anyio.ClosedResourceError, anyio.BrokenResourceError)


@dataclass
class _Waiter:
    wait: asyncio.Timeout
    failure: Failure | None = None


class Link:
    """It opens at once, in a task of its own, because the library must be left by the task that entered it.

    `failure` says why it takes no more requests. Those under way may still finish, and then it closes.
    """

    def __init__(self, server: Server, credentials: Credentials, tls: ssl.SSLContext) -> None:
        self.server, self.transport = server, server.transport
        self.failure: Failure | None = None
        self.began, self.failed_to_open_at = time.monotonic(), -math.inf
        self.settled = asyncio.Event()
        self._credentials, self._tls = credentials, tls
        self._session: ClientSession | None = None
        self._tools: list[types.Tool] = []
        self._listed_at = -math.inf
        self._waiters: dict[int, _Waiter] = {}
        self._notices: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()
        self.task = asyncio.create_task(self._hold())

    @property
    def is_usable(self) -> bool:
        # The library closes this stream when the server goes, and gives no other sign while no request is waiting.
        if self.settled.is_set() and self._session and not self._session._write_stream.statistics().open_send_streams:
            self.retire(NoSession(self._loss))
        return self.failure is None

    async def tools(self, seconds: float) -> list[types.Tool]:
        if time.monotonic() - self._listed_at > _LIST_KEPT_SECONDS:
            try:
                async with asyncio.timeout(seconds):
                    await self._list()
            except TimeoutError:
                # Many servers do one thing at a time, so silence during a call says nothing.
                if not self._waiters:
                    self.failed_to_open_at = time.monotonic()
                    raise self.retire(NotRun(failures.SILENT)) from None
        return self._tools

    async def call(self, name: str, arguments: Arguments, key: str, user: str) -> types.CallToolResult:
        meta = {KEY: key} | ({USER: user} if self.server.identity_header else {})
        params = types.CallToolRequestParams.model_validate({"name": name, "arguments": dict(arguments), "_meta": meta})
        request = types.ClientRequest(types.CallToolRequest(params=params))
        # Not `call_tool`, which throws away the result of a finished write if it strays from its declared schema.
        return await self._ask(lambda session: session.send_request(request, types.CallToolResult))

    def fail(self, request_id: int | None, failure: Failure) -> None:
        if request_id in self._waiters and not (waiter := self._waiters[request_id]).failure:
            waiter.failure = failure
            waiter.wait.reschedule(0)

    def fail_all(self, failure: Failure) -> None:
        for request_id in self._waiters:
            self.fail(request_id, failure)

    def forget_tools(self) -> None:
        self._listed_at = -math.inf

    def retire(self, failure: Failure) -> Failure:
        self.failure = self.failure or failure
        if not self._waiters:
            self._closing.set()
        return failure

    async def aclose(self) -> None:
        self.fail_all(self.retire(Failure(failures.CLOSED)))
        self._closing.set()
        await asyncio.wait([self.task], timeout=_CLOSING_SECONDS)
        await end(self.task)

    @property
    def _loss(self) -> Text:
        return failures.EXITED if self.transport == "stdio" else failures.CLOSED

    async def _hold(self) -> None:
        causes: list[Failure] = []
        try:
            for transport in _transports(self.server):
                self.transport = transport
                try:
                    await self._serve()
                except Exception as error:
                    log.debug("The session with %s ended", self.server.name, exc_info=True)
                    causes.append(self._cause_of(error))
                if self.settled.is_set() or not causes or not isinstance(causes[-1], NoSession):
                    break
        finally:
            self.retire(causes[-1] if causes else NoSession(self._loss))
            self.fail_all(Failure(self._loss))
            if not self.settled.is_set():
                self.failed_to_open_at = time.monotonic()
                self.settled.set()

    async def _serve(self) -> None:
        seconds = _STARTING_SECONDS if self.transport == "stdio" else _OPENING_SECONDS
        async with asyncio.timeout(seconds) as limit, create_session(self._connection()) as self._session:
            greeting = await self._ask(lambda session: session.initialize())
            if greeting.capabilities.tools:
                await self._list()
            limit.reschedule(None)
            self.settled.set()
            await self._closing.wait()
            limit.reschedule(asyncio.get_running_loop().time() + _CLOSING_SECONDS)
            await asyncio.gather(*self._notices)

    def _connection(self) -> Any:
        server, credentials = self.server, self._credentials
        client = types.Implementation(name="SparkX", version=version("sparkx"))
        common = {"transport": self.transport, "session_kwargs": {"message_handler": self._hear, "client_info": client}}
        if self.transport != "stdio":
            wire = Wire(server, credentials, self._tls, self)
            return common | {"url": server.url, "httpx_client_factory": lambda **_: wire}
        program, *arguments = (filled(word, credentials.variables) for word in server.command)
        # Of this process's environment, the library passes on only HOME, PATH and the like.
        own = {
            "command": program,
            "args": arguments,
            "env": dict(credentials.environment),
            "cwd": server.folder or None,
        }
        return common | own | {"encoding_error_handler": "replace"}

    def _cause_of(self, error: BaseException) -> Failure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Failure):
            return error
        if isinstance(error, TimeoutError):
            return NotRun(failures.SILENT)
        if self.transport == "stdio":
            return NotRun(failures.NO_PROGRAM if isinstance(error, OSError) else failures.EXITED)
        return NotRun(failures.NOT_MCP)

    async def _hear(self, message: object) -> None:
        if isinstance(getattr(message, "root", None), types.ToolListChangedNotification):
            self.forget_tools()

    async def _list(self) -> None:
        found: dict[str, types.Tool] = {}
        # Set first, so that news of a change during the listing is not overwritten.
        self._listed_at, params = time.monotonic(), None
        try:
            for _ in range(_MOST_PAGES):
                page = await self._page(params)
                found |= {tool.name: tool for tool in page.tools}
                if not page.nextCursor:
                    break
                params = types.PaginatedRequestParams(cursor=page.nextCursor)
        except BaseException:
            self.forget_tools()
            raise
        self._tools = list(found.values())

    async def _page(self, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return await self._ask(lambda session: session.list_tools(params=params))

    async def _ask(self, request: Callable[[ClientSession], Awaitable[Answer]]) -> Answer:
        if self.failure or not (session := self._session):
            raise NoSession(self._loss)
        # The library does not tell which id it gives a request, and sends no cancellation itself.
        request_id = session._request_id
        waiter = self._waiters[request_id] = _Waiter(asyncio.timeout(None))
        try:
            async with waiter.wait:
                return await request(session)
        except asyncio.CancelledError:
            if self.settled.is_set():
                self._cancel(session, request_id)
            raise
        except (TimeoutError, McpError, ValidationError, *_STREAM_ERRORS) as error:
            failure = waiter.failure or self._failure_of(error)
            if self.settled.is_set() and not isinstance(failure, Rejected):
                self.retire(failure)
            raise failure from None
        finally:
            del self._waiters[request_id]
            if self.failure:
                self.retire(self.failure)

    def _failure_of(self, error: Exception) -> Failure:
        if isinstance(error, _STREAM_ERRORS):
            return NoSession(self._loss)
        if not isinstance(error, McpError):
            return Failure(failures.NOT_MCP)
        if (error.error.code, error.error.message) == (types.CONNECTION_CLOSED, "Connection closed"):
            return Failure(self._loss)
        said = " ".join(error.error.message.split())[:1000]
        return Rejected(Text(f"It answered: {said}", f"它的答复是：{said}"))

    def _cancel(self, session: ClientSession, request_id: int) -> None:
        async def send() -> None:
            notice = types.CancelledNotification(params=types.CancelledNotificationParams(requestId=request_id))
            with suppress(*_STREAM_ERRORS):
                await session.send_notification(types.ClientNotification(notice))

        task = asyncio.create_task(send())
        self._notices.add(task)
        task.add_done_callback(self._notices.discard)


def _transports(server: Server) -> tuple[Transport, ...]:
    if server.transport != "auto":
        return (server.transport,)
    return ("sse", "http") if server.url.rstrip("/").endswith("/sse") else ("http", "sse")

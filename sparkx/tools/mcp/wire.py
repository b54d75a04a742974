"""The HTTP client under a session.

Left to itself, the MCP library has no headers for one call, ends the whole session when one request fails, and waits
for ever when a response breaks off. This client tells the session what became of each request instead.
"""

import json
import re
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol
from urllib.parse import quote

import httpx

from sparkx.tools.mcp import failures
from sparkx.tools.mcp.failures import Failure, NoSession, NotRun
from sparkx.tools.mcp.store import Credentials, Server

# Keys of a call's `_meta`.
USER, KEY = "sparkx/user", "sparkx/idempotency-key"

_EVENT_ID = re.compile(rb"(?m)^id:")
_CONNECT_SECONDS, _QUIET_SECONDS = 10, 300
# Shorter than servers keep a connection: one that closes just as it is reused would leave a call in doubt.
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=2)


class Listener(Protocol):
    def fail(self, request_id: int | None, failure: Failure) -> None: ...
    def fail_all(self, failure: Failure) -> None: ...
    def forget_tools(self) -> None: ...


class _Events(httpx.AsyncByteStream):
    """The library stops reading at the answer, so a stream that is read to its end held none."""

    def __init__(self, response: httpx.Response, ended: Callable[[bool], None]) -> None:
        assert isinstance(response.stream, httpx.AsyncByteStream)
        self._stream, self._ended = response.stream, ended

    async def __aiter__(self) -> AsyncIterator[bytes]:
        can_resume = False
        with suppress(httpx.TransportError):
            async for chunk in self._stream:
                can_resume = can_resume or bool(_EVENT_ID.search(chunk))
                yield chunk
        self._ended(can_resume)

    async def aclose(self) -> None:
        await self._stream.aclose()


class Wire(httpx.AsyncClient):
    def __init__(self, server: Server, credentials: Credentials, tls: ssl.SSLContext, listener: Listener) -> None:
        timeout = httpx.Timeout(_CONNECT_SECONDS, read=server.timeout + _QUIET_SECONDS)
        # A proxy cannot reach this machine's own ports.
        proxied = httpx.URL(server.url).host not in ("localhost", "127.0.0.1", "::1")
        super().__init__(headers=credentials.headers, timeout=timeout, verify=tls, limits=_LIMITS, trust_env=proxied)
        self._identity_header, self._query, self._listener = server.identity_header, credentials.query, listener

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        if self._query and not request.url.query:
            request.url = request.url.copy_with(query=self._query.encode())
        if request.method == "GET":
            return await self._listen(request, options)
        message = json.loads(await request.aread() or "{}")
        request_id = message.get("id") if "method" in message else None
        self._add_headers(request, message.get("params", {}).get("_meta", {}))
        try:
            response = await self._exchange(request, options)
            if request_id is not None and response.is_success and response.status_code != 202:
                await self._watch(response, request_id)
        except Failure as failure:
            self._listener.fail(request_id, failure)
            # The library takes this for "no answer here", and goes on with the other calls.
            return httpx.Response(200 if request.method == "DELETE" else 202, request=request)
        return response

    def _add_headers(self, request: httpx.Request, meta: Mapping[str, str]) -> None:
        if KEY in meta:
            request.headers["Idempotency-Key"] = quote(meta[KEY], safe=":/")
        if USER in meta:
            request.headers[self._identity_header] = quote(meta[USER], safe="@")

    async def _exchange(self, request: httpx.Request, options: Mapping[str, Any]) -> httpx.Response:
        try:
            response = await super().send(request, **options)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise NotRun(failures.UNTRUSTED if "CERTIFICATE" in str(error) else failures.REFUSED) from None
        except httpx.RequestError:
            raise Failure(failures.CLOSED) from None
        onward = response.next_request
        if response.is_success or (
            onward and (onward.method, onward.url.netloc) == (request.method, request.url.netloc)
        ):
            return response
        await response.aclose()
        raise failures.of_status(response.status_code)

    async def _watch(self, response: httpx.Response, request_id: int) -> None:
        def ended(can_resume: bool) -> None:
            if not can_resume:
                self._listener.fail(request_id, Failure(failures.CLOSED))

        if _is_event_stream(response):
            response.stream = _Events(response, ended)
            return
        try:
            body = await response.aread()
        except httpx.RequestError:
            raise Failure(failures.CLOSED) from None
        # Over SSE, the answer comes on the other stream.
        if "json" in response.request.headers["accept"] and b'"jsonrpc"' not in body:
            raise Failure(failures.NOT_MCP)

    async def _listen(self, request: httpx.Request, options: Mapping[str, Any]) -> httpx.Response:
        try:
            response = await self._exchange(request, options)
        except Failure:
            if "last-event-id" in request.headers:
                self._listener.fail_all(Failure(failures.CLOSED))
            raise
        if _is_event_stream(response):
            # The server may have restarted, and its news is missed meanwhile.
            response.stream = _Events(response, lambda _: self._listener.forget_tools())
        elif response.is_success:
            await response.aclose()
            raise NoSession(failures.NOT_MCP)
        return response


def _is_event_stream(response: httpx.Response) -> bool:
    return str(response.headers.get("content-type", "")).lower().startswith("text/event-stream")

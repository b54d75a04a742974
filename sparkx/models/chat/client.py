"""Streamed calls to one OpenAI-compatible server. The client takes nothing from the environment."""

import asyncio
import os
from collections.abc import Callable
from typing import Any, cast

import httpx2
import langsmith
import openai

from sparkx.core.hosts import is_on_this_machine
from sparkx.models.chat.failures import BAD_ADDRESS, CUT, EMPTY, FILTERED, NO_ROOM, Fault, explain, failure
from sparkx.models.chat.reply import Piece, Reply
from sparkx.models.chat.request import Request, body_for
from sparkx.models.endpoint import Endpoint

CONNECT_SECONDS = 5
# How long a finished answer waits for the chunk with its usage.
_USAGE_SECONDS = 2
_CAUGHT_UP_SECONDS = 0.002
# How OpenRouter, vLLM and DeepSeek end an answer that they gave up on.
_GIVEN_UP = ("error", "abort", "insufficient_system_resource")
_UNANSWERED = {"length": NO_ROOM, "content_filter": FILTERED}
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}


class ChatClient:
    def __init__(self, endpoint: Endpoint, api: openai.AsyncOpenAI) -> None:
        self.endpoint = endpoint
        self.api = api

    async def call(
        self,
        request: Request,
        reply: Reply,
        emit: Callable[[Piece], None],
        first_token_seconds: float,
        pause: Callable[[], float] = lambda: 0,
    ) -> None:
        """One request, never retried. Returns once `emit` has had a whole answer, or raises `CallFailure`.

        Once it has caught up with the server, it lets tokens gather for `pause()` seconds and reads them together.
        """
        body = body_for(self.endpoint, request)
        try:
            async with asyncio.timeout(first_token_seconds) as timer:
                await self._stream(body, reply, emit, timer, pause)
        except Exception as error:  # noqa: BLE001 - a server can send anything, and each layer fails its own way.
            if not reply.finish_reason:
                # The original is left out of tracebacks, because servers quote the key in their errors.
                raise explain(self.endpoint, error, replying=bool(reply.generated)) from None
        if not reply.finish_reason or reply.finish_reason in _GIVEN_UP:
            raise failure(self.endpoint, CUT if reply.generated else EMPTY)
        if rest := reply.finish(cut_short=reply.finish_reason in _UNANSWERED):
            emit(rest)
        if not reply.answered:
            reason = _UNANSWERED.get(reply.finish_reason)
            raise failure(self.endpoint, reason, Fault.REQUEST) if reason else failure(self.endpoint, EMPTY)

    async def _stream(
        self,
        body: dict[str, Any],
        reply: Reply,
        emit: Callable[[Piece], None],
        timer: asyncio.Timeout,
        pause: Callable[[], float],
    ) -> None:
        """Only a token moves the deadline: a busy server can send keep-alives and empty chunks for ever."""
        now, begun = asyncio.get_running_loop().time, False
        # As plain dictionaries, which keep the fields that the SDK does not know and cost less than its models.
        stream = await self.api.post(
            "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
        )
        read_at, has_paused = now(), False
        async with stream:
            async for chunk in stream:
                had_finished, has_waited = reply.finish_reason, now() - read_at > _CAUGHT_UP_SECONDS
                if piece := reply.read(cast(dict[str, Any], chunk)):
                    begun = True
                    emit(piece)
                if begun and piece is not None:
                    timer.reschedule(now() + self.endpoint.timeout_seconds)
                elif reply.finish_reason and not had_finished:
                    timer.reschedule(now() + _USAGE_SECONDS)
                # The first read after a pause takes a moment too, with all that has gathered still behind it.
                if has_waited and piece and not has_paused and (seconds := pause()):
                    await asyncio.sleep(seconds)
                    has_paused = True
                elif has_waited:
                    has_paused = False
                read_at = now()

    async def aclose(self) -> None:
        await self.api.close()


def connect(endpoint: Endpoint) -> ChatClient:
    _switch_off_langsmith()
    try:
        api = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key="set by the HTTP client",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=_http_client(endpoint),
        )
    except (httpx2.InvalidURL, ValueError, ImportError):  # A SOCKS proxy needs a package that may be missing.
        raise failure(endpoint, BAD_ADDRESS, Fault.SETUP) from None
    return ChatClient(endpoint, api)


def _http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    async def set_headers(request: httpx2.Request) -> None:
        # The SDK adds an organisation, a project and custom headers from OPENAI_* variables meant for other programs.
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if endpoint.key:
            request.headers["authorization"] = f"Bearer {endpoint.key}"

    # A redirect would carry the key to another server.
    return httpx2.AsyncClient(
        event_hooks={"request": [set_headers]},
        follow_redirects=False,
        trust_env=not is_on_this_machine(endpoint.base_url),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
    )


def _switch_off_langsmith() -> None:
    """Otherwise a variable left over from another project would upload every prompt."""
    langsmith.configure(enabled=False)
    # With tracing off, LangChain refuses to run while one of these retired switches is set.
    for name in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):
        os.environ.pop(name, None)

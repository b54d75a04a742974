"""A LangChain chat model for one OpenAI-compatible server, which takes nothing from the environment."""

import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any, Self, cast
from urllib.parse import urlsplit

import httpx2
import langsmith
import openai
from langchain_core.callbacks import AsyncCallbackManagerForLLMRun
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import Field, InstanceOf, model_validator

from sparkx.core.text import storable
from sparkx.models.chat.failures import BAD_ADDRESS, CUT, EMPTY, explain, failure
from sparkx.models.chat.thinking import ThinkingFilter
from sparkx.models.endpoint import Endpoint

CONNECT_SECONDS = 5
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}


class CompatibleChat(BaseChatOpenAI):
    """Streams the answer alone, with usage once at the end. Every failure is a `ModelFailure`."""

    endpoint: InstanceOf[Endpoint] = Field(exclude=True)

    @model_validator(mode="after")
    def validate_environment(self) -> Self:
        """Replaces the step that builds clients from OPENAI_* and LangSmith variables: `connect` brings its own."""
        return self

    async def aclose(self) -> None:
        await self.root_async_client.close()

    async def raw_chunks(
        self, messages: list[BaseMessage], stop: list[str] | None = None, **options: Any
    ) -> AsyncGenerator[ChatGenerationChunk]:
        """As the server sent them, inline reasoning included."""
        replying = finished = False
        stream = cast(AsyncGenerator[ChatGenerationChunk], super()._astream(messages, stop, **options))
        try:
            async with aclosing(stream):
                async for chunk in stream:
                    replying = True
                    finished |= bool((chunk.generation_info or {}).get("finish_reason"))
                    yield chunk
        except Exception as error:  # noqa: BLE001 - a server can send anything, and each layer fails its own way.
            # The original is left out of tracebacks, because servers quote the key in their errors.
            raise explain(self.endpoint, error, replying=replying) from None
        if not finished:
            raise failure(self.endpoint, CUT if replying else EMPTY)

    async def _astream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> AsyncIterator[ChatGenerationChunk]:
        thinking = ThinkingFilter(self.endpoint.starts_thinking)
        answered, usage = False, None
        ending: dict[str, Any] = {}
        async with aclosing(self.raw_chunks(messages, stop, **options)) as chunks:
            async for chunk in chunks:
                # Some servers repeat running totals on every chunk, which LangChain would add up.
                usage = getattr(chunk.message, "usage_metadata", None) or usage
                ending |= chunk.generation_info or {}
                text = thinking.feed(storable(chunk.text))
                calls = getattr(chunk.message, "tool_call_chunks", [])
                if text or calls:
                    answered = True
                    yield ChatGenerationChunk(message=AIMessageChunk(content=text, tool_call_chunks=calls))
        rest = thinking.finish()
        if not (answered or rest):
            raise failure(self.endpoint, EMPTY)
        last = AIMessageChunk(content=rest, usage_metadata=usage, chunk_position="last")
        yield ChatGenerationChunk(message=last, generation_info=ending)

    async def _agenerate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: AsyncCallbackManagerForLLMRun | None = None,
        **options: Any,
    ) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages, stop, **options))


def connect(endpoint: Endpoint) -> CompatibleChat:
    _switch_off_langsmith()
    try:
        client = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key="set by the HTTP client",
            max_retries=0,
            timeout=httpx2.Timeout(endpoint.timeout_seconds, connect=CONNECT_SECONDS),
            http_client=_http_client(endpoint),
        )
    except (httpx2.InvalidURL, ValueError, ImportError):  # A SOCKS proxy needs a package that may be missing.
        raise failure(endpoint, BAD_ADDRESS) from None
    return CompatibleChat(
        endpoint=endpoint,
        model=endpoint.model,
        root_async_client=client,
        async_client=client.chat.completions,
        stream_usage=True,
        stream_chunk_timeout=endpoint.timeout_seconds,
        use_responses_api=False,
        output_version="v0",
    )


def _http_client(endpoint: Endpoint) -> httpx2.AsyncClient:
    async def set_headers(request: httpx2.Request) -> None:
        # The SDK adds an organisation, a project and custom headers from OPENAI_* variables meant for other programs.
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if endpoint.key:
            request.headers["authorization"] = f"Bearer {endpoint.key}"

    # A proxy cannot reach this machine's own ports, and a redirect would carry the key to another server.
    on_this_machine = urlsplit(endpoint.base_url).hostname in ("localhost", "127.0.0.1", "::1")
    return httpx2.AsyncClient(
        event_hooks={"request": [set_headers]},
        follow_redirects=False,
        trust_env=not on_this_machine,
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
    )


def _switch_off_langsmith() -> None:
    """Otherwise a variable left over from another project would upload every prompt."""
    langsmith.configure(enabled=False)
    # With tracing off, LangChain refuses to run while one of these retired switches is set.
    for name in ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER"):
        os.environ.pop(name, None)

"""Try a chat model, and learn what its server tells about it."""

import asyncio
import time
from typing import Any

import openai

from sparkx.models.chat.client import ChatClient, connect
from sparkx.models.chat.failures import EMPTY, SILENT, CallFailure, Fault, explain, failure
from sparkx.models.chat.reply import Reply
from sparkx.models.chat.request import Request
from sparkx.models.endpoint import Endpoint
from sparkx.models.profiles import profile_named

# Long enough for a local server to load the model first.
REPLY_SECONDS = 60
LISTING_SECONDS = 5
_ENOUGH_TOKENS = 500
_UNREADABLE = (LookupError, TypeError, ValueError, AttributeError)


async def try_reply(client: ChatClient) -> tuple[float, bool]:
    """The seconds until the first token, and whether the reply began inside reasoning that no tag opened."""
    request = Request([{"role": "user", "content": "Reply with the one word: ready"}], max_tokens=_ENOUGH_TOKENS)
    reply, started = Reply(client.endpoint), time.monotonic()
    waits: list[float] = []
    # A model that is still reasoning when the time or the tokens run out has shown that it works.
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            await client.call(request, reply, lambda _: waits.append(time.monotonic() - started), REPLY_SECONDS + 1)
    except TimeoutError:
        if not waits:
            raise failure(client.endpoint, SILENT, Fault.SILENCE) from None
    except CallFailure:
        if reply.finish_reason != "length":
            raise
    return waits[0] if waits else time.monotonic() - started, reply.thinking.saw_lone_closing_tag


async def list_models(endpoint: Endpoint) -> list[str]:
    """The ids of the server's models, of every kind. Raises `ModelFailure`."""
    client = await asyncio.to_thread(connect, endpoint)
    try:
        return sorted({str(entry["id"]) for entry in (await _get(client, "/models"))["data"] or ()})
    except (openai.APIError, TimeoutError) as error:
        raise explain(endpoint, error, replying=False) from None
    except _UNREADABLE:
        raise failure(endpoint, EMPTY) from None
    finally:
        await client.aclose()


async def learn_context(client: ChatClient) -> int | None:
    """The context size that the server gives for the model. The protocol has no such field, so many give none."""
    endpoint = client.endpoint
    try:
        if path := profile_named(endpoint.profile).loaded_models_path:
            loaded = await _get(client, endpoint.base_url.rstrip("/").removesuffix("/v1") + path)
            names = (endpoint.model, f"{endpoint.model}:latest")
            (entry,) = (entry for entry in loaded["models"] if entry["name"] in names)
        else:
            entries = (await _get(client, "/models"))["data"]
            # llama.cpp serves its one model under any id.
            (entry,) = [entry for entry in entries if entry["id"] == endpoint.model][:1] or entries
        # As vLLM, OpenRouter and Ollama, Groq and llama.cpp name it.
        sizes = [entry.get(name) for name in ("max_model_len", "context_length", "context_window")]
        sizes.append((entry.get("meta") or {}).get("n_ctx"))
    except (openai.APIError, TimeoutError, *_UNREADABLE):
        return None
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


async def _get(client: ChatClient, path: str) -> Any:
    async with asyncio.timeout(LISTING_SECONDS):
        return await client.api.get(path, cast_to=object)

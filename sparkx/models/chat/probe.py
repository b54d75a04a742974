"""Try a chat model, and learn what its server tells about it."""

import asyncio
import time
from contextlib import aclosing

import openai
from langchain_core.messages import HumanMessage

from sparkx.models.chat.client import CompatibleChat
from sparkx.models.chat.failures import EMPTY, SILENT, failure
from sparkx.models.chat.thinking import ThinkingFilter

# Long enough for a local server to load the model first.
REPLY_SECONDS = 60
LISTING_SECONDS = 5
_ENOUGH_CHUNKS = 500


async def try_reply(client: CompatibleChat) -> tuple[float, bool]:
    """The seconds until the first chunk, and whether the reply began inside reasoning that no tag opened."""
    started = time.monotonic()
    waited, pieces = 0.0, []
    chunks = client.raw_chunks([HumanMessage("Reply with the one word: ready")])
    try:
        async with asyncio.timeout(REPLY_SECONDS), aclosing(chunks):
            async for chunk in chunks:
                waited = waited or time.monotonic() - started
                pieces.append(chunk.text)
                if len(pieces) == _ENOUGH_CHUNKS:
                    break
            else:
                if not "".join(pieces).strip():
                    raise failure(client.endpoint, EMPTY)
    except TimeoutError:
        if not pieces:
            raise failure(client.endpoint, SILENT) from None
    thinking = ThinkingFilter()
    thinking.feed("".join(pieces))
    return waited, thinking.saw_lone_closing_tag


async def learn_context(client: CompatibleChat) -> int | None:
    """The context size in the server's list of models. The protocol has no such field, so many servers give none."""
    try:
        listing = await client.root_async_client.get("/models", cast_to=object, options={"timeout": LISTING_SECONDS})
        entries = listing["data"]
        # llama.cpp serves its one model under any id.
        entry = next((entry for entry in entries if entry["id"] == client.endpoint.model), None)
        if entry is None:
            (entry,) = entries
        # As vLLM, OpenRouter, Groq and llama.cpp name it.
        sizes = [entry.get(name) for name in ("max_model_len", "context_length", "context_window")]
        sizes.append((entry.get("meta") or {}).get("n_ctx"))
    except (openai.APIError, LookupError, TypeError, ValueError, AttributeError):
        return None
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)

"""Server-sent events."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Any

from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from sparkx.api.errors import error_body
from sparkx.core.errors import SparkXError, explained
from sparkx.core.text import Language

STREAMED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}

_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}

Source = AsyncGenerator[Any, None]


def frame(name: str, data: Mapping[str, Any], number: int | None = None) -> str:
    # ASCII only, because some clients also split lines at Unicode line separators.
    return f"id: {number}\n" * (number is not None) + f"event: {name}\ndata: {json.dumps(data)}\n\n"


def event_stream(frames: AsyncIterator[str], language: Language, source: Source | None = None) -> StreamingResponse:
    """A failure ends it with an `error` event."""
    return stream_of(frames, lambda error: frame("error", error_body(error, language)), source)


def stream_of(
    frames: AsyncIterator[str], error_frame: Callable[[SparkXError], str], source: Source | None
) -> StreamingResponse:
    """A client that hangs up leaves the `source` of the frames suspended. It is closed, which stops the model."""

    async def up_to_a_failure() -> AsyncIterator[str]:
        try:
            async for each in frames:
                yield each
        except Exception as error:  # noqa: BLE001
            yield error_frame(explained(error))

    closing = BackgroundTask(_close, source) if source else None
    return StreamingResponse(up_to_a_failure(), headers=_HEADERS, media_type="text/event-stream", background=closing)


async def _close(source: Source) -> None:
    """Starlette would take the bare `aclose` for a blocking function, and never await it."""
    await source.aclose()

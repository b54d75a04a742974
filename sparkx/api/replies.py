"""A turn's events as an HTTP reply: whole, or as server-sent events."""

import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import asdict
from typing import Any
from uuid import UUID

from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask

from sparkx.api.errors import error_body
from sparkx.core.errors import UNEXPECTED, SparkXError
from sparkx.core.events import (
    Answer,
    CallStatus,
    Citation,
    Notice,
    QuickReply,
    Reasoning,
    Reset,
    Route,
    Stage,
    Started,
    Status,
    Token,
    ToolStep,
    TurnEvent,
    Usage,
)
from sparkx.core.text import Language

logger = logging.getLogger(__name__)

STREAMED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {}}}}


class Streamable(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stream: bool = Field(False, description="Reply with server-sent events. The last, `done`, holds the whole reply.")
    resets: bool = Field(
        False,
        description="The client discards the text so far on a `reset` event, so a model may fail in mid-stream unseen.",
    )

    @property
    def is_resettable(self) -> bool:
        return self.resets or not self.stream


class NoticeReply(BaseModel):
    code: str
    message: str


class StepReply(BaseModel):
    id: UUID
    tool: str
    arguments: dict[str, Any]
    status: CallStatus
    result: str | None = Field(description="Null once a document behind it may no longer be read.")
    files: list[str] = Field(description="The paths that it wrote in the workspace.")
    milliseconds: float | None
    is_edited: bool
    is_uncertain: bool = Field(description="It gave no result, and may have taken effect.")


class CitationReply(BaseModel):
    n: int
    kb: str
    document: str
    page: int | None
    quote: str


class AskReply(BaseModel):
    answer: str
    status: Status
    route: Route
    citations: list[CitationReply]
    unsupported: list[str] = Field(description="The sentences of the answer that its sources do not seem to support.")
    notices: list[NoticeReply]
    replies: list[QuickReply] = Field(description="Choices to offer. Send the `message` of one as the next question.")
    steps: list[StepReply] = Field(description="Tool calls. Answer one that is `waiting` at /approvals/{id}.")
    run_id: UUID | None
    conversation_id: UUID
    trace_id: UUID
    usage: Usage


async def reply_with(events: AsyncGenerator[TurnEvent, None], body: Streamable, language: Language) -> Response:
    if not body.stream:
        async with aclosing(events):
            reply = await anext(event async for event in events if isinstance(event, Answer))
        return JSONResponse(reply.as_data(language))
    # Taken before the headers are sent, so that a bad request still gets its status.
    first = await anext(events)
    return StreamingResponse(
        _server_sent(first, events, language),
        media_type="text/event-stream",
        headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
        # A client that hangs up leaves the turn suspended. Closing it stops the model.
        background=BackgroundTask(_close, events),
    )


async def _close(events: AsyncGenerator[TurnEvent, None]) -> None:
    await events.aclose()


async def _server_sent(first: TurnEvent, rest: AsyncIterator[TurnEvent], language: Language) -> AsyncIterator[str]:
    yield _frame(*_named_data(first, language))
    try:
        async for event in rest:
            yield _frame(*_named_data(event, language))
    except SparkXError as error:
        yield _frame("error", error_body(error, language))
    except Exception:
        logger.exception("A streamed answer failed")
        yield _frame("error", error_body(SparkXError(UNEXPECTED), language))


def _named_data(event: TurnEvent, language: Language) -> tuple[str, dict[str, Any]]:
    match event:
        case Started():
            return "start", {"conversation_id": str(event.conversation_id), "trace_id": str(event.trace_id)}
        case Stage():
            return "stage", event.as_data()
        case Token():
            return "token", asdict(event)
        case Reasoning():
            return "reasoning", asdict(event)
        case Reset():
            return "reset", {}
        case Citation():
            return "citation", event.as_data()
        case Notice():
            return "notice", event.as_data(language)
        case ToolStep():
            return "step", event.as_data()
        case Answer():
            if event.status == "stopped" and (cause := next((n for n in event.notices if n.is_error), None)):
                return "error", {"error": cause.as_data(language)}
            return "done", event.as_data(language)


def _frame(name: str, data: dict[str, Any]) -> str:
    # ASCII only, because some clients also split lines at Unicode line separators.
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"

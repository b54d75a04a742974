"""A turn's events as an HTTP reply: whole, or as server-sent events."""

import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from dataclasses import asdict
from typing import Any
from uuid import UUID

from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask

from sparkx.api.errors import error_body
from sparkx.api.hanging_up import final_answer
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

Shown = Callable[[TurnEvent, Language], dict[str, Any]]

_NAMES: Mapping[type, str] = {
    Started: "start",
    Stage: "stage",
    Token: "token",
    Reasoning: "reasoning",
    Reset: "reset",
    Citation: "citation",
    Notice: "notice",
    ToolStep: "step",
    Answer: "done",
}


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


class PathStepReply(BaseModel):
    source: str
    label: str = Field(description="Empty for a link: the document titled `source` mentions the name `target`.")
    target: str
    kb: str
    document: str = Field(description="The one that states this step.")


class PathReply(BaseModel):
    n: int = Field(description="The citation to whose passage the graph led by these steps.")
    steps: list[PathStepReply]


class AskReply(BaseModel):
    answer: str
    status: Status
    route: Route
    citations: list[CitationReply]
    paths: list[PathReply]
    unsupported: list[str] = Field(description="The sentences of the answer that its sources do not seem to support.")
    notices: list[NoticeReply]
    replies: list[QuickReply] = Field(description="Choices to offer. Send the `message` of one as the next question.")
    steps: list[StepReply] = Field(description="Tool calls. Answer one that is `waiting` at /approvals/{id}.")
    run_id: UUID | None
    conversation_id: UUID
    message_id: UUID = Field(description="For /messages/{id}/feedback.")
    trace_id: UUID
    usage: Usage


async def reply_with(
    events: AsyncGenerator[TurnEvent, None], body: Streamable, language: Language, shown: Shown | None = None
) -> Response:
    """`shown` takes the place of `data_of`, for a route whose reply has another form."""
    shown = shown or data_of
    if not body.stream:
        return JSONResponse(shown(await final_answer(events), language))
    # Taken before the headers are sent, so that a bad request still gets its status.
    first = await anext(events)
    response = event_stream(_frames(first, events, language, shown), language)
    # A client that hangs up leaves the turn suspended. Closing it stops the model.
    response.background = BackgroundTask(_close, events)
    return response


def event_stream(frames: AsyncIterator[str], language: Language) -> StreamingResponse:
    """A failure ends it with an `error` event."""
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_up_to_a_failure(frames, language), media_type="text/event-stream", headers=headers)


def frame(name: str, data: Mapping[str, Any], number: int | None = None) -> str:
    # ASCII only, because some clients also split lines at Unicode line separators.
    return f"id: {number}\n" * (number is not None) + f"event: {name}\ndata: {json.dumps(data)}\n\n"


def data_of(event: TurnEvent, language: Language) -> dict[str, Any]:
    match event:
        case Token() | Reasoning() | Reset():
            return asdict(event)
        case Notice() | Answer():
            return event.as_data(language)
    return event.as_data()


async def _close(events: AsyncGenerator[TurnEvent, None]) -> None:
    await events.aclose()


async def _up_to_a_failure(frames: AsyncIterator[str], language: Language) -> AsyncIterator[str]:
    try:
        async for each in frames:
            yield each
    except SparkXError as error:
        yield frame("error", error_body(error, language))
    except Exception:
        logger.exception("A stream of events failed")
        yield frame("error", error_body(SparkXError(UNEXPECTED), language))


async def _frames(
    first: TurnEvent, rest: AsyncIterator[TurnEvent], language: Language, shown: Shown
) -> AsyncIterator[str]:
    yield frame(_NAMES[type(first)], shown(first, language))
    async for event in rest:
        notices = event.notices if isinstance(event, Answer) and event.status == "stopped" else ()
        if cause := next((notice for notice in notices if notice.is_error), None):
            yield frame("error", {"error": cause.as_data(language)})
        else:
            yield frame(_NAMES[type(event)], shown(event, language))

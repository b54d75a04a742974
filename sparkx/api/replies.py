"""A turn's events as an HTTP reply: whole, or as server-sent events."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing
from dataclasses import asdict
from typing import Any
from uuid import UUID

from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, ConfigDict, Field

from sparkx.agents.turn_state import Events
from sparkx.api.streams import event_stream, frame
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


async def reply_with(events: Events, body: Streamable, language: Language, shown: Shown | None = None) -> Response:
    """`shown` takes the place of `data_of`, for a route whose reply has another form."""
    shown = shown or data_of
    if not body.stream:
        return JSONResponse(shown(await final_answer(events), language))
    # Taken before the headers are sent, so that a bad request still gets its status.
    first = await anext(events)
    return event_stream(_frames(first, events, language, shown), language, events)


async def final_answer(events: Events) -> Answer:
    async with aclosing(events):
        return await anext(event async for event in events if isinstance(event, Answer))


def data_of(event: TurnEvent, language: Language) -> dict[str, Any]:
    match event:
        case Token() | Reasoning() | Reset():
            return asdict(event)
        case Notice() | Answer():
            return event.as_data(language)
    return event.as_data()


async def _frames(
    first: TurnEvent, rest: AsyncIterator[TurnEvent], language: Language, shown: Shown
) -> AsyncIterator[str]:
    yield frame(_NAMES[type(first)], shown(first, language))
    async for event in rest:
        if isinstance(event, Answer) and event.status == "stopped" and event.failure:
            yield frame("error", {"error": event.failure.as_data(language)})
        else:
            yield frame(_NAMES[type(event)], shown(event, language))

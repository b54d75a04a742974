"""Searching and asking."""

import json
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import asdict
from datetime import date
from typing import Any
from uuid import UUID

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import scope_of, usable
from sparkx.agents.turn import Question, answer
from sparkx.api.caller import Caller
from sparkx.api.errors import error_body
from sparkx.conversations import store
from sparkx.core.errors import UNEXPECTED, SparkXError
from sparkx.core.events import (
    Answer,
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
    TurnEvent,
    Usage,
)
from sparkx.core.text import Language
from sparkx.knowledge import bases
from sparkx.retrieval.filters import Filters
from sparkx.retrieval.search import traced_search
from sparkx.retrieval.settings import MOST_RESULTS, Mode

logger = logging.getLogger(__name__)
router = APIRouter()

_ALL_BASES = "Default: every knowledge base that the caller may read."


class FiltersRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    documents: list[str] = Field([], max_length=1000, description="Only the documents with these names.")
    metadata: dict[str, str] = Field({}, max_length=50, description="Only documents that have all these values.")
    after: date | None = Field(None, description="Only documents of this day or later.")
    before: date | None = Field(None, description="Only documents from before this day.")

    def filters(self) -> Filters:
        return Filters(self.documents, self.metadata, self.after, self.before)


class SearchRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str
    kbs: list[str] | None = Field(None, max_length=100, description=_ALL_BASES)
    top_k: int = Field(10, ge=1, le=MOST_RESULTS)
    agent: str | None = Field(None, description="Search with this agent's settings.")
    mode: Mode | None = None
    filters: FiltersRequest = FiltersRequest()


class Passage(BaseModel):
    kb: str
    document: str
    page: int | None
    text: str
    score: float = Field(ge=0, le=1)


class NoticeReply(BaseModel):
    code: str
    message: str


class SearchReply(BaseModel):
    results: list[Passage]
    notices: list[NoticeReply]
    trace_id: UUID


class AskRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str
    agent: str | None = None
    kbs: list[str] | None = Field(None, max_length=100, description=_ALL_BASES)
    filters: FiltersRequest = FiltersRequest()
    conversation_id: UUID | None = Field(None, description="From an earlier reply, to go on with that conversation.")
    stream: bool = Field(False, description="Reply with server-sent events. The last, `done`, holds the whole reply.")
    resets: bool = Field(
        False,
        description="The client discards the text so far on a `reset` event, so a model may fail in mid-stream unseen.",
    )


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
    conversation_id: UUID
    trace_id: UUID
    usage: Usage


@router.post("/search")
async def search(call: Caller, body: SearchRequest) -> SearchReply:
    """The passages that the chat would answer from, best first."""
    scope = await bases.narrow(call.db, await call.scope(), body.kbs or ())
    agent = (await usable(call.db, call.principal, body.agent or DEFAULT_AGENT)).settings
    scope = await scope_of(call.db, scope, agent)
    settings = agent.changed({"top_k": body.top_k, "mode": body.mode or agent.mode})
    found, trace_id = await traced_search(
        call.db, call.services.models, scope, body.query, settings, body.filters.filters()
    )
    return SearchReply(
        results=[Passage(**hit.as_data()) for hit in found.hits],
        notices=[NoticeReply(**notice.as_data(call.language)) for notice in found.notices],
        trace_id=trace_id,
    )


@router.post("/ask", response_model=AskReply, responses={200: {"content": {"text/event-stream": {}}}})
async def ask(call: Caller, body: AskRequest) -> Response:
    """Answer a question, with sources."""
    agent = body.agent
    if body.conversation_id:
        await store.get(call.db, call.principal, body.conversation_id)
        agent = agent or await store.agent_of(call.db, call.principal, body.conversation_id)
    agent, resettable = agent or DEFAULT_AGENT, body.resets or not body.stream
    question = Question(
        body.question,
        body.conversation_id,
        agent=agent,
        kbs=body.kbs or (),
        filters=body.filters.filters(),
        resettable=resettable,
    )
    events = answer(call.db, call.services.models, call.principal, question)
    if not body.stream:
        async with aclosing(events):
            reply = await anext(event async for event in events if isinstance(event, Answer))
        return JSONResponse(reply.as_data(call.language))
    # Taken before the headers are sent, so that a bad request still gets its status.
    first = await anext(events)
    return StreamingResponse(
        _server_sent(first, events, call.language),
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
        case Answer():
            if event.status == "stopped" and (cause := next((n for n in event.notices if n.is_error), None)):
                return "error", {"error": cause.as_data(language)}
            return "done", event.as_data(language)


def _frame(name: str, data: dict[str, Any]) -> str:
    # ASCII only, because some clients also split lines at Unicode line separators.
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"

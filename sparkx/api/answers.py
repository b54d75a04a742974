"""Searching and asking."""

from datetime import date
from functools import partial
from uuid import UUID

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import scope_of, usable
from sparkx.agents.turn import Question, answer
from sparkx.api.caller import Asker, Searcher
from sparkx.api.hanging_up import while_connected
from sparkx.api.replies import AskReply, NoticeReply, Streamable, reply_with
from sparkx.api.retries import Data, RetryKey, answered_once
from sparkx.api.streams import STREAMED
from sparkx.commands.call import Call
from sparkx.conversations import outcomes, store
from sparkx.core.events import Started, TurnEvent
from sparkx.knowledge import bases
from sparkx.retrieval.filters import Filters
from sparkx.retrieval.search import traced_search
from sparkx.retrieval.settings import MOST_RESULTS, Mode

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


class SearchReply(BaseModel):
    results: list[Passage]
    notices: list[NoticeReply]
    trace_id: UUID


class QuestionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str
    agent: str | None = None
    kbs: list[str] | None = Field(None, max_length=100, description=_ALL_BASES)
    filters: FiltersRequest = FiltersRequest()
    conversation_id: UUID | None = Field(None, description="From an earlier reply, to go on with that conversation.")


class AskRequest(Streamable, QuestionRequest):
    pass


@router.post("/search")
async def search(call: Searcher, body: SearchRequest) -> SearchReply:
    """The passages that the chat would answer from, best first."""
    asked = await usable(call.db, call.principal, body.agent or DEFAULT_AGENT)
    agent, scope = asked.settings, await bases.narrow(call.db, await call.scope(asked.name), body.kbs or ())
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


@router.post("/ask", response_model=AskReply, responses=STREAMED)
async def ask(request: Request, call: Asker, body: AskRequest, key: RetryKey = None) -> Response:
    """Answer a question, with sources."""
    events = answer(call.services, call.principal, await question_of(call, body))
    reply = partial(reply_with, body=body, language=call.language)
    if key is None:
        return await while_connected(request, reply(events))
    return await answered_once(call, key, body, events, reply=reply, note_of=_place_of, recall=partial(_recalled, call))


async def question_of(call: Call, body: QuestionRequest) -> Question:
    agent = body.agent
    if body.conversation_id:
        await store.get(call.db, call.principal, body.conversation_id)
        agent = agent or await store.agent_of(call.db, call.principal, body.conversation_id)
    return Question(
        body.question,
        body.conversation_id,
        agent=agent or DEFAULT_AGENT,
        kbs=body.kbs or (),
        filters=body.filters.filters(),
        resettable=not isinstance(body, Streamable) or body.is_resettable,
    )


def _place_of(event: TurnEvent) -> Data | None:
    """No copy of the answer is kept, so a retry reads it under the rights of that moment."""
    return event.as_data() if isinstance(event, Started) else None


async def _recalled(call: Call, place: Data) -> Data | None:
    found = await outcomes.of_turn(call.db, call.principal, UUID(place["conversation_id"]), UUID(place["message_id"]))
    # One that broke off is what a retry is for, unless a tool may have been called.
    return found.as_data(call.language) if found and (found.status != "stopped" or found.run_id) else None

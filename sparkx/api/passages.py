"""Answering from the caller's own passages."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from sparkx.agents import supplied
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.api.caller import Asker
from sparkx.api.hanging_up import while_connected
from sparkx.api.replies import NoticeReply, Streamable, data_of, reply_with
from sparkx.api.retries import Data, RetryKey, answered_once
from sparkx.api.streams import STREAMED
from sparkx.core.events import Answer, Citation, Started, Status, TurnEvent, Usage
from sparkx.core.text import Language

router = APIRouter()


class GivenPassage(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(min_length=1, max_length=8000)
    title: str = Field("", max_length=500, description="The model reads it too.")
    id: str | None = Field(None, max_length=500, description="The caller's own. It comes back in citations.")


class AnswerRequest(Streamable):
    question: str
    passages: list[GivenPassage] = Field(min_length=1, max_length=100, description="The best first.")
    agent: str | None = Field(None, description="Answer with this agent's prompt and model.")


class PassageCitation(BaseModel):
    n: int = Field(description="The marker in the answer.")
    index: int = Field(description="The place in `passages`, from 0.")
    id: str | None
    title: str
    quote: str


class AnswerReply(BaseModel):
    answer: str
    status: Status
    citations: list[PassageCitation]
    unsupported: list[str] = Field(description="The sentences of the answer that the passages do not seem to support.")
    notices: list[NoticeReply]
    usage: Usage


@router.post("/answer", response_model=AnswerReply, responses=STREAMED)
async def answer_from_passages(request: Request, call: Asker, body: AnswerRequest, key: RetryKey = None) -> Response:
    """Answer a question from the passages that come with it. Nothing is searched, and no conversation is kept."""
    passages = [supplied.Passage(each.text, each.title) for each in body.passages]
    agent, wording = body.agent or DEFAULT_AGENT, _Wording(body.passages)
    events = supplied.answer(
        call.services, call.principal, body.question, passages, agent, resettable=body.is_resettable
    )
    reply = partial(reply_with, body=body, language=call.language, shown=wording.data_of)
    if key is None:
        return await while_connected(request, reply(events))

    def note_of(event: TurnEvent) -> Data | None:
        is_whole = isinstance(event, Answer) and event.status != "stopped"
        return wording.data_of(event, call.language) if is_whole else None

    return await answered_once(call, key, body, events, reply=reply, note_of=note_of, recall=_as_noted)


async def _as_noted(note: Data) -> Data:
    return note


@dataclass(frozen=True)
class _Wording:
    passages: Sequence[GivenPassage]

    def data_of(self, event: TurnEvent, language: Language) -> dict[str, Any]:
        match event:
            case Started():
                return {}
            case Citation():
                given = self.passages[index := supplied.index_of(event)]
                return {"n": event.n, "index": index, "id": given.id, "title": given.title, "quote": event.quote}
            case Answer():
                whole = {
                    name: data for name, data in event.as_data(language).items() if name in AnswerReply.model_fields
                }
                return whole | {"citations": [self.data_of(each, language) for each in event.citations]}
        return data_of(event, language)

"""Chat completions and the list of models."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import Response
from pydantic import BaseModel

from sparkx.agents import waiting_flows
from sparkx.agents.store import Agent, askable, usable
from sparkx.agents.turn import Question, answer
from sparkx.api.caller import Asker, for_end_user
from sparkx.api.hanging_up import while_connected
from sparkx.api.openai_chat.pictures import pictures_of
from sparkx.api.openai_chat.reply import Completion, Writer
from sparkx.api.openai_chat.request import CompletionRequest
from sparkx.api.replies import final_answer
from sparkx.api.streams import STREAMED, stream_of
from sparkx.commands.call import Call
from sparkx.core.events import Started

router = APIRouter()


class ModelEntry(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "sparkx"
    name: str
    description: str


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelEntry]


@router.get("/models")
async def list_models(call: Asker) -> ModelList:
    """The agents and flows that the caller may use."""
    return ModelList(data=[_entry(agent) for agent in await askable(call.db, call.principal)])


@router.get("/models/{model}")
async def get_model(call: Asker, model: str) -> ModelEntry:
    return _entry(await usable(call.db, call.principal, model))


@router.post("/chat/completions", response_model=Completion, responses=STREAMED)
async def complete_chat(request: Request, call: Asker, body: CompletionRequest) -> Completion | Response:
    """An agent's answer to the last message, with the earlier ones as its history."""
    body.refuse_the_impossible()
    asked, brought = body.question(), body.brought()
    call = await _for_user(call, body.user)
    question = Question(
        asked.text,
        await waiting_flows.conversation_for(call.db, call.principal, body.model, body.kbs or (), brought.history),
        agent=body.model,
        kbs=body.kbs or (),
        pictures=await pictures_of(call.services, asked),
        resettable=not body.stream,
        brought=brought,
    )
    events = answer(call.services, call.principal, question)
    if not body.stream:
        finished = await while_connected(request, final_answer(events))
        return Writer(body, call.language, finished.message_id).whole(finished)
    # Taken before the headers are sent, so that a bad request still gets its status.
    started = await anext(events)
    assert isinstance(started, Started)
    writer = Writer(body, call.language, started.message_id)
    return stream_of(writer.chunks(events), writer.error_chunk, events)


async def _for_user(call: Call, user: str | None) -> Call:
    """Many clients send `user` unasked, so a key without the scope is not refused. The header comes first."""
    may_name_one = call.key and "end-users" in call.key.scopes and call.principal == call.key.holder
    return await for_end_user(call, user) if user and may_name_one else call


def _entry(agent: Agent) -> ModelEntry:
    return ModelEntry(id=agent.name, name=agent.settings.title or agent.name, description=agent.settings.description)

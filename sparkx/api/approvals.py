"""Tool calls that wait for the caller, and answering them."""

import json
from typing import Any
from uuid import UUID

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import BaseModel, ConfigDict, Field

from sparkx.agents.turn import decide
from sparkx.api.caller import Asker
from sparkx.api.replies import AskReply, StepReply, Streamable, reply_with
from sparkx.api.streams import STREAMED
from sparkx.commands.call import Call
from sparkx.runs import calls
from sparkx.runs.decisions import Decision, Verdict, arguments_from

router = APIRouter()


class Approval(StepReply):
    run_id: UUID


class Approvals(BaseModel):
    approvals: list[Approval]


class GivenDecision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision: Verdict = Field(
        description="A call that is `waiting` takes approve or reject. One that `needs_checking` takes done, retry or"
        " reject."
    )
    arguments: dict[str, Any] | None = Field(None, description="With approve: use these in place of the model's.")
    note: str = Field("", max_length=2000, description="With reject or done: passed on to the model.")

    def on(self, call: Call, call_id: UUID) -> Decision:
        arguments = None if self.arguments is None else arguments_from(json.dumps(self.arguments))
        return Decision(call_id, self.decision, call.door, arguments, self.note)


class DecisionRequest(Streamable, GivenDecision):
    pass


@router.get("/approvals")
async def list_approvals(call: Asker) -> Approvals:
    """The tool calls that wait for the key's user."""
    waiting = await calls.awaiting(call.db, call.principal)
    return Approvals(approvals=[Approval(run_id=each.run_id, **each.as_step().as_data()) for each in waiting])


@router.post("/approvals/{call_id}", response_model=AskReply, responses=STREAMED)
async def answer_approval(call: Asker, call_id: UUID, body: DecisionRequest) -> Response:
    """Decide on a call. The reply is the rest of its answer, as from /ask. A second decision gets 409."""
    events = decide(call.services, call.principal, body.on(call, call_id), resettable=body.is_resettable)
    return await reply_with(events, body, call.language)

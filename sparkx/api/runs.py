"""Long work: runs that are submitted, then polled or followed."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from time import monotonic
from typing import Annotated, Any
from uuid import UUID

from fastapi import APIRouter, Header, Query
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import BaseModel, Field

from sparkx.access import audit, standing, users
from sparkx.agents import submitting
from sparkx.api.answers import QuestionRequest, question_of
from sparkx.api.approvals import GivenDecision
from sparkx.api.caller import Asker
from sparkx.api.replies import AskReply, NoticeReply, StepReply
from sparkx.api.retries import REPLAYED, RetryKey, claimed
from sparkx.api.streams import STREAMED, event_stream, frame
from sparkx.api.transfers import DOWNLOAD
from sparkx.commands import run as commands
from sparkx.commands.call import Call
from sparkx.conversations import outcomes
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.runs import following, reports, store
from sparkx.runs.budget import Kind
from sparkx.runs.journal import closing_number
from sparkx.runs.store import AT_WORK, Run, RunStatus
from sparkx.storage.database import Database
from sparkx.workflows import steps as flow_steps
from sparkx.workflows.research.files import Format, report_of
from sparkx.workflows.teams import mail

router = APIRouter(prefix="/runs")

# Proxies close a connection that is silent for long.
_QUIET_SECONDS = 15
_FOLLOWED = STREAMED | {204: {"description": "`Last-Event-ID` is that of `done`, and nothing has happened since."}}


class Submitted(BaseModel):
    run_id: UUID
    conversation_id: UUID
    status: RunStatus = Field(description="As it was on submission.")


class RunSummary(BaseModel):
    run_id: UUID
    kind: str
    status: RunStatus
    agent: str
    question: str
    conversation_id: UUID
    created_at: datetime
    limits: dict[Kind, int]
    spent: dict[Kind, float]


class NodeReply(BaseModel):
    key: str = Field(description="The node's name, after those of the loops and sub-flows round it.")
    kind: str
    title: str
    status: flow_steps.StepStatus
    port: str | None = Field(description="The branch that it took.")
    input: Any = Field(description="Null once a source of the run is lost, like `output`.")
    output: dict[str, Any] | None
    failures: int
    milliseconds: float
    model_calls: int
    tokens: int
    cost: float | None


class MessageReply(BaseModel):
    id: UUID
    team: str = Field(description="The key of the team's node.")
    sender: str
    receivers: list[str]
    time: datetime
    text: str = Field(description="Empty once a source of the run is lost.")


class RunReply(RunSummary):
    steps: list[StepReply]
    nodes: list[NodeReply] = Field(description="Of a flow, in the order in which they began.")
    messages: list[MessageReply] = Field(description="Of a flow's agent teams.")
    output: str | None = Field(description="The text of `reply`.")
    reply: AskReply | None = Field(description="Null while it works, and if it ended before it began to answer.")
    error: NoticeReply | None = Field(description="Why it failed.")


class Runs(BaseModel):
    runs: list[RunSummary]


@router.post("", status_code=202, response_model=Submitted)
async def submit_run(call: Asker, body: QuestionRequest, key: RetryKey = None) -> Response:
    """Submit a question. The reply to what a run asked back goes on with that run, under the same id."""
    async with claimed(call, key, "run", body.model_dump()) as claim:
        if claim and claim.earlier:
            return _accepted(claim.earlier, REPLAYED)

        async def remember(tx: Database, run: Run) -> None:
            if claim:
                await claim.note(_submitted(run), tx)

        run = await submitting.submit(call.services, call.principal, await question_of(call, body), remember)
    return _accepted(_submitted(run), {})


@router.get("")
async def list_runs(call: Asker, limit: Annotated[int, Query(ge=1, le=200)] = 30) -> Runs:
    """The caller's runs: open ones first, then the newest."""
    return Runs(runs=[RunSummary(**reports.summary(run)) for run in await store.recent(call.db, call.principal, limit)])


@router.get("/{run_id}")
async def show_run(call: Asker, run_id: UUID) -> RunReply:
    """A run, and its answer once it has ended or waits for the caller."""
    return RunReply(**await _report(call, await store.get(call.db, call.principal, run_id)))


@router.get("/{run_id}/events", response_class=StreamingResponse, responses=_FOLLOWED)
async def follow_run(
    call: Asker,
    run_id: UUID,
    after: Annotated[int, Header(alias="Last-Event-ID", ge=0, lt=2**31, description="Leave out those up to it.")] = 0,
) -> Response:
    """Server-sent events, from the beginning. The last, `done`, holds the run once it ends or waits."""
    run = await store.get(call.db, call.principal, run_id)
    if after > closing_number(run):
        raise InvalidInput(
            Text(
                f"This run has sent no event {after}. Send the id of the last one that you got, or no Last-Event-ID.",
                f"此运行没有编号为 {after} 的事件。请发送最后收到的事件编号，或不带 Last-Event-ID。",
            )
        )
    if after == closing_number(run) and run.status not in AT_WORK:
        # The status by which an EventSource knows not to connect again.
        return Response(status_code=204)
    return event_stream(_frames(call, run, after), call.language)


@router.get("/{run_id}/report", response_class=Response, responses=DOWNLOAD)
async def download_report(call: Asker, run_id: UUID, format: Format = "md") -> Response:
    """Download a finished run's answer with its sources, as Markdown, HTML or docx."""
    report = await report_of(call.db, call.principal, await store.get(call.db, call.principal, run_id), format)
    return Response(report.content, headers=report.headers, media_type=report.media_type)


@router.post("/{run_id}/stop", status_code=202)
async def stop_run(call: Asker, run_id: UUID) -> RunReply:
    """Stop a run. One that is working ends within a second or so, and keeps its answer so far."""
    # Not through the registry, which is closed to end users.
    await commands.stop(call, str(run_id))
    named = {"line": f"run stop {run_id}", "key": call.key and call.key.name}
    await audit.record(call.db, call.principal, door=call.door, action="run stop", arguments=named, outcome="ok")
    return await show_run(call, run_id)


@router.post("/{run_id}/approvals/{call_id}", status_code=202)
async def decide_for_run(call: Asker, run_id: UUID, call_id: UUID, body: GivenDecision) -> RunReply:
    """Decide on a call, and leave the rest to the run. A second decision gets 409."""
    await submitting.decide(call.services, call.principal, run_id, body.on(call, call_id))
    return await show_run(call, run_id)


def _submitted(run: Run) -> dict[str, Any]:
    return {"run_id": str(run.id), "conversation_id": str(run.conversation_id), "status": "queued"}


def _accepted(data: dict[str, Any], headers: dict[str, str]) -> Response:
    return JSONResponse(data, 202, {"Location": f"/api/v1/runs/{data['run_id']}", **headers})


async def _report(call: Call, run: Run) -> dict[str, Any]:
    visited, steps, _ = await flow_steps.readable(call.db, call.principal, run)
    made = {"steps": [step.as_data() for step in steps], "nodes": [each.as_data() for each in visited]}
    made["messages"] = [each.as_data() for each in await mail.readable(call.db, call.principal, run)]
    outcome = await outcomes.of_run(call.db, call.principal, run)
    return reports.summary(run) | made | outcome.as_data(call.language)


async def _frames(call: Call, run: Run, after: int) -> AsyncIterator[str]:
    db, reader, last_sent = call.db, call.principal, monotonic()
    while True:
        batches = standing.while_valid(db, reader, following.follow(db, run, after, call.language))
        async with aclosing(batches):
            async for entries in batches:
                if entries or monotonic() - last_sent > _QUIET_SECONDS:
                    yield "".join(frame(each.kind, each.data, each.number) for each in entries) or ":\n\n"
                    after, last_sent = entries[-1].number if entries else after, monotonic()
        # It may have been taken up again since, as by an approval in the chat, and may even have ended.
        followed, run = run, await store.get(db, reader, run.id)
        if run.status not in AT_WORK and run.last_event == followed.last_event:
            await standing.check(db, reader)
            call = replace(call, principal=await users.principal_of(db, reader.id))
            yield frame("done", RunReply(**await _report(call, run)).model_dump(mode="json"), closing_number(run))
            return

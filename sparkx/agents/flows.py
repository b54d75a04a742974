"""The turn of a flow. It is handed to the workers as a run, and whoever asked follows that run's log."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from uuid import UUID, uuid4

from psycopg.types.json import Json
from pydantic import BaseModel

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope
from sparkx.agents.acting import runs
from sparkx.agents.acting.endings import AWAITED_RUN
from sparkx.agents.history import Exchange
from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn_state import Events, Turn
from sparkx.conversations import outcomes
from sparkx.core.errors import Conflict, InvalidInput, SparkXError, Unavailable
from sparkx.core.events import Reset, Stage, Started, Token, ToolStep, TurnEvent
from sparkx.core.text import Language, Text, storable
from sparkx.knowledge import bases
from sparkx.runs import calls, decisions, following, plans, queue, reports, store
from sparkx.runs.budget import Kind
from sparkx.runs.decisions import Decision
from sparkx.runs.journal import Entry
from sparkx.runs.store import AT_WORK, FLOW, NotWaiting, Run
from sparkx.storage.database import Database

HTTP_CALL = "HTTP "

_STOPPING_SECONDS = 5
_FIXED_REQUEST = Text("A flow's request cannot be edited. Approve or reject it.", "流程的请求不能修改。请批准或拒绝。")
_BROKE_OFF = Text(
    "The answer broke off and is being written again. /run shows it.", "回答中断，正在重新生成。可用 /run 查看。"
)


class Version(BaseModel):
    """`number` is None for a draft. The requests of one that `is_trusted` need no approval."""

    flow_id: int
    number: int | None
    text: str
    is_trusted: bool


class Begun(BaseModel):
    """All that a run keeps to, however often it is taken up. `bases` and `documents` narrow its person's scope."""

    version: Version
    question: str
    language: Language
    kbs: list[str]
    filters: dict[str, Any]
    resettable: bool
    limits: dict[Kind, int]
    history: list[Exchange] | None = None
    bases: list[int] | None = None
    documents: list[int] | None = None
    # The settings that an evaluation tries.
    trial: AgentSettings | None = None


async def published(db: Database, principal: Principal, flow_id: int, name: str) -> Version:
    row = await db.row(
        "SELECT flow_id, number, text, is_trusted OR author_id IS NOT DISTINCT FROM %s AS is_trusted"
        " FROM flows JOIN flow_versions ON flow_id = id AND number = published WHERE id = %s",
        [principal.account.id, flow_id],
    )
    if row is None:
        raise Conflict(
            Text(
                f"“{name}” is not a published flow. Its editors can publish it with /flow publish.",
                f"“{name}”不是已发布的流程。其编辑者可用 /flow publish 发布。",
            )
        )
    return Version(**row)


async def begun_of(db: Database, run: Run) -> Begun:
    return Begun.model_validate(await db.value("SELECT begun FROM flow_runs WHERE run_id = %s", [run.id]))


async def hand_in(
    tx: Database,
    turn: Turn,
    *,
    history: Sequence[Exchange] | None = None,
    draft: Version | None = None,
    within: Scope | None = None,
) -> Run:
    """For the transaction that stores the question. The reply to what a run asked goes on with that run."""
    principal = turn.scope.principal
    if not draft and (resumed := await answered(tx, turn)):
        return resumed
    await queue.require_room(tx, principal)
    begun = Begun(
        version=draft or await published(tx, principal, turn.agent_id, turn.agent_name),
        question=turn.question,
        language=turn.language,
        kbs=[storable(name) for name in turn.kbs],
        filters=turn.filters.as_data(),
        resettable=turn.resettable,
        limits=runs.limits_of(turn.agent),
        history=None if history is None else list(history),
        bases=list(within.levels) if within else None,
        documents=list(within.only_documents) if within and within.only_documents is not None else None,
        trial=turn.agent if turn.is_trial else None,
    )
    named: dict[str, Any] = {"agent": turn.agent_name, "title": turn.question, "kind": FLOW, "status": "queued"}
    state = _state(principal, 0)
    run = await store.create(tx, principal, turn.stored_in, turn.message_id, limits=begun.limits, state=state, **named)
    await tx.execute(
        "INSERT INTO flow_runs (run_id, begun) VALUES (%s, %s)", [run.id, Json(begun.model_dump(mode="json"))]
    )
    await runs.hold_place(tx, turn, run)
    await queue.add(tx, run)
    return run


async def decide(db: Database, principal: Principal, run: Run, decision: Decision) -> Run:
    """The run is queued once nothing else in it waits for a decision."""
    async with db.transaction() as tx:
        await tx.execute("SELECT FROM runs WHERE id = %s FOR NO KEY UPDATE", [run.id])
        if (run := await store.get(tx, principal, run.id)).status != "needs_input":
            raise NotWaiting
        call = await calls.get(tx, principal, decision.call_id, run.id)
        if call.tool == plans.PLAN and decision.arguments is not None:
            decision = replace(decision, arguments=plans.edited(call.arguments, decision.arguments))
            await bases.narrow(tx, await reports.scope_of(tx, principal, run), (decision.arguments or {})["kbs"])
        decisions.apply(decision, call)
        # The flow's stored keys go with it, so its caller must not choose where.
        if call.is_edited and call.tool.startswith(HTTP_CALL):
            raise InvalidInput(_FIXED_REQUEST)
        await decisions.record(tx, principal, decision, call)
        return await queued_unless_undecided(tx, principal, run)


async def queued_unless_undecided(tx: Database, principal: Principal, run: Run) -> Run:
    if any(each.status in ("waiting", "needs_checking") for each in await calls.of_run(tx, run.id)):
        return run
    return await queue.again(tx, run, run.message_id, _state(principal, run.last_event), run.limits)


async def resume(db: Database, principal: Principal, run: Run) -> Run:
    """For one that was stopped or has failed. Its finished nodes stay, and it gets its budget afresh."""
    limits = {kind: limit + round(run.spent.get(kind, 0)) for kind, limit in (await begun_of(db, run)).limits.items()}
    await queue.require_room(db, principal)
    async with db.transaction() as tx:
        return await queue.again(tx, run, run.message_id, _state(principal, run.last_event), limits)


async def followed(db: Database, principal: Principal, run: Run, *, resettable: bool = True) -> Events:
    """Up to the stored answer. Closing it before that stops the run, unless this process is shutting down."""
    assert run.conversation_id
    assert run.message_id
    has_written = False
    try:
        yield Started(run.conversation_id, run.message_id, UUID(run.state.get("trace_id") or uuid4().hex))
        yield Stage(FLOW)
        async with aclosing(following.follow(db, run, run.state.get("since", run.last_event), "en")) as batches:
            async for entries in batches:
                for event in filter(None, map(_event_of, entries)):
                    if isinstance(event, Reset) and has_written and not resettable:
                        raise Unavailable(_BROKE_OFF)
                    has_written |= isinstance(event, Token)
                    if has_written or not isinstance(event, Reset):
                        yield event
    except (asyncio.CancelledError, GeneratorExit):
        if not db.peers.is_leaving:
            await asyncio.shield(_stopped(db, run.id))
        raise
    outcome = await outcomes.of_run(db, principal, await store.get(db, principal, run.id))
    if outcome.answer is None:
        raise NotWaiting
    closing: list[TurnEvent] = [*outcome.answer.notices, *outcome.answer.citations, outcome.answer]
    for event in closing:
        yield event


async def answered(tx: Database, turn: Turn) -> Run | None:
    """None unless the turn's question is the reply for which a run waits."""
    run = await store.by_id(tx, UUID(turn.awaited[AWAITED_RUN])) if AWAITED_RUN in turn.awaited else None
    if not (run and run.status == "needs_input"):
        return None
    unsettled = [call for call in await calls.of_run(tx, run.id) if call.status in calls.UNSETTLED]
    if (asking := next((call for call in unsettled if call.status == "asking"), None)) is None:
        return None
    run = await queue.again(tx, run, turn.message_id, _state(turn.scope.principal, run.last_event), run.limits)
    asking.status, asking.result = "done", turn.question
    for call in unsettled:
        call.message_id = turn.message_id
        await calls.save(tx, call)
    await runs.hold_place(tx, turn, run)
    return run


def _state(principal: Principal, last_event: int) -> dict[str, Any]:
    asked = {"key_id": principal.key_id, "asked_at": datetime.now(UTC).timestamp()}
    return asked | {"since": last_event, "trace_id": str(uuid4())}


def _event_of(entry: Entry) -> TurnEvent | None:
    """Notices come with the stored answer, which has them in both languages."""
    match entry.kind:
        case "stage":
            return Stage(**entry.data)
        case "token":
            return Token(entry.data["text"])
        case "reset":
            return Reset()
        case "step":
            typed: dict[str, Any] = {"id": UUID(entry.data["id"]), "files": tuple(entry.data["files"])}
            return ToolStep(**entry.data | typed)
    return None


async def _stopped(db: Database, run_id: UUID) -> None:
    """It waits a little, so that whoever stopped it finds the answer as far as it came."""
    with suppress(SparkXError, TimeoutError):
        if (run := await store.by_id(db, run_id)) and run.status in AT_WORK:
            await runs.stop(db, run)
            async with asyncio.timeout(_STOPPING_SECONDS):
                while (await store.progress(db, run_id))[0] in AT_WORK:  # noqa: ASYNC110 - in any process.
                    await asyncio.sleep(0.1)

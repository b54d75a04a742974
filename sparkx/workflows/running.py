"""A worker's part in a flow's run: taking it up, and going on until it ends or waits."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import replace
from importlib import import_module
from uuid import UUID

from psycopg.types.json import Json

from sparkx.access import standing
from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.agents.acting import endings, runs
from sparkx.agents.acting.resuming import SOURCES_LOST
from sparkx.agents.acting.runs import is_fatal
from sparkx.agents.finishing import stored
from sparkx.agents.flows import Begun, Version
from sparkx.agents.relaying import left_in, relayed
from sparkx.agents.turn import Question, Trial, prepare
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import Forbidden, NotFound, SparkXError
from sparkx.core.events import Notice, Stage
from sparkx.core.text import Text, joined, say
from sparkx.knowledge import sources
from sparkx.retrieval.filters import Filters
from sparkx.retrieval.found import Hit
from sparkx.runs import calls, store
from sparkx.runs.budget import Budget, BudgetSpent
from sparkx.runs.lease import Lease
from sparkx.runs.store import FLOW, Run
from sparkx.tools.workspace import projects
from sparkx.workflows import pinning, steps
from sparkx.workflows.execution import Execution, FlowRuntime, Frame, Waiting
from sparkx.workflows.shape import shape_of

_SAID_NOTHING = Text("The flow ended without an answer.", "流程已结束，但没有给出回答。")
_REPLACED = Text("The flow that this run belongs to was deleted.", "此运行所属的流程已被删除。")


def go_on(runtime: FlowRuntime, principal: Principal, run: Run) -> Events:
    """Under the person's present rights."""
    return standing.while_valid(runtime.db, principal, _go_on(runtime, principal, run))


async def _go_on(runtime: FlowRuntime, principal: Principal, run: Run) -> Events:
    db, begun = runtime.db, await flows.begun_of(runtime.db, run)
    # Before the lease is taken: the import holds up this process's renewals.
    await asyncio.to_thread(import_module, "sparkx.workflows.engine")
    turn = await _turn_of(runtime, principal, run, begun)
    subflows = await _subflows(turn, run, begun.version)
    await _restore_sources(turn, run)
    async with db.transaction() as tx:
        run = await store.take_up(tx, run, turn.message_id, run.state)
        await runs.hold_place(tx, turn, run)
        known = {step.key: step for step in await steps.of_run(tx, run.id)}
    turn.lease = Lease(db, run, Budget(run.limits, run.spent), turn.halted)
    execution = Execution(runtime, turn, turn.lease, subflows, known, is_trial=begun.trial is not None)
    execution.is_narrowed = bool(
        begun.kbs or begun.bases is not None or turn.scope.only_documents is not None or turn.agent.knowledge == "none"
    )
    async with aclosing(stored(turn, _events(execution, begun), is_new=False)) as events:
        async for event in events:
            yield event


async def _turn_of(runtime: FlowRuntime, principal: Principal, run: Run, begun: Begun) -> Turn:
    assert run.conversation_id
    assert run.message_id
    filters = Filters.from_data(begun.filters)
    asked = Question(begun.question, run.conversation_id, begun.language, agent=run.agent, kbs=begun.kbs)
    trial = Trial(begun.trial) if begun.trial else None
    turn = await prepare(runtime, principal, replace(asked, filters=filters, trial=trial), run.conversation_id)
    # Unlike an agent's trial it is stored, so that its result can be fetched from the worker.
    turn.is_trial = False
    if turn.agent_id != begun.version.flow_id:
        raise NotFound(_REPLACED)
    turn.scope = turn.scope if begun.bases is None else turn.scope.narrowed_to(begun.bases)
    turn.scope = turn.scope if begun.documents is None else turn.scope.within(begun.documents)
    turn.history = turn.history if begun.history is None else begun.history
    turn.route, turn.resettable, turn.was_written = "flow", begun.resettable, True
    turn.message_id, turn.trace.id = run.message_id, UUID(run.state["trace_id"])
    turn.question_id = await turn.db.value("SELECT reply_to FROM messages WHERE id = %s", [run.message_id])
    turn.project_id = (await projects.current(turn.db, principal)).id
    return turn


async def _subflows(turn: Turn, run: Run, version: Version) -> Mapping[str, Version]:
    if not (called := await asyncio.to_thread(pinning.called_by, version.text)):
        return {}
    if not (kept := await turn.db.value("SELECT subflows FROM flow_runs WHERE run_id = %s", [run.id])):
        found = await pinning.pinned(turn.db, turn.scope.principal, called, [run.agent])
        kept = await turn.db.value(
            "UPDATE flow_runs SET subflows = coalesce(subflows, %s) WHERE run_id = %s RETURNING subflows",
            [Json({name: each.model_dump() for name, each in found.items()}), run.id],
        )
    return {name: Version(**each) for name, each in kept.items()}


async def _restore_sources(turn: Turn, run: Run) -> None:
    query = "SELECT sources, documents FROM flow_runs JOIN runs ON id = run_id WHERE id = %s"
    [(chunk_ids, documents)] = await turn.db.tuples(query, [run.id])
    found = await sources.of_chunks(turn.db, turn.scope, chunk_ids)
    if found.keys() != set(chunk_ids) or await calls.lost_among(turn.db, turn.scope, documents):
        raise Forbidden(SOURCES_LOST)
    turn.prompted, turn.named_documents = [Hit(found[each], 1.0, None) for each in chunk_ids], set(documents)


async def _events(run: Execution, begun: Begun) -> Events:
    turn = run.turn
    run.said += [
        step.output["text"]
        for step in run.steps.values()
        if step.kind == "answer" and step.input and step.output and step.status == "done"
        if step.message_id == turn.message_id and step.input["is_shown"]
    ]
    run.show()
    with turn.trace.span(FLOW) as span:
        working, halted = asyncio.create_task(_within_time(run, begun)), asyncio.create_task(turn.halted.wait())
        async with aclosing(relayed(run.events, halted, working)) as events:
            async for event in events:
                yield event
    yield Stage(FLOW, span.milliseconds)
    async with aclosing(_ending(run, working)) as events:
        async for event in events:
            yield event


async def _within_time(run: Execution, begun: Begun) -> None:
    from sparkx.workflows import engine

    budget, frame = run.lease.budget, Frame(begun.version, shape_of(begun.version.text), begun.question)
    try:
        async with asyncio.timeout(budget.left("seconds")):
            await engine.run_flow(run, frame)
    except TimeoutError:
        raise budget.error("seconds") from None


async def _ending(run: Execution, working: "asyncio.Task[None]") -> Events:
    turn, error = run.turn, None if working.cancelled() else working.exception()
    for event in left_in(run.events):
        yield event
    if working.cancelled():
        turn.status = "stopped"
    elif isinstance(error, Waiting):
        pending = [call for call in await calls.of_run(turn.db, run.lease.run.id) if call.status in calls.FOR_A_PERSON]
        for event in endings.waiting(turn, pending):
            yield event
    elif isinstance(error, SparkXError) and not is_fatal(error):
        turn.status = "stopped"
        yield turn.note(_notice(error, run.lease.run.id))
    elif error:
        raise error
    elif not turn.pieces:
        turn.status = "no_evidence"
        yield turn.write(say(_SAID_NOTHING, turn.language))
    elif _is_an_empty_report(run):
        turn.status = "no_evidence"


def _is_an_empty_report(run: Execution) -> bool:
    reports = (step.output for step in run.steps.values() if step.kind == "research" and step.output)
    return any(each.get("found") is False and run.said == [each["text"]] for each in reports)


def _notice(error: SparkXError, run_id: UUID) -> Notice:
    resume = Notice(error.code, error.message, True, f"run resume {run_id}", Text("Resume the run", "继续运行"))
    if isinstance(error, BudgetSpent):
        setting = runs.LIMITS[error.kind]
        fix = Text(f"Resume the run, or raise the flow's {setting}.", f"可继续运行，或调高流程的 {setting}。")
        return replace(resume, code=f"budget_{error.kind}", text=joined([error.message, fix]), is_error=False)
    return resume

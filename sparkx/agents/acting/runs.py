"""The beginning and the end of a turn's run. A turn becomes one with its first tool call, unless it was submitted."""

from dataclasses import replace

from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn_state import Turn
from sparkx.conversations import answers
from sparkx.core.errors import SparkXError
from sparkx.core.events import Answer, Notice, Route, ToolStep, TurnEvent, Usage
from sparkx.core.text import Text
from sparkx.runs import calls, store
from sparkx.runs.budget import Budget, Kind
from sparkx.runs.lease import Lease, LeaseLost
from sparkx.runs.store import Run, RunStatus
from sparkx.storage.database import DATABASE_DOWN, Database
from sparkx.tools.workspace import projects

LIMITS: dict[Kind, str] = {
    "model_calls": "max_model_calls",
    "tool_calls": "max_tool_calls",
    "tokens": "max_run_tokens",
    "searches": "max_searches",
    "seconds": "max_seconds",
}
UNDER_WAY = Notice(
    "under_way",
    Text(
        "This answer is still being worked on. If its server stopped, it goes on by itself after the restart.",
        "这个回答仍在处理中。若服务器已停止，重启后会自动继续。",
    ),
)


def limits_of(agent: AgentSettings) -> dict[Kind, int]:
    return {kind: getattr(agent, setting) for kind, setting in LIMITS.items()}


def is_fatal(error: SparkXError) -> bool:
    """Nothing more can be recorded after it."""
    return isinstance(error, LeaseLost) or error.message == DATABASE_DOWN


async def begin(turn: Turn, transcript: Transcript, budget: Budget) -> Lease:
    principal = turn.scope.principal
    turn.project_id = transcript.project_id = (await projects.current(turn.db, principal)).id
    if lease := turn.lease:
        lease.budget = budget
        async with lease.writing(lambda: transcript.stored(turn.prompted)) as tx:
            await hold_place(tx, turn, lease.run)
        return lease
    async with turn.db.transaction() as tx:
        conversation_id = None if turn.is_trial else turn.stored_in
        run = await store.create(
            tx,
            principal,
            conversation_id,
            turn.message_id,
            agent=turn.agent_name,
            title=turn.question,
            limits=budget.limits,
            state=transcript.stored(turn.prompted),
        )
        await hold_place(tx, turn, run)
    turn.lease = Lease(turn.db, run, budget, turn.halted)
    return turn.lease


async def hold_place(tx: Database, turn: Turn, run: Run) -> None:
    """An answer is stored while the run works, so that its steps have a place in the conversation after a crash."""
    if turn.question_id:
        ids = turn.stored_in, turn.message_id, turn.trace.id
        route: Route = "flow" if turn.is_flow else "tool"
        draft = Answer(*ids, "", "stopped", route, (), (UNDER_WAY,), (), Usage(), agent=turn.agent_name)
        draft = replace(draft, run_id=run.id, project_id=turn.project_id)
        await answers.save(tx, turn.scope.principal, draft, turn.question_id, {})


def logged(turn: Turn, event: TurnEvent) -> TurnEvent:
    if turn.lease:
        turn.lease.journal.has_read(documents=turn.documents, chunks=(each.chunk_id for each in turn.citations))
        turn.lease.journal.record(event)
    return event


async def settled(tx: Database, turn: Turn, lease: Lease, answer: Answer) -> Answer:
    """For the transaction that stores the answer, so that the run and its answer always agree."""
    status = _status_of(answer)
    if status == "needs_input" and not await calls.any_for_a_person(tx, lease.run.id):
        # It only asks which reading was meant, and the reply to that is a turn of its own.
        status = "finished"
    await lease.leave(tx, status)
    if status != "needs_input":
        await calls.abandon(tx, lease.run.id, turn.idempotent_tools)
    steps = (await calls.steps_by_message(tx, turn.scope, [answer.message_id])).get(answer.message_id, [])
    if turn.is_trial:
        await store.delete(tx, lease.run.id)
    notices = (*answer.notices, *dict.fromkeys(_doubt(step) for step in steps if step.is_uncertain))
    return replace(answer, steps=tuple(steps), notices=notices, run_id=lease.run.id, project_id=turn.project_id)


async def end(db: Database, run: Run, error: SparkXError | None) -> bool:
    """For a run that nobody holds. False if somebody has taken it up since it was read."""
    async with db.transaction() as tx:
        if not await store.end(tx, run, error):
            return False
        await calls.abandon(tx, run.id)
        if run.message_id:
            notices = [Notice.of(error)] if error else []
            await answers.mark_stopped(tx, run.message_id, notices)
    return True


async def stop(db: Database, run: Run) -> None:
    """One that is working is stopped by its own process, within a second or so."""
    if not (run.status in ("queued", "needs_input") and await end(db, run, None)):
        await store.ask_to_stop(db, run.id)


def _status_of(answer: Answer) -> RunStatus:
    if answer.status == "stopped":
        return "failed" if answer.failure else "stopped"
    return "needs_input" if answer.status == "needs_input" else "finished"


def _doubt(step: ToolStep) -> Notice:
    return Notice(
        "uncertain_call",
        Text(
            f"{step.tool} began and gave no result, so it may have taken effect. Check before asking for it again.",
            f"{step.tool} 已开始执行但没有返回结果，可能已经生效。再次请求前请先核实。",
        ),
    )

"""Leaving a question, or the rest of an answer, to the workers. What can be refused is refused before it is queued."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing
from uuid import UUID, uuid4

from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.agents import turn as turns
from sparkx.agents.acting import resuming, runs
from sparkx.agents.acting.endings import AWAITED_RUN
from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.turn import Question
from sparkx.agents.turn_state import Runtime, Turn
from sparkx.conversations.ordering import own_turn
from sparkx.runs import calls, queue, store
from sparkx.runs.decisions import Decision
from sparkx.runs.store import Run
from sparkx.storage.database import Database

OnQueued = Callable[[Database, Run], Awaitable[None]]


async def submit(runtime: Runtime, principal: Principal, question: Question, on_queued: OnQueued) -> Run:
    """The reply to what a run asked goes on with that run. `on_queued` shares the transaction that queues it."""
    db, conversation_id = runtime.db, question.conversation_id or uuid4()
    await queue.require_room(db, principal)
    turn = await turns.prepare(runtime, principal, question, conversation_id)
    if AWAITED_RUN in turn.awaited and not turn.is_flow:
        async with own_turn(db, principal, conversation_id):
            turn.question_id = await turns.store_question(db, turn, question)
            if await resuming.after_an_answer(turn) and (lease := turn.lease):
                async with aclosing(lease), db.transaction() as tx:
                    await queue.hand_over(tx, lease.run.id, lease.run.epoch)
                    await on_queued(tx, lease.run)
                return lease.run
    async with db.transaction() as tx:
        turn.question_id = turn.question_id or await turns.store_question(tx, turn, question)
        run = await (flows.hand_in if turn.is_flow else _queued)(tx, turn)
        await on_queued(tx, run)
    return run


async def decide(runtime: Runtime, principal: Principal, run_id: UUID | str, decision: Decision) -> None:
    """Returns once the decision is recorded."""
    db = runtime.db
    run = await store.get(db, principal, run_id)
    await calls.get(db, principal, decision.call_id, run.id)
    if run.kind == store.FLOW:
        await flows.decide(db, principal, run, decision)
        return
    async with aclosing(turns.go_on(runtime, principal, run, decision)) as events:
        await anext(events)
        if await calls.any_for_a_person(db, run.id):
            # Nothing can begin yet, and the run must be waiting again when the next decision comes.
            async for _ in events:
                pass
        else:
            await queue.hand_over(db, run.id, (await store.get(db, principal, run.id)).epoch)


async def _queued(tx: Database, turn: Turn) -> Run:
    run = await store.create(
        tx,
        turn.scope.principal,
        turn.stored_in,
        turn.message_id,
        agent=turn.agent_name,
        title=turn.question,
        limits=runs.limits_of(turn.agent),
        state=Transcript.of(turn).model_copy(update={"is_only_asked": True}).stored(()),
        status="queued",
    )
    await queue.add(tx, run)
    return run

"""Taking up a run again: after an approval, an answer to its question, or a crash."""

from contextlib import aclosing
from dataclasses import replace

from sparkx.agents.acting import answering, endings, runs
from sparkx.agents.acting.offer import Offer
from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.acting.work import Work
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import Forbidden, NotFound, Unavailable
from sparkx.core.text import Text, joined
from sparkx.knowledge import sources
from sparkx.retrieval.found import Hit
from sparkx.runs import calls, decisions, store
from sparkx.runs.budget import Budget
from sparkx.runs.calls import UNSETTLED, ToolCall
from sparkx.runs.decisions import Decision
from sparkx.runs.lease import Lease
from sparkx.runs.store import Run
from sparkx.tools import arguments

SOURCES_LOST = Text(
    "A document that this run had read was deleted, or is no longer shared with you. Ask again.",
    "此运行读取过的文档已被删除，或不再与您共享。请重新提问。",
)
_STILL_WAITING = Text("Nothing was run, and you can approve it later.", "没有执行任何操作，可以稍后再批准。")


async def after_a_pause(turn: Turn, run: Run, decision: Decision | None) -> Events:
    """Without a `decision`, the run's process has died. What cannot be done is raised before anything changes."""
    work, offer = await _work_of(turn, run)
    is_whole = await _restore(work, run)
    changed = [call for call in work.calls.values() if call.status == "running"]
    for call in changed:
        tool = work.kit.tools.get(call.tool)
        call.status = "ready" if tool and tool.idempotent else "needs_checking"
    if decision:
        call = work.calls[decision.call_id]
        decisions.apply(decision, call)
        if call.status == "ready" and is_whole:
            if call.tool not in work.kit.tools:
                raise Unavailable(joined([*offer.problems, _STILL_WAITING]))
            arguments.check(work.kit.tools[call.tool], call.arguments)
    await _take_up(work, run, changed, decision)
    return _events(work, is_whole)


async def after_an_answer(turn: Turn) -> Events | None:
    """The message answers what a run asked. None if that run no longer waits for it."""
    try:
        run = await store.get(turn.db, turn.scope.principal, turn.awaited[endings.AWAITED_RUN])
    except NotFound:
        return None
    if run.status != "needs_input":
        return None
    work, _ = await _work_of(turn, run)
    is_whole = await _restore(work, run)
    if (asking := next((call for call in work.pending if call.status == "asking"), None)) is None:
        return None
    asking.status, asking.result = "done", turn.question
    work.transcript.question_id = turn.question_id
    moved = [call for call in work.calls.values() if call.status in UNSETTLED]
    for call in moved:
        call.message_id = turn.message_id
    await _take_up(work, run, [asking, *moved], None)
    return _events(work, is_whole)


async def _work_of(turn: Turn, run: Run) -> tuple[Work, Offer]:
    transcript = Transcript.model_validate(run.state)
    offer = await answering.offered(turn, transcript.direct)
    return await answering.new_work(turn, transcript, offer, Budget(run.limits, run.spent)), offer


async def _restore(work: Work, run: Run) -> bool:
    """False if the model has read what the person may no longer read."""
    turn, chunk_ids = work.turn, work.transcript.sources
    work.calls = {call.id: call for call in await calls.of_run(turn.db, run.id)}
    found = await sources.of_chunks(turn.db, turn.scope, chunk_ids)
    read = {document for call in work.calls.values() for document in call.documents}
    if found.keys() != set(chunk_ids) or await calls.lost_among(turn.db, turn.scope, read):
        return False
    turn.prompted = [Hit(found[chunk_id], 1.0, None) for chunk_id in chunk_ids]
    return True


async def _take_up(work: Work, run: Run, changed: list[ToolCall], decision: Decision | None) -> None:
    turn = work.turn
    turn.route, turn.project_id = "tool", work.transcript.project_id
    async with turn.db.transaction() as tx:
        run = await store.take_up(tx, run, turn.message_id, work.transcript.model_dump(mode="json"))
        for call in changed:
            await calls.save(tx, call)
        if decision:
            await decisions.record(tx, turn.scope.principal, decision, work.calls[decision.call_id])
        await runs.hold_place(tx, turn, run)
    turn.lease = work.lease = Lease(turn.db, run, work.budget, turn.halted)


async def _events(work: Work, is_whole: bool) -> Events:
    turn = work.turn
    if not is_whole:
        for event in endings.cut_short(replace(work, calls={}), Forbidden(SOURCES_LOST)):
            yield event
        return
    for call in work.calls.values():
        if call.message_id == turn.message_id:
            yield call.as_step()
    async with aclosing(answering.going_on(work)) as events:
        async for event in events:
            yield event

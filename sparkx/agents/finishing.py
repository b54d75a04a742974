"""The end of a turn: its answer is checked and stored, also when it is stopped."""

import asyncio
from contextlib import aclosing, suppress

from sparkx.agents.acting import runs
from sparkx.agents.memory import upkeep
from sparkx.agents.paths import cited_with_paths
from sparkx.agents.turn_checking import check_turn
from sparkx.agents.turn_state import Events, Turn
from sparkx.agents.watched import watched
from sparkx.conversations import answers, traces
from sparkx.core.events import Answer, Notice, Stage, Started
from sparkx.core.text import Text
from sparkx.runs.lease import LeaseLost

_CUT_OFF = Notice(
    "shut_down",
    Text("The server shut down before this answer was finished. Ask again.", "回答完成前服务器已关闭。请重新提问。"),
    is_error=True,
)


def stored(turn: Turn, events: Events, *, is_new: bool) -> Events:
    """The events between `Started` and the `Answer`, which is stored however they end."""
    return watched(turn, _stored(turn, events, is_new))


async def _stored(turn: Turn, events: Events, is_new: bool) -> Events:
    try:
        try:
            yield runs.logged(turn, Started(turn.stored_in, turn.message_id, turn.trace.id))
            async with aclosing(events):
                async for event in events:
                    yield runs.logged(turn, event)
        except (asyncio.CancelledError, GeneratorExit):
            turn.status = "stopped"
            turn.notices += [_CUT_OFF] * turn.db.peers.is_leaving
            with suppress(LeaseLost):
                await asyncio.shield(_finish(turn, is_new))
            raise
        finished = await asyncio.shield(_finish(turn, is_new))
    finally:
        if turn.lease:
            await turn.lease.aclose()
    yield finished


async def _finish(turn: Turn, is_new: bool) -> Answer:
    checked, principal = await check_turn(turn), turn.scope.principal
    finished = Answer(
        conversation_id=turn.stored_in,
        message_id=turn.message_id,
        trace_id=turn.trace.id,
        text=checked.text,
        status=turn.status,
        route=turn.route,
        citations=await cited_with_paths(turn),
        notices=tuple(turn.notices),
        stages=tuple(Stage(span.name, span.milliseconds) for span in turn.trace.spans),
        usage=turn.usage,
        reasoning="".join(turn.thoughts),
        unsupported=checked.unsupported,
        checked=checked.checked,
        replies=tuple(turn.replies),
        agent=turn.agent_name,
    )
    # Apart from the answer, so that deleting a conversation in mid-answer does not undo what it used.
    await turn.record_usage()
    if turn.question_id or turn.lease:
        async with turn.db.transaction() as tx:
            if turn.lease:
                finished = await runs.settled(tx, turn, turn.lease, finished)
            if turn.question_id:
                await answers.save(tx, principal, finished, turn.question_id, turn.awaiting, turn.documents)
                await traces.save(tx, principal, turn.trace, turn.question, turn.stored_in)
                if is_new:
                    await upkeep.after_turn(tx, turn, turn.stored_in)
    return finished

"""The turn of a submitted question. It is a run from its start, since nobody waits on it who could end it."""

import asyncio
from contextlib import aclosing

from sparkx.agents.acting.endings import AWAITED_RUN, over_budget
from sparkx.agents.acting.runs import is_fatal
from sparkx.agents.relaying import EventQueue, left_in, relayed
from sparkx.agents.responding import respond
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import SparkXError
from sparkx.core.events import Notice
from sparkx.runs import store
from sparkx.runs.budget import Budget
from sparkx.runs.lease import Lease
from sparkx.runs.store import Run


async def from_the_start(turn: Turn, run: Run) -> Events:
    """Also after a crash, as nothing has taken effect before the first tool call."""
    # It was submitted before that run asked anything, so it is not the reply.
    turn.awaited = {} if AWAITED_RUN in turn.awaited else turn.awaited
    run = await store.take_up(turn.db, run, turn.message_id, run.state)
    # Not the turn's own signal: the tool loop would begin to wind up, and be cancelled in the middle of that.
    halted = asyncio.Event()
    turn.lease = Lease(turn.db, run, Budget(run.limits), halted)
    return _until_halted(turn, turn.lease, halted)


async def _until_halted(turn: Turn, lease: Lease, halted: asyncio.Event) -> Events:
    budget, events = lease.budget, EventQueue()

    async def watch() -> None:
        await asyncio.sleep(budget.left("seconds"))
        # From the first call on, the tool loop has a budget of its own, and keeps the time.
        if lease.budget is not budget:
            await halted.wait()

    tasks = working, timing, _ = [
        asyncio.create_task(each) for each in (_respond_into(events, turn), watch(), halted.wait())
    ]
    try:
        async with aclosing(relayed(events, *tasks)) as passed:
            async for event in passed:
                yield event
    finally:
        if lease.budget is budget:
            budget.spend("model_calls", turn.usage.model_calls)
            budget.spend("tokens", turn.usage.input_tokens + turn.usage.output_tokens)
    for event in left_in(events):
        yield event
    if working.cancelled():
        turn.status = "stopped"
        if not (timing.cancelled() or halted.is_set()):
            yield turn.note(over_budget(budget.error("seconds")))
    elif error := working.exception():
        yield _failure(turn, error)


async def _respond_into(events: EventQueue, turn: Turn) -> None:
    async with aclosing(respond(turn)) as source:
        async for event in source:
            events.put_nowait(event)


def _failure(turn: Turn, error: BaseException) -> Notice:
    """Raises what another attempt may get past."""
    if not isinstance(error, SparkXError) or is_fatal(error):
        raise error
    turn.status = "stopped"
    return turn.note(Notice.of(error))

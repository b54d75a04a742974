"""The events of work that runs in a task of its own, so that it can be stopped wherever it is."""

import asyncio
from collections.abc import Iterator
from typing import Any

from sparkx.agents.turn_state import Events
from sparkx.core.events import TurnEvent
from sparkx.core.tasks import end

EventQueue = asyncio.Queue[TurnEvent | None]


async def relayed(events: EventQueue, *tasks: "asyncio.Task[Any]") -> Events:
    """Until one of the tasks ends, or this is closed. All of them are then ended, in their order."""
    for task in tasks:
        task.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
    finally:
        for task in tasks:
            await end(task)


def left_in(events: EventQueue) -> Iterator[TurnEvent]:
    """What the work emitted while it was being ended."""
    while not events.empty():
        if event := events.get_nowait():
            yield event

"""Run a plan: one answer from whichever model can give it."""

import asyncio
import shlex
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from itertools import takewhile

from sparkx.core.errors import ModelFailure
from sparkx.core.metering import Meter
from sparkx.core.text import Text
from sparkx.models.chat.failures import CallFailure, failure
from sparkx.models.chat.reply import Piece
from sparkx.models.endpoint import Endpoint
from sparkx.models.router.candidate import Ending
from sparkx.models.router.plan import Attempt, Plan


@dataclass(frozen=True, slots=True)
class Reset:
    """The pieces so far are void."""


async def answer(plan: Plan, meter: Meter, *, resettable: bool) -> AsyncGenerator[Piece | Reset | Ending]:
    """Calls start only while the consumer is waiting, and closing the generator ends all of them."""
    race = _Race(plan, meter)
    shown = answering = False
    try:
        race.start(plan.first())
        while True:
            attempt, event = await race.next_event()
            if isinstance(event, Ending):
                yield event
                return
            if isinstance(event, Piece):
                race.cancel_all_but(attempt)
                if event.retracts and answering and not resettable:
                    raise _reasoning_was_sent(attempt.candidate.endpoint)
                if event.retracts and shown and resettable:
                    yield Reset()
                shown, answering = True, answering or bool(event.text or event.tool_calls)
                yield event
                continue
            # Reasoning alone is no answer, so it does not stop another model from giving one.
            if answering and not resettable:
                raise ModelFailure(event.message)
            if shown and resettable:
                yield Reset()
            shown = answering = False
            race.start(plan.after(attempt, event, racing=race.is_on))
    finally:
        await race.aclose()


def _reasoning_was_sent(endpoint: Endpoint) -> ModelFailure:
    fix = f"/model set {shlex.quote(endpoint.name)} --starts-thinking on"
    what = Text(
        f"sent its reasoning as if it were the answer. Ask an admin to run: {fix}",
        f"把思考过程当作回答发出。请让管理员运行：{fix}",
    )
    return ModelFailure(failure(endpoint, what).message)


class _Race:
    """The calls under way: one, or two while hedging."""

    def __init__(self, plan: Plan, meter: Meter) -> None:
        self._plan = plan
        self._meter = meter
        self._events: asyncio.Queue[tuple[Attempt, Piece | Ending | Exception]] = asyncio.Queue()
        self._running: dict[Attempt, asyncio.Task[None]] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._outrun: set[Attempt] = set()
        self._hedge_at: float | None = None

    @property
    def is_on(self) -> bool:
        return bool(self._running)

    def start(self, attempt: Attempt | None) -> None:
        self._hedge_at = None
        if attempt is None:
            return
        if not self._running and (seconds := self._plan.hedge_seconds(attempt)) is not None:
            self._hedge_at = asyncio.get_running_loop().time() + seconds
        self._running[attempt] = asyncio.create_task(self._run(attempt))
        self._tasks.append(self._running[attempt])

    async def next_event(self) -> tuple[Attempt, Piece | Ending | CallFailure]:
        while True:
            try:
                async with asyncio.timeout_at(self._hedge_at):
                    attempt, event = await self._events.get()
            except TimeoutError:
                self.start(self._plan.another())
                continue
            if attempt not in self._running:
                continue
            if isinstance(event, CallFailure):
                del self._running[attempt]
            elif isinstance(event, Exception):
                raise event
            return attempt, event

    def cancel_all_but(self, winner: Attempt) -> None:
        self._hedge_at = None
        # A call that started after the winner has shown nothing by losing.
        self._outrun.update(takewhile(lambda attempt: attempt is not winner, self._running))
        for loser in [attempt for attempt in self._running if attempt is not winner]:
            self._running.pop(loser).cancel()
            self._plan.put_back(loser)

    async def aclose(self) -> None:
        # Each is cancelled once: a second cancellation would interrupt the closing of its connection.
        for task in self._running.values():
            task.cancel()
        if unfinished := [task for task in self._tasks if not task.done()]:
            await asyncio.wait(unfinished)

    async def _run(self, attempt: Attempt) -> None:
        def emit(event: Piece | Ending | Exception) -> None:
            self._events.put_nowait((attempt, event))

        def outrun() -> bool:
            return attempt in self._outrun

        try:
            if attempt.delay:
                await asyncio.sleep(attempt.delay)
            emit(await attempt.candidate.call(attempt.request, emit, self._meter, alone=attempt.alone, outrun=outrun))
        except Exception as error:  # noqa: BLE001 - raised again in the consumer's task.
            emit(error)

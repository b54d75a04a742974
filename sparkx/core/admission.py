"""How much one process takes on, and how it lets that end before it exits."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from sparkx.core.errors import Busy
from sparkx.core.text import Text

_LONGEST_WAIT_SECONDS = 30
_RETRY_SECONDS = 5
_ENDING_SECONDS = 5
_OVERLOADED = Text("SparkX is busy with other questions.", "SparkX 正忙于回答其他问题。")
_RESTARTING = Text("This server is shutting down.", "此服务器正在关闭。")


class Admission:
    """`refused` counts the questions that were told "busy". `on_drain` is called as draining begins."""

    def __init__(self, most_answering: int, most_waiting: int) -> None:
        self.answering = self.waiting = self.refused = 0
        self.is_draining = False
        self.on_drain: list[Callable[[], object]] = []
        self._most = most_answering + most_waiting
        self._free = asyncio.Semaphore(most_answering)
        self._tasks: dict[object, asyncio.Task[Any]] = {}

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """For one answer. Raises `Busy`."""
        self.refuse_if_draining()
        if self.answering + self.waiting >= self._most:
            raise self._refusal()
        self.waiting += 1
        try:
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                await self._free.acquire()
        except TimeoutError:
            raise self._refusal() from None
        finally:
            self.waiting -= 1
        self.answering += 1
        try:
            yield
        finally:
            self.answering -= 1
            self._free.release()

    def refuse_if_draining(self) -> None:
        if self.is_draining:
            raise Busy(_RESTARTING, _RETRY_SECONDS)

    @contextmanager
    def work(self) -> Iterator[None]:
        """For a task that no request holds open, such as a reply in the chat."""
        task, key = asyncio.current_task(), object()
        assert task
        self._tasks[key] = task
        try:
            yield
        finally:
            del self._tasks[key]

    async def drain(self, seconds: float, is_hurried: Callable[[], bool]) -> None:
        """Returns when all has ended, or the time is up."""
        self.is_draining, deadline = True, asyncio.get_running_loop().time() + seconds
        for listener in self.on_drain:
            listener()
        while self.answering or self.waiting or self._tasks:
            if is_hurried() or asyncio.get_running_loop().time() > deadline:
                return
            await asyncio.sleep(0.05)

    async def cut_off(self) -> None:
        """Each gets a moment to store what it has."""
        if tasks := set(self._tasks.values()):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=_ENDING_SECONDS)

    def _refusal(self) -> Busy:
        self.refused += 1
        return Busy(_OVERLOADED, _RETRY_SECONDS)

"""Limit the calls that one model has under way, and those that wait for their turn."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from sparkx.core.text import Text
from sparkx.models.endpoint import Endpoint

BUSY = Text(
    "has too many calls waiting. Try again in a moment, or raise its --concurrency or --queue.",
    "排队的请求过多。请稍后重试，或调高其 --concurrency 或 --queue。",
)


class Slots:
    """`busy` makes the error for a caller who finds the queue full, or waits in it too long."""

    def __init__(self, endpoint: Endpoint, busy: Callable[[], Exception]) -> None:
        self._free = asyncio.Semaphore(endpoint.concurrency)
        self._most_callers = endpoint.concurrency + endpoint.queue
        self._busy = busy
        self.callers = 0

    @asynccontextmanager
    async def take(self, wait_seconds: float) -> AsyncIterator[None]:
        if self.callers >= self._most_callers:
            raise self._busy()
        self.callers += 1
        try:
            try:
                async with asyncio.timeout(wait_seconds):
                    await self._free.acquire()
            except TimeoutError:
                raise self._busy() from None
            try:
                yield
            finally:
                self._free.release()
        finally:
            self.callers -= 1

"""Python work that can wait, done without starving the event loop."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Returned = TypeVar("Returned")

# Checking is about a third of a turn's work, so this does not lower the number of turns that a process can serve.
_REST_FOR_WORK = 2
_LONGEST_REST_SECONDS = 0.2


class PacedThread:
    """Runs one piece at a time, in order, and rests before a piece that had to queue.

    While a thread runs Python, the loop waits for the GIL after each read or write. A queue that is worked off at full
    speed so holds up every answer that is starting.
    """

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._free_since = self._rest_seconds = 0.0

    async def run(self, work: Callable[[], Returned]) -> Returned:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._paced, work, time.monotonic())

    def _paced(self, work: Callable[[], Returned], queued_at: float) -> Returned:
        if queued_at < self._free_since:
            time.sleep(self._rest_seconds)
        began = time.thread_time()
        try:
            return work()
        finally:
            self._rest_seconds = min(_REST_FOR_WORK * (time.thread_time() - began), _LONGEST_REST_SECONDS)
            self._free_since = time.monotonic()

"""Running asyncio tasks, and ending them for certain."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar

Returned = TypeVar("Returned")

_GRACE_SECONDS = 2


async def end(task: "asyncio.Future[Any]") -> None:
    """Cancel a task until it ends. On Python 3.11 a cancellation is lost if it lands as a pooled connection arrives."""
    while not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=_GRACE_SECONDS)
    if not task.cancelled():
        task.exception()


async def cancellable(work: Awaitable[Returned]) -> Returned:
    """Await `work` so that cancelling the caller always ends both."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task])
        return task.result()
    finally:
        await end(task)


async def to_its_end(work: Awaitable[Returned]) -> Returned:
    """A cancellation of the caller waits for `work`, and does not reach it."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        raise


async def side_by_side(works: Iterable[Awaitable[Returned]]) -> list[Returned]:
    """Like `gather`, but none outlives a failure or a cancellation."""
    tasks = [asyncio.ensure_future(work) for work in works]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        for task in tasks:
            await end(task)

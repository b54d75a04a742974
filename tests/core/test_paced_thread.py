import asyncio
import threading

import pytest

from sparkx.core import paced_thread
from sparkx.core.paced_thread import PacedThread


@pytest.fixture
def rests(monkeypatch):
    monkeypatch.setattr(paced_thread.time, "sleep", (taken := []).append)
    return taken


async def test_work_that_did_not_queue_starts_at_once(rests):
    thread = PacedThread("test")

    assert [await thread.run(lambda: sum(range(1000))) for _ in range(3)] == [499_500] * 3
    assert rests == []


async def test_queued_work_runs_in_order_with_a_rest_before_each_even_after_a_failure(rests):
    thread, all_queued, done = PacedThread("test"), threading.Event(), []
    works = [all_queued.wait, lambda: done.append(1), lambda: 1 / 0, lambda: done.append(2)]
    tasks = [asyncio.create_task(thread.run(work)) for work in works]
    await asyncio.sleep(0)
    all_queued.set()

    outcomes = await asyncio.gather(*tasks, return_exceptions=True)

    assert done == [1, 2]
    assert isinstance(outcomes[2], ZeroDivisionError)
    assert len(rests) == 3

"""Runs that nobody is following: those that were queued or crashed go on, and one that waits can be stopped."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from uuid import UUID

from sparkx.access import users
from sparkx.access.principal import Principal
from sparkx.agents.acting import runs
from sparkx.agents.turn_state import Events, Runtime
from sparkx.core.errors import SparkXError
from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.runs import queue, store
from sparkx.runs.lease import LeaseLost
from sparkx.runs.store import AT_WORK, NotWaiting, Run
from sparkx.storage import jobs
from sparkx.storage.database import DATABASE_DOWN, Database

logger = logging.getLogger(__name__)

_KIND = "recover_run"
_MOST_RECOVERIES = 3
_GAVE_UP = Text(
    "This run was interrupted several times, so SparkX gave it up. Ask again.", "此运行多次中断，已放弃。请重新提问。"
)


@dataclass(frozen=True)
class Recovery:
    """`ways` say how each kind of run goes on."""

    runtime: Runtime
    ways: Mapping[str, Callable[[Principal, Run], Events]]

    @property
    def job_kinds(self) -> list[jobs.JobKind]:
        return [
            jobs.JobKind(_KIND, self._recover, self._give_up, concurrency=8),
            *(jobs.JobKind(each, self._recover, self._give_up, concurrency=32) for each in (queue.JOB, queue.FLOW_JOB)),
        ]

    async def queue_abandoned(self) -> None:
        async with self.runtime.db.transaction() as tx:
            for run_id, epoch in await store.abandoned(tx):
                await jobs.enqueue(tx, _KIND, run_id=str(run_id), epoch=epoch)

    async def _recover(self, run_id: str, epoch: int) -> None:
        db = self.runtime.db
        if (run := await self._still_abandoned(run_id, epoch)) is None:
            return
        if run.stop_wanted or run.recoveries >= _MOST_RECOVERIES:
            await runs.end(db, run, None if run.stop_wanted else SparkXError(_GAVE_UP))
            return
        try:
            await self._outlasting_a_shutdown(await _owner_of(db, run), run)
        except (NotWaiting, LeaseLost):
            logger.info("Another process has taken over the run %s", run_id)
        except SparkXError as error:
            if error.message == DATABASE_DOWN:
                raise
            await runs.end(db, run, error)

    async def _outlasting_a_shutdown(self, owner: Principal, run: Run) -> None:
        """A turn that is cancelled ends as stopped, unless its run has been taken from it first."""
        working = asyncio.create_task(self._go_on(owner, run))
        try:
            await asyncio.shield(working)
        except asyncio.CancelledError:
            await queue.hand_over(self.runtime.db, run.id, run.epoch + 1)
            raise
        finally:
            await end(working)

    async def _go_on(self, owner: Principal, run: Run) -> None:
        async with aclosing(self.ways[run.kind](owner, run)) as events:
            async for _ in events:
                pass

    async def _give_up(self, run_id: str, epoch: int) -> None:
        if run := await self._still_abandoned(run_id, epoch):
            await runs.end(self.runtime.db, run, SparkXError(_GAVE_UP))

    async def _still_abandoned(self, run_id: str, epoch: int) -> Run | None:
        run = await store.by_id(self.runtime.db, UUID(run_id))
        return run if run and run.status in AT_WORK and run.epoch == epoch else None


async def _owner_of(db: Database, run: Run) -> Principal:
    """A run that came with a key lasts as long as the key does, whatever becomes of its user's logins."""
    if key_id := run.state.get("key_id"):
        return replace(await users.principal_of(db, run.user_id), key_id=key_id)
    return await users.current(db, run.user_id, run.state.get("asked_at", run.created_at))

"""Holding a run. Every write checks the epoch, so a process that wakes from a freeze changes nothing."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.core.errors import Conflict, Unavailable
from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.runs.budget import Budget
from sparkx.runs.journal import Journal
from sparkx.runs.store import LEASE, OPEN, Run, RunStatus
from sparkx.storage.database import Database

# Also how soon a stop is seen without Redis, and the most working time that a crash can leave uncounted.
_RENEWAL_SECONDS = 1
_EVENT_WRITES_IN_A_RENEWAL = 3


class LeaseLost(Conflict):
    code = "lease_lost"

    def __init__(self) -> None:
        super().__init__(
            Text(
                "This run was deleted, or another process has taken it over. Reload the page, or see /run.",
                "此运行已被删除，或已由其他进程接管。请刷新页面，或用 /run 查看。",
            )
        )


class Lease:
    """`halted` is set when somebody asks the run to stop, or the lease is lost."""

    def __init__(self, db: Database, run: Run, budget: Budget, halted: asyncio.Event) -> None:
        self.run = run
        self.budget = budget
        self.journal = Journal(run)
        self._db = db
        self._halted = halted
        # Or an earlier state could be committed after a later one.
        self._one_at_a_time = asyncio.Lock()
        self._renewing = asyncio.create_task(self._renew())

    @asynccontextmanager
    async def writing(self, state: Callable[[], Mapping[str, Any]]) -> AsyncIterator[Database]:
        """A transaction that also stores the state, and what is spent. Raises `LeaseLost`."""
        async with self._one_at_a_time, self._db.transaction() as tx:
            await self._save(tx, state())
            yield tx

    async def _save(self, db: Database, state: Mapping[str, Any] | None = None) -> None:
        stop_wanted = await db.value(
            f"UPDATE runs SET spent = %s, state = coalesce(%s, state), lease_until = {LEASE}, updated_at = now()"
            " WHERE id = %s AND epoch = %s AND status = 'running' RETURNING stop_wanted",
            [Jsonb(self.budget.spent), None if state is None else Jsonb(dict(state)), self.run.id, self.run.epoch],
        )
        if stop_wanted is not False:
            self._halted.set()
        if stop_wanted is None:
            raise LeaseLost

    async def leave(self, tx: Database, status: RunStatus) -> None:
        await self._save(tx, None if status in OPEN else {})
        await self.journal.write(tx)
        await tx.execute("UPDATE runs SET status = %s WHERE id = %s", [status, self.run.id])

    async def aclose(self) -> None:
        await end(self._renewing)
        self._db.peers.tell(f"run {self.run.id}")

    async def _renew(self) -> None:
        with suppress(LeaseLost), self._db.peers.awaiting(f"stop {self.run.id}") as stop:
            for tick in itertools.count(1):
                is_told = await stop.wait(_RENEWAL_SECONDS / _EVENT_WRITES_IN_A_RENEWAL)
                if is_told or self.journal or tick % _EVENT_WRITES_IN_A_RENEWAL == 0:
                    with suppress(Unavailable):
                        await self._save_with_events()

    async def _save_with_events(self) -> None:
        async with self._one_at_a_time, self._db.transaction() as tx:
            await self._save(tx)
            last = await self.journal.write(tx)
        had_events = bool(self.journal)
        self.journal.confirm(last)
        if had_events:
            self._db.peers.tell(f"run {self.run.id}")

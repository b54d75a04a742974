"""Keeps Neo4j in step with Postgres, and knows whether it answers."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sparkx.core.errors import Unavailable
from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.graph.stores import feed, neo4j_copy
from sparkx.storage.database import Database

if TYPE_CHECKING:
    from sparkx.graph.stores.bolt import Bolt, Run

logger = logging.getLogger(__name__)

_FOLLOW_SECONDS = 1
_RETRY_SECONDS = 5
# For work that nobody waits for.
_PATIENT_SECONDS = 30


@dataclass(frozen=True, slots=True)
class State:
    """`waiting` counts chunks."""

    name: Literal["current", "behind", "down"]
    waiting: int = 0
    problem: Text | None = None


class Mirror:
    """`seconds` is the longest that a question waits for Neo4j."""

    def __init__(self, db: Database, bolt: "Bolt", seconds: float) -> None:
        self._db, self._bolt, self._seconds = db, bolt, seconds
        self._problem: Text | None = None
        self._failed_at = 0.0
        self._probe: asyncio.Task[None] | None = None

    def is_worth_asking(self) -> bool:
        """After a failure no question waits for Neo4j again, until a try in the background has got through."""
        is_due = self._problem is not None and time.monotonic() - self._failed_at >= _RETRY_SECONDS
        if is_due and (self._probe is None or self._probe.done()):
            self._probe = asyncio.create_task(self._try_again())
        return self._problem is None

    @asynccontextmanager
    async def reading(self, seconds: float | None = None) -> AsyncIterator["Run"]:
        try:
            async with self._bolt.transaction(seconds or self._seconds) as run:
                yield run
        except Unavailable as error:
            if error.message != self._problem:
                logger.warning("The graph is walked in PostgreSQL for now. %s", str(error))
            self._problem, self._failed_at = error.message, time.monotonic()
            raise
        self._problem = None

    async def state(self) -> State:
        position, waiting = await feed.position(self._db), await feed.waiting(self._db)
        try:
            is_whole = await self._is_at(position, self._seconds)
        except Unavailable as error:
            return State("down", waiting, error.message)
        return State("current" if is_whole and not waiting else "behind", waiting)

    async def size(self) -> tuple[int, int]:
        """The entities and the facts that Neo4j holds for this install."""
        position = await feed.position(self._db)
        return await neo4j_copy.size(self._bolt, position.install) if position else (0, 0)

    async def follow(self) -> None:
        """Runs until cancelled. Any number of workers may."""
        while True:
            try:
                while await self.advance():
                    pass
            except Unavailable:
                # Neo4j's being down has been logged once. Any other failure is for the worker to log.
                if self._problem is None:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)
            await asyncio.sleep(_FOLLOW_SECONDS)

    async def advance(self, *, afresh: bool = False) -> bool:
        """One step towards Postgres's state. Returns False when there was nothing to do."""
        # Before anything else, so that a Neo4j that is down neither starts the feed nor holds a connection.
        await self._is_at(None, max(self._seconds, _PATIENT_SECONDS))
        await feed.turn_on(self._db)
        async with self._db.transaction() as tx:
            position = await feed.hold(tx)
            if afresh or not await self._is_at(position, max(self._seconds, _PATIENT_SECONDS)):
                stamp = await neo4j_copy.start_afresh(self._bolt, position.install)
                await feed.add_everything(tx)
                await feed.set_stamp(tx, stamp)
            elif batch := await feed.take(tx):
                await feed.set_stamp(tx, await neo4j_copy.write(self._bolt, position, batch))
            else:
                return False
        return True

    async def aclose(self) -> None:
        if self._probe:
            await end(self._probe)
        await self._bolt.aclose()

    async def _is_at(self, position: feed.Position | None, seconds: float) -> bool:
        async with self.reading(seconds) as run:
            # With no position, this only shows that Neo4j answers.
            return await neo4j_copy.is_at(run, position or feed.Position("", None))

    async def _try_again(self) -> None:
        with suppress(Unavailable):
            await self._is_at(None, self._seconds)

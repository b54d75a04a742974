"""The breakers of this process, and what any process last saw of each model."""

import asyncio
import hashlib
import logging
import time
from dataclasses import astuple, dataclass
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.models.breaker import Breaker, State
from sparkx.models.endpoint import Endpoint
from sparkx.storage.database import Database

logger = logging.getLogger(__name__)

_BREAKER = "breaker"
_SAVE_SECONDS = 1
_SAVE = """
INSERT INTO model_health AS old (name, state) VALUES (%s, %s)
ON CONFLICT (name) DO UPDATE SET updated_at = now(), state = old.state || excluded.state || jsonb_build_object(
    'calls', (old.state ->> 'calls')::bigint + (excluded.state ->> 'calls')::bigint)
"""


@dataclass(frozen=True)
class HealthReport:
    """The defaults describe a model that has not been called. `last_error` stays after the model has recovered."""

    state: State = "closed"
    latency_ms: int | None = None
    last_error: Text | None = None
    needs_admin: bool = False
    calls: int = 0


class Health:
    """A call is made as `if permit := health.breaker(endpoint).admit(): with permit: ...`; see `Permit`."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._breakers: dict[str, Breaker] = {}
        self._unsaved: dict[str, int] = {}
        self._saving = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None
        # The latest word of other processes on models that this one has not called yet.
        self._heard: dict[str, dict[str, Any]] = {}
        db.peers.listen(_BREAKER, self._hear)

    def breaker(self, endpoint: Endpoint) -> Breaker:
        """A model whose key, address or options have changed starts afresh."""
        known = self._breakers.get(endpoint.name)
        if known is None or known.endpoint != endpoint:
            known = self._breakers[endpoint.name] = Breaker(endpoint, self._changed)
            if news := self._heard.pop(endpoint.name, None):
                self._hear(news)
        return known

    async def reports(self) -> dict[str, HealthReport]:
        """By name. A model that was never called has none."""
        await self._save()
        return {row["name"]: _report(row["state"]) for row in await self._db.rows("SELECT * FROM model_health")}

    async def forget(self, name: str) -> None:
        async with self._saving:
            self._breakers.pop(name, None)
            self._unsaved.pop(name, None)
            await self._db.execute("DELETE FROM model_health WHERE name = %s", [name])

    async def aclose(self) -> None:
        await self._save_if_possible()
        if self._saver:
            self._saver.cancel()
            await asyncio.wait([self._saver])

    def _changed(self, breaker: Breaker) -> None:
        """No call waits for the database: changes are gathered and written a moment later."""
        name = breaker.endpoint.name
        if self._breakers.get(name) is breaker:
            if breaker.take_news():
                self._db.peers.tell_others(_BREAKER, _stored(breaker) | {"name": name, "mark": _mark(breaker.endpoint)})
            self._unsaved[name] = self._unsaved.get(name, 0) + 1
            if self._saver is None or self._saver.done():
                self._saver = asyncio.create_task(self._save_soon())

    def _hear(self, news: dict[str, Any]) -> None:
        if (breaker := self._breakers.get(news["name"])) is None:
            self._heard[news["name"]] = news
        elif _mark(breaker.endpoint) == news["mark"]:
            seconds = None if news["open_until"] is None else news["open_until"] - time.time()
            breaker.adopt(seconds, _report(news | {"calls": 0}).last_error, news["needs_admin"])

    async def _save_soon(self) -> None:
        while self._unsaved:
            await asyncio.sleep(_SAVE_SECONDS)
            await self._save_if_possible()

    async def _save_if_possible(self) -> None:
        try:
            await self._save()
        except (Unavailable, psycopg.Error) as error:
            logger.warning("The health of a model was not saved: %s", error)

    async def _save(self) -> None:
        async with self._saving:
            for name in list(self._unsaved):
                state = _stored(self._breakers[name]) | {"calls": self._unsaved.pop(name)}
                await self._db.execute(_SAVE, [name, Jsonb(state)])


def _mark(endpoint: Endpoint) -> str:
    """So that news of a model's old key or address does not shut out its new one."""
    return hashlib.sha256(repr(astuple(endpoint)).encode()).hexdigest()


def _stored(breaker: Breaker) -> dict[str, Any]:
    """What this process has not seen is left out, so that it does not erase what another has."""
    state: dict[str, Any] = {
        "open_until": None if breaker.state == "closed" else time.time() + breaker.seconds_left,
        "needs_admin": breaker.needs_admin,
    }
    if breaker.latency_ms is not None:
        state["latency_ms"] = breaker.latency_ms
    if breaker.last_error:
        state["last_error"] = [breaker.last_error.en, breaker.last_error.zh]
    return state


def _report(stored: dict[str, Any]) -> HealthReport:
    state: State = "closed"
    if (open_until := stored["open_until"]) is not None:
        state = "open" if time.time() < open_until else "half-open"
    error = Text(*stored["last_error"]) if "last_error" in stored else None
    return HealthReport(state, stored.get("latency_ms"), error, stored["needs_admin"], stored["calls"])

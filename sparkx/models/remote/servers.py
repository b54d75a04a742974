"""Requests to embedding and rerank servers: metered, behind breakers, and passed from one server to the next."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from sparkx.conversations import usage
from sparkx.core.errors import ModelFailure
from sparkx.core.hosts import is_on_this_machine
from sparkx.core.metering import ModelCall
from sparkx.models.endpoint import Endpoint
from sparkx.models.health import Health
from sparkx.models.remote import failures
from sparkx.models.remote.failures import Busy, CallFailed, Mismatched, Refused
from sparkx.models.slots import BUSY, Slots
from sparkx.models.store import ModelRecord, ModelStore
from sparkx.storage.database import Database

if TYPE_CHECKING:
    import httpx

Answer = TypeVar("Answer")

_CONNECT_SECONDS = 5
_SEARCH_SECONDS = 4
_PAUSES = (0.5, 2.0)
_LONGEST_PAUSE = 30


def search_seconds(endpoint: Endpoint) -> float:
    """How long a search waits for one model before it goes on without it."""
    return endpoint.first_token_seconds or min(endpoint.timeout_seconds, _SEARCH_SECONDS)


class Servers:
    def __init__(self, db: Database, store: ModelStore, health: Health) -> None:
        self._db = db
        self._store = store
        self._health = health
        self._clients: dict[bool, httpx.AsyncClient] = {}
        self._connecting = asyncio.Lock()
        self._slots: dict[Endpoint, Slots] = {}

    async def first_answer(
        self, records: Sequence[ModelRecord], call: Callable[[Endpoint], Awaitable[Answer]], *, patient: bool = False
    ) -> Answer:
        """Tries each model once, or if `patient` goes round up to three times. Raises the first one's failure."""
        for pause in _PAUSES if patient else ():
            try:
                return await self._one_round(records, call)
            except ModelFailure as failure:
                wait = None if isinstance(failure, Refused) else self._soonest_retry(records)
                if wait is None:
                    raise
                await asyncio.sleep(max(pause, wait))
        return await self._one_round(records, call)

    async def post(self, endpoint: Endpoint, url: str, request: Mapping[str, Any], seconds: float) -> Any:
        """The reply's JSON. Raises `CallFailed`. The wait for a slot and the call have `seconds` each."""
        slots = self._slots.setdefault(endpoint, Slots(endpoint, partial(Busy, endpoint, BUSY)))
        try:
            async with slots.take(seconds):
                reply = await self._post(endpoint, url, request, seconds)
        except Busy:
            raise
        except CallFailed:
            await usage.record(self._db, [ModelCall(endpoint.name, succeeded=False)])
            raise
        tokens = _tokens_used(reply)
        await usage.record(self._db, [ModelCall(endpoint.name, tokens, cost=endpoint.cost(tokens))])
        return reply

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def _one_round(self, records: Sequence[ModelRecord], call: Callable[[Endpoint], Awaitable[Answer]]) -> Answer:
        failed = []
        for record in records:
            try:
                return await self._guarded(self._store.endpoint(record), call)
            except ModelFailure as failure:
                failed.append(failure)
        raise failed[0]

    async def _guarded(self, endpoint: Endpoint, call: Callable[[Endpoint], Awaitable[Answer]]) -> Answer:
        breaker, began = self._health.breaker(endpoint), time.perf_counter()
        permit = breaker.admit()
        if permit is None:
            raise ModelFailure(breaker.last_error) if breaker.last_error else failures.unreachable(endpoint)
        with permit:
            try:
                answer = await call(endpoint)
            except CallFailed as failure:
                # Counted, one person's odd text would switch the model off for everyone.
                if isinstance(failure, Refused):
                    permit.refused(failure.message)
                elif not isinstance(failure, Busy):
                    permit.failed(failure.message, needs_admin=failure.needs_admin, retry_after=failure.retry_after)
                raise
            permit.succeeded(time.perf_counter() - began)
            return answer

    def _soonest_retry(self, records: Sequence[ModelRecord]) -> float | None:
        """None when every model is down, rather than stumbling or asking for a short pause."""
        waits = []
        for record in records:
            try:
                breaker = self._health.breaker(self._store.endpoint(record))
            except ModelFailure:
                continue
            if not breaker.seconds_left or (breaker.rate_limited and breaker.seconds_left <= _LONGEST_PAUSE):
                waits.append(breaker.seconds_left)
        return min(waits, default=None)

    async def _post(self, endpoint: Endpoint, url: str, request: Mapping[str, Any], seconds: float) -> Any:
        client = await self._client(endpoint)
        import httpx

        headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        try:
            # One deadline for the whole reply, which a server that sends only blank lines cannot put off.
            async with asyncio.timeout(seconds):
                response = await client.post(url, json=request, headers=headers)
        except TimeoutError:
            raise CallFailed(endpoint, failures.SLOW) from None
        except (httpx.InvalidURL, UnicodeError):
            raise CallFailed(endpoint, failures.UNUSABLE_ADDRESS) from None
        except httpx.HTTPError:
            raise failures.unreachable(endpoint) from None
        if response.status_code != 200:
            raise failures.of_response(endpoint, response.status_code, response.headers, response.text)
        try:
            return response.json()
        except ValueError:
            raise Mismatched(endpoint, failures.UNREADABLE) from None

    async def _client(self, endpoint: Endpoint) -> "httpx.AsyncClient":
        proxied = not is_on_this_machine(endpoint.base_url)
        async with self._connecting:
            if proxied not in self._clients:
                try:
                    self._clients[proxied] = await asyncio.to_thread(_new_client, proxied)
                except (ValueError, ImportError):  # A SOCKS proxy needs a package that may be missing.
                    raise CallFailed(endpoint, failures.UNUSABLE_ADDRESS) from None
            return self._clients[proxied]


def _new_client(proxied: bool) -> "httpx.AsyncClient":
    import httpx

    # A redirect would carry the key and the documents to another server.
    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    return httpx.AsyncClient(follow_redirects=False, trust_env=proxied, timeout=timeout)


def _tokens_used(reply: Any) -> int:
    used = reply.get("usage") if isinstance(reply, dict) else None
    tokens = used.get("total_tokens") or used.get("prompt_tokens") if isinstance(used, dict) else None
    return tokens if isinstance(tokens, int) else 0

"""One model as the router calls it: behind its queue and its breaker, and metered."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sparkx.core.metering import ChatRequest, Meter, ModelCall
from sparkx.core.text import Text
from sparkx.core.tokens import estimate_tokens
from sparkx.models.breaker import Breaker, Permit
from sparkx.models.chat.client import ChatClient
from sparkx.models.chat.failures import RATE_LIMITED, SILENT, CallFailure, Fault, failure
from sparkx.models.chat.reply import Piece, Reply
from sparkx.models.chat.request import Request, tokens_in
from sparkx.models.endpoint import Endpoint
from sparkx.models.health import Health
from sparkx.models.profiles import profile_named
from sparkx.models.router.batching import Batches
from sparkx.models.router.trimming import room_in, trim
from sparkx.models.slots import BUSY, Slots

_FIRST_TOKEN_SECONDS_WITH_BACKUP = 30
_RESTING = Text("has been failing, and is left alone for now. Try again shortly.", "连续出错，已暂停调用。请稍后重试。")


@dataclass(frozen=True, slots=True)
class Ending:
    """How a whole answer ended."""

    call: ModelCall
    finish_reason: str | None
    echo: dict[str, Any] | None = None


class Candidate:
    """Lasts as long as the model's settings do, because all callers share its queue."""

    def __init__(self, client: ChatClient, health: Health) -> None:
        self.client = client
        self.endpoint = client.endpoint
        self._health = health
        self._slots = Slots(self.endpoint, partial(failure, self.endpoint, BUSY, Fault.WITHHELD))

    @property
    def breaker(self) -> Breaker:
        return self._health.breaker(self.endpoint)

    def refusal(self) -> CallFailure:
        """Why the breaker lets no call through."""
        breaker = self.breaker
        if breaker.rate_limited:
            return failure(self.endpoint, RATE_LIMITED, Fault.RATE_LIMIT, breaker.seconds_left)
        if breaker.last_error:
            return CallFailure(breaker.last_error, Fault.WITHHELD)
        return failure(self.endpoint, _RESTING, Fault.WITHHELD)

    async def call(
        self,
        request: Request,
        emit: Callable[[Piece], None],
        meter: Meter,
        *,
        alone: bool,
        outrun: Callable[[], bool] = lambda: False,
    ) -> Ending:
        """`alone` says that no other model is left, so this one is called even if its breaker is open.

        `outrun` tells whether the call was cancelled because a model that started later answered first.
        """
        patience = self.endpoint.first_token_seconds or self.endpoint.timeout_seconds
        if not (alone or self.endpoint.first_token_seconds):
            patience = min(patience, _FIRST_TOKEN_SECONDS_WITH_BACKUP)
        if profile_named(self.endpoint.profile).truncates_silently:
            request = replace(request, messages=trim(request.messages, room_in(self.endpoint)))
        async with self._slots.take(patience):
            # Asked only now, because the breaker may have opened during the wait.
            breaker = self.breaker
            cooling = breaker.rate_limited and breaker.seconds_left
            permit = breaker.insist() if alone and not cooling else breaker.admit()
            if permit is None:
                raise self.refusal()
            with permit:
                try:
                    return await self._judged_call(request, emit, meter, permit, patience)
                except asyncio.CancelledError:
                    if outrun():
                        permit.outrun(failure(self.endpoint, SILENT).message)
                    raise

    async def _judged_call(
        self, request: Request, emit: Callable[[Piece], None], meter: Meter, permit: Permit, patience: float
    ) -> Ending:
        reply, started, latency = Reply(self.endpoint), time.perf_counter(), 0.0
        batches = Batches(emit, lambda: self._slots.callers)

        def timed(piece: Piece) -> None:
            nonlocal latency
            latency = latency or time.perf_counter() - started
            batches.add(piece)

        try:
            await self.client.call(request, reply, timed, patience, batches.seconds)
        except CallFailure as error:
            if error.fault not in (Fault.OVERFLOW, Fault.REQUEST):
                permit.failed(
                    error.message,
                    needs_admin=error.fault is Fault.SETUP,
                    retry_after=error.retry_after,
                    stalled=error.fault is Fault.SILENCE,
                )
            elif error.fault is Fault.REQUEST and request.schema is None:  # With one, it is sent again without.
                permit.refused(error.message)
            used = _tokens_used(request, reply) if reply.generated or reply.usage else (0, 0)
            meter(_model_call(self.endpoint, used, started, succeeded=False))
            raise
        except asyncio.CancelledError:
            meter(_model_call(self.endpoint, _tokens_used(request, reply), started, succeeded=False))
            raise
        finally:
            batches.flush()
        # Only a whole answer counts, or a model that always breaks off would never open its breaker.
        permit.succeeded(latency)
        meter(call := _model_call(self.endpoint, _tokens_used(request, reply), started, succeeded=True))
        return Ending(call, reply.finish_reason, reply.echo())


def _tokens_used(request: Request, reply: Reply) -> tuple[int, int]:
    return reply.usage or (tokens_in(request.messages), estimate_tokens("".join(reply.generated)))


def _model_call(endpoint: Endpoint, used: tuple[int, int], began: float, *, succeeded: bool) -> ModelCall:
    request = ChatRequest(endpoint.profile, endpoint.model, began, time.perf_counter())
    return ModelCall(endpoint.name, *used, endpoint.cost(*used), succeeded, request)

"""Decide which model to try next for one request, and how."""

import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sparkx.core.errors import ModelFailure
from sparkx.core.text import Text
from sparkx.models.chat.failures import CallFailure, Fault
from sparkx.models.chat.request import Request, tokens_in
from sparkx.models.router.candidate import Candidate
from sparkx.models.router.trimming import room_in, trim

TRIES = 3
BACKOFF_SECONDS = 0.4
_LONGEST_WAIT_SECONDS = 5
_TRIMS = 3
_TRIMMED_SHARE = 0.6
_FIRST_HEDGE_SECONDS = 2
_SOONEST_HEDGE_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class Attempt:
    """`alone` says that no other model was left to turn to. `delay` comes before the call."""

    candidate: Candidate
    request: Request
    alone: bool
    delay: float = 0
    tries: int = 1
    trims: int = 0


class Plan:
    def __init__(self, candidates: Sequence[Candidate], request: Request) -> None:
        self._candidates = candidates
        self._untried = list(candidates)
        self._request = request
        self._failures: dict[Candidate, CallFailure] = {}

    def first(self) -> Attempt:
        return self.another() or self._last_resort()

    def another(self) -> Attempt | None:
        """The next model by priority whose breaker lets a call through."""
        ready = [candidate for candidate in self._untried if candidate.breaker.admits]
        if not ready:
            return None
        self._untried.remove(ready[0])
        return Attempt(ready[0], self._request, alone=len(ready) == 1)

    def hedge_seconds(self, attempt: Attempt) -> float | None:
        """How long to wait for a first token before another model is started too."""
        if attempt.alone or not attempt.candidate.endpoint.hedge:
            return None
        latencies = attempt.candidate.breaker.latencies
        return max(2 * statistics.median(latencies), _SOONEST_HEDGE_SECONDS) if latencies else _FIRST_HEDGE_SECONDS

    def put_back(self, attempt: Attempt) -> None:
        """A model that only lost a race can still stand in for the winner."""
        self._untried = [each for each in self._candidates if each in self._untried or each is attempt.candidate]

    def after(self, attempt: Attempt, error: CallFailure, *, racing: bool) -> Attempt | None:
        """None leaves it to the attempt that is still `racing`. Raises `ModelFailure` when nothing is left to try."""
        self._failures[attempt.candidate] = error
        following = _amended(attempt, error)
        if following or racing:
            return following
        if following := self.another() or _retried(attempt, error):
            return following
        raise self._verdict() from error

    def _last_resort(self) -> Attempt:
        """Every breaker is open. One try costs little with a model that fails quickly, and much with a silent one."""
        hopeful = [
            candidate
            for candidate in self._untried
            if not candidate.breaker.stalled and _cooldown(candidate) <= _LONGEST_WAIT_SECONDS
        ]
        if not hopeful:
            self._failures = {candidate: candidate.refusal() for candidate in self._untried}
            raise self._verdict()
        likeliest = min(hopeful, key=lambda candidate: (candidate.breaker.needs_admin, candidate.breaker.seconds_left))
        self._untried.remove(likeliest)
        return Attempt(likeliest, self._request, alone=True, delay=_cooldown(likeliest), tries=TRIES)

    def _verdict(self) -> ModelFailure:
        first, *others = (error.message for error in self._failures.values())
        if not others:
            return ModelFailure(first)
        count = len(self._candidates)
        return ModelFailure(
            Text(f"None of the {count} models could answer. {first.en}", f"{count} 个模型均无法作答。{first.zh}")
        )


def _cooldown(candidate: Candidate) -> float:
    return candidate.breaker.seconds_left if candidate.breaker.rate_limited else 0


def _amended(attempt: Attempt, error: CallFailure) -> Attempt | None:
    """The same model again, with a request that it may take."""
    request = attempt.request
    if error.fault is Fault.OVERFLOW and attempt.trims < _TRIMS:
        tokens = min(int(tokens_in(request.messages) * _TRIMMED_SHARE), room_in(attempt.candidate.endpoint))
        if (messages := trim(request.messages, tokens)) != list(request.messages):
            return replace(attempt, request=replace(request, messages=messages), delay=0, trims=attempt.trims + 1)
    if error.fault is Fault.REQUEST and request.schema is not None:
        # Not every server has a JSON mode, and the prompt holds the schema too.
        return replace(attempt, request=replace(request, schema=None), delay=0)
    return None


def _retried(attempt: Attempt, error: CallFailure) -> Attempt | None:
    """Not after silence, which has cost a long wait already."""
    if attempt.tries >= TRIES or error.fault not in (Fault.OUTAGE, Fault.RATE_LIMIT):
        return None
    if (cooldown := _cooldown(attempt.candidate)) > _LONGEST_WAIT_SECONDS:
        return None
    # Jitter keeps callers that failed together from coming back together.
    backoff = BACKOFF_SECONDS * 2 ** (attempt.tries - 1) * random.uniform(0.5, 1)
    return replace(attempt, alone=True, delay=cooldown + backoff, tries=attempt.tries + 1)

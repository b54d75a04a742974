"""A circuit breaker: keeps calls away from a model that is failing, and lets one through to see if it is back."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from typing import Literal, Self

from sparkx.core.text import Text
from sparkx.models.endpoint import Endpoint

State = Literal["closed", "open", "half-open"]


class Breaker:
    def __init__(
        self,
        endpoint: Endpoint,
        on_change: Callable[["Breaker"], None] = lambda _: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.endpoint = endpoint
        self.last_error: Text | None = None
        self.needs_admin = False
        self.rate_limited = False
        self.stalled = False
        self.calls = 0
        self.latencies: deque[float] = deque(maxlen=50)
        self._on_change = on_change
        self._clock = clock
        self._failures = 0
        self._lost_last_race = False
        self._open_until: float | None = None
        self._probe: Permit | None = None
        # Counts openings and closings, so that a call begun before one cannot undo it.
        self._period = 0
        self._period_told = 0

    @property
    def state(self) -> State:
        if self._open_until is None:
            return "closed"
        return "open" if self.seconds_left else "half-open"

    @property
    def seconds_left(self) -> float:
        """Until a probe is let through."""
        return 0 if self._open_until is None else max(0, self._open_until - self._clock())

    @property
    def admits(self) -> bool:
        return not self.seconds_left and self._probe is None

    @property
    def latency_ms(self) -> int | None:
        """The median of recent calls; for a chat model, to the first token."""
        return round(statistics.median(self.latencies) * 1000) if self.latencies else None

    def admit(self) -> "Permit | None":
        """None while the breaker is open, or half-open with its one probe under way."""
        return self.insist() if self.admits else None

    def insist(self) -> "Permit":
        """For a caller with no other model left."""
        permit = Permit(self, self._period)
        if self.state == "half-open" and self._probe is None:
            self._probe = permit
        return permit

    def adopt(self, seconds: float | None, error: Text | None, needs_admin: bool) -> None:
        """Another process has opened its breaker for so long, or closed it."""
        self.last_error, self.needs_admin = error or self.last_error, needs_admin
        self._failures = 0
        self._turn(None if seconds is None else self._clock() + seconds)
        self._period_told = self._period

    def take_news(self) -> bool:
        """True once for each opening or closing of its own."""
        told, self._period_told = self._period_told, self._period
        return told != self._period

    def _succeeded(self, period: int, seconds: float) -> None:
        self.latencies.append(seconds)
        self._lost_last_race = False
        if period == self._period:
            self._failures = 0
            self.needs_admin = self.rate_limited = self.stalled = False
            if self._open_until is not None:
                self._turn(None)

    def _failed(self, period: int, error: Text, needs_admin: bool, retry_after: float | None, stalled: bool) -> None:
        self.last_error = error
        if period != self._period:
            return
        self._failures += 1
        self.needs_admin, self.rate_limited, self.stalled = needs_admin, retry_after is not None, stalled
        if retry_after is not None:
            self._turn(self._clock() + retry_after)
        elif needs_admin or self._open_until is not None or self._failures >= self.endpoint.failures_to_open:
            self._turn(self._clock() + self.endpoint.open_seconds)

    def _refused(self, error: Text) -> None:
        if not self.needs_admin:  # The error that an admin must mend stays in view.
            self.last_error = error

    def _outrun(self, period: int, error: Text) -> None:
        if self._lost_last_race:
            self._failed(period, error, needs_admin=False, retry_after=None, stalled=False)
        self._lost_last_race = True

    def _turn(self, open_until: float | None) -> None:
        self._open_until, self._probe = open_until, None
        self._period += 1

    def _ended(self, permit: "Permit") -> None:
        if self._probe is permit:
            self._probe = None
        self.calls += 1
        self._on_change(self)


class Permit:
    """Leave to make one call, used in a `with`. A call that is given no verdict says nothing about the model."""

    def __init__(self, breaker: Breaker, period: int) -> None:
        self._breaker = breaker
        self._period = period

    def succeeded(self, seconds: float) -> None:
        self._breaker._succeeded(self._period, seconds)

    def failed(
        self, error: Text, *, needs_admin: bool = False, retry_after: float | None = None, stalled: bool = False
    ) -> None:
        """`needs_admin` (a bad key, an unpaid bill) and `retry_after` (a 429) open the breaker at once.

        `stalled` says that the call failed by keeping its caller waiting.
        """
        self._breaker._failed(self._period, error, needs_admin, retry_after, stalled)

    def refused(self, error: Text) -> None:
        """The model would not take this request. The error is kept, and not counted."""
        self._breaker._refused(error)

    def outrun(self, error: Text) -> None:
        """A model that started later answered first. Once is chance; from the second time in a row it is a failure."""
        self._breaker._outrun(self._period, error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._breaker._ended(self)

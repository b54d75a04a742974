"""Tells those who watch this process, such as its metrics, of each turn and model call that has ended."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol
from uuid import UUID

from sparkx.core.metering import ModelCall
from sparkx.core.tracing import Trace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class EndedTurn:
    """`status` is that of its answer, or "error" if it has none."""

    trace: Trace
    conversation_id: UUID
    agent: str
    is_flow: bool
    route: str
    status: str
    milliseconds: float
    calls: Sequence[ModelCall]


class Watcher(Protocol):
    """Called on the event loop, so it must not wait for anything."""

    def turn_ended(self, turn: EndedTurn) -> None: ...

    def calls_ended(self, calls: Sequence[ModelCall]) -> None: ...


_watchers: list[Watcher] = []


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def tell(ended: EndedTurn | Sequence[ModelCall]) -> None:
    for watcher in _watchers:
        try:
            if isinstance(ended, EndedTurn):
                watcher.turn_ended(ended)
            else:
                watcher.calls_ended(ended)
        except Exception:  # An answer matters more than its measurements.
            logger.exception("A measurement was lost")

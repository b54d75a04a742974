"""Joining a reply's tokens when many replies are under way. Each piece costs the same on its way to the reader."""

import asyncio
from collections.abc import Callable

from sparkx.models.chat.reply import Piece

# With 50 replies, text moves five times a second. With fewer than eight, nothing is held back.
_SECONDS_FOR_EACH_REPLY, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.004, 0.03, 0.25


class Batches:
    """A piece that comes after a pause goes at once, so the first token never waits."""

    def __init__(self, emit: Callable[[Piece], None], replies_under_way: Callable[[], int]) -> None:
        self._emit, self._replies_under_way = emit, replies_under_way
        self._held: list[Piece] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, piece: Piece) -> None:
        if self._timer and not (piece.tool_calls or piece.retracts):
            self._held.append(piece)
            return
        self.flush()
        self._emit(piece)
        self._pause()

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        held, self._held, self._timer = self._held, [], None
        if held:
            self._emit(Piece("".join(each.text for each in held), "".join(each.reasoning for each in held)))

    def seconds(self) -> float:
        wanted = min(_SECONDS_FOR_EACH_REPLY * self._replies_under_way(), _LONGEST_PAUSE)
        return wanted if wanted >= _SHORTEST_PAUSE else 0

    def _pause(self) -> None:
        if seconds := self.seconds():
            self._timer = asyncio.get_running_loop().call_later(seconds, self._after_the_pause)

    def _after_the_pause(self) -> None:
        had_any = bool(self._held)
        self.flush()
        if had_any:
            self._pause()

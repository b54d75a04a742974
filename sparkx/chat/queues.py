"""The messages of one conversation, replied to one at a time in the order in which they came."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from uuid import uuid4

import socketio

from sparkx.chat.cards import progress_bar
from sparkx.chat.screen import Screen
from sparkx.chat.views import View, card_view
from sparkx.commands.events import Progress
from sparkx.core.errors import Conflict
from sparkx.core.text import Language, Text

MOST_WAITING = 5

_WAITING = Progress(Text("Waiting for the reply above…", "正在等待上一条回复完成…"))
_FULL = Text(
    f"{MOST_WAITING} messages are waiting already. Send this one again when they have been answered.",
    f"已有 {MOST_WAITING} 条消息在排队。请等它们得到回复后再发送这一条。",
)


@dataclass
class Entry:
    """`message` and `note` are shown while it waits. `reply` is told whether it had to."""

    reply: Callable[[Screen, bool], Awaitable[None]]
    language: Language
    message: View = field(default_factory=View)
    note: View = field(default_factory=View)


class Queue:
    """Lives while its conversation has a reply to write, and calls `on_empty` after the last."""

    def __init__(self, server: socketio.AsyncServer, room: str, agent: str, on_empty: Callable[[], object]) -> None:
        self.agent = agent
        self._server = server
        self._room = room
        self._on_empty = on_empty
        self._screen = Screen(server, room)
        self._waiting: deque[Entry] = deque()
        self._drawing = asyncio.Lock()
        self._worker: asyncio.Task[None] | None = None
        self._replying: asyncio.Task[None] | None = None

    @property
    def written(self) -> View:
        """The present reply, which goes on growing."""
        return self._screen.shown

    @property
    def waiting(self) -> View:
        view = View()
        for entry in self._waiting:
            view.include(entry.message)
            view.include(entry.note)
        return view

    async def add(self, entry: Entry) -> None:
        if self._worker is None:
            self._worker = asyncio.create_task(self._work(entry))
            return
        if len(self._waiting) >= MOST_WAITING:
            raise Conflict(_FULL)
        entry.note = card_view(uuid4(), {"progress": progress_bar(_WAITING, entry.language)})
        self._waiting.append(entry)
        await self._draw_waiting()

    def stop(self) -> None:
        """Ends the present reply. The messages that wait are still answered."""
        # A second cancellation would interrupt the storing of the partial answer.
        if self._replying and not self._replying.cancelling():
            self._replying.cancel()

    async def _work(self, first: Entry) -> None:
        try:
            await self._reply(first, has_waited=False)
            while self._waiting:
                async with self._drawing:
                    entry = self._waiting.popleft()
                    await self._screen.remove(entry.note)
                await self._reply(entry, has_waited=True)
        finally:
            self._on_empty()
            await self._screen.emit("task_end", {})

    async def _reply(self, entry: Entry, *, has_waited: bool) -> None:
        self._screen = Screen(self._server, self._room, self._draw_waiting)

        async def reply() -> None:
            await self._screen.emit("task_start", {})
            await entry.reply(self._screen, has_waited)

        self._replying = asyncio.create_task(reply())
        await asyncio.wait([self._replying])

    async def _draw_waiting(self) -> None:
        """The page puts a new step last, so what waits is taken off and sent again to stay below the reply."""
        async with self._drawing:
            screen, waiting = Screen(self._server, self._room), self.waiting
            await screen.remove(waiting)
            await screen.show(waiting)

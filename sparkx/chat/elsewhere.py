"""Keeps a tab up with a reply that another web process writes, and moves tabs on when this one drains."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

import socketio

from sparkx.chat.queues import Queue
from sparkx.services import Services

_BEGAN, _ENDED, _STOP = "reply began", "reply ended", "stop reply"


class Elsewhere:
    """`refresh` sends a tab its conversation again. `queues` are this process's replies, by room."""

    def __init__(
        self,
        services: Services,
        server: socketio.AsyncServer,
        queues: Mapping[str, Queue],
        refresh: Callable[[str], Awaitable[None]],
    ) -> None:
        self._peers, self._admission = services.db.peers, services.admission
        self._server, self._queues, self._refresh = server, queues, refresh
        self._tasks: set[asyncio.Task[None]] = set()
        self._peers.listen(_BEGAN, lambda room: self._for_idle_tabs(room, self._mark_busy))
        self._peers.listen(_ENDED, lambda room: self._for_idle_tabs(room, refresh))
        self._peers.listen(_STOP, lambda room: queues[room].stop() if room in queues else None)
        self._admission.on_drain.append(self._move_idle_tabs)

    def began(self, room: str) -> None:
        self._peers.tell_others(_BEGAN, room)

    def ended(self, room: str) -> None:
        self._peers.tell_others(_ENDED, room)
        if self._admission.is_draining:
            self._move_idle_tabs()

    def stop(self, room: str) -> None:
        self._peers.tell_others(_STOP, room)

    def _tabs(self, room: str | None) -> dict[str, str]:
        """The id of each one's connection."""
        return dict(self._server.manager.get_participants("/", room)) if self._server.manager.rooms else {}

    def _for_idle_tabs(self, room: str, act: Callable[[str], Awaitable[None]]) -> None:
        async def for_each() -> None:
            for sid in tabs:
                await act(sid)

        if room not in self._queues and (tabs := self._tabs(room)):
            self._begin(for_each())

    async def _mark_busy(self, sid: str) -> None:
        await self._server.emit("task_start", {}, to=sid)

    def _move_idle_tabs(self) -> None:
        """A page whose connection is closed, and not its session, connects again, and so reaches another process."""
        busy = {sid for room in self._queues for sid in self._tabs(room)}
        for sid, connection in self._tabs(None).items():
            if sid not in busy:
                self._begin(self._server.eio.disconnect(connection))

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

"""Send a reply, as it grows, to every tab that has its conversation open."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import socketio

from sparkx.chat.views import View

_SHORTEST_FRAME_SECONDS, _LONGEST_FRAME_SECONDS = 0.05, 0.2
_FRAMES_A_SECOND_IN_ALL = 300
_following: set[asyncio.Task[None]] = set()


class Screen:
    """`shown` is all that was sent so far, which a tab that opens in the middle of the reply needs too.

    `on_growth` is awaited after a message is added to the end of the page.
    """

    def __init__(
        self, server: socketio.AsyncServer, room: str, on_growth: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._on_growth = on_growth
        self.shown = View()
        self._server = server
        self._room = room

    async def emit(self, event: str, data: Any) -> None:
        await self._server.emit(event, data, to=self._room)

    async def show(self, view: View) -> None:
        """Sends what differs from before."""
        for step_id in view.dropped & self.shown.steps.keys():
            del self.shown.steps[step_id]
            await self.emit("delete_message", {"id": step_id})
        has_grown = any("parentId" not in step and step["id"] not in self.shown.steps for step in view.steps.values())
        after_a_new_step = False
        for step_id, step in view.steps.items():
            # The page puts a new step last, so those that belong after it are taken off and sent again.
            if after_a_new_step and step_id in self.shown.steps:
                del self.shown.steps[step_id]
                await self.emit("delete_message", {"id": step_id})
            before, self.shown.steps[step_id] = self.shown.steps.get(step_id), step
            after_a_new_step |= before is None
            if before != step:
                await self.emit(*_change(before, step))
        for element_id, element in view.elements.items():
            before, self.shown.elements[element_id] = self.shown.elements.get(element_id), element
            if before != element:
                await self.emit("element", element)
        if has_grown and self._on_growth:
            await self._on_growth()

    async def remove(self, view: View) -> None:
        """Takes off the page what another screen showed."""
        for element_id in view.elements:
            await self.emit("remove_element", {"id": element_id})
        for step_id in view.steps:
            await self.emit("delete_message", {"id": step_id})

    async def take_over(self, view: View) -> None:
        """For steps that are on the page already, and will change. Their elements are taken off until they end."""
        self.shown.steps |= view.steps
        await self.remove(View(elements=view.elements))

    @asynccontextmanager
    async def following(self, draw: Callable[[], View]) -> AsyncIterator[asyncio.Event]:
        """Setting the event asks for a redraw. Requests are batched, as a frame for each token costs too much."""
        changed, done = asyncio.Event(), asyncio.Event()

        async def redraw() -> None:
            while await changed.wait() and not done.is_set():
                changed.clear()
                await self.show(draw())
                await asyncio.sleep(_frame_seconds())

        frames = asyncio.create_task(redraw())
        _following.add(frames)
        frames.add_done_callback(_following.discard)
        try:
            yield changed
        finally:
            # Cancelling could cut a frame short, and leave `shown` ahead of the browser.
            done.set()
            changed.set()
            await frames


def _frame_seconds() -> float:
    """A busy process sends its answers in larger pieces, which leaves time for the questions that are starting."""
    return min(max(len(_following) / _FRAMES_A_SECOND_IN_ALL, _SHORTEST_FRAME_SECONDS), _LONGEST_FRAME_SECONDS)


def _change(before: dict[str, Any] | None, step: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    if before is None:
        return "stream_start" if step.get("streaming") else "new_message", step
    if step.get("streaming") and step["output"].startswith(before["output"]):
        token = step["output"].removeprefix(before["output"])
        return "stream_token", {"id": step["id"], "token": token, "isSequence": False, "isInput": False}
    return "update_message", step

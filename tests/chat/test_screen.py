from contextlib import AsyncExitStack
from uuid import uuid4

import pytest

from sparkx.chat.screen import Screen, _frame_seconds
from sparkx.chat.views import Draft, View, answer_view
from sparkx.core.events import Reasoning, Reset, Token


class Page:
    """Keeps steps in the order in which Chainlit's page does."""

    def __init__(self):
        self.order = []

    async def emit(self, event, data, to):
        if event == "delete_message":
            self.order.remove(data["id"])
        elif event in ("new_message", "stream_start"):
            self.order.append(data["id"])


async def test_a_backups_reasoning_stands_above_the_answer_that_it_restarts():
    page, draft = Page(), Draft(uuid4())
    screen = Screen(page, "room")
    for event in (Token("Half"), Reset(), Reasoning("Hmm."), Token("Whole.")):
        draft.take(event)
        await screen.show(answer_view(draft, "en"))
    assert page.order == [f"{draft.message_id}{part}" for part in ("", "-reasoning", "-text")]


@pytest.mark.parametrize(("answers", "seconds"), [(1, 0.05), (30, 0.1), (500, 0.2)])
async def test_frames_are_further_apart_only_while_many_answers_stream(answers, seconds):
    async with AsyncExitStack() as stack:
        for _ in range(answers):
            await stack.enter_async_context(Screen(Page(), "room").following(View))
        assert _frame_seconds() == pytest.approx(seconds)
    assert _frame_seconds() == 0.05

from uuid import uuid4

from sparkx.chat.screen import Screen
from sparkx.chat.views import Draft, answer_view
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

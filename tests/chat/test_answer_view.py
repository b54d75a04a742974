from dataclasses import replace
from uuid import uuid4

import pytest

from sparkx.chat.screen import Screen
from sparkx.chat.views import Draft, answer_view, makes_a_sample
from sparkx.core.events import Answer, Citation, Stage, Usage
from tests.chat.test_screen import Page

SOURCE = Citation(1, "hr", "leave.md", None, "Ten days.", 7)
GOOD = Answer(uuid4(), uuid4(), uuid4(), "Ten [1].", "answered", "knowledge", (SOURCE,), (), (), Usage())


@pytest.mark.parametrize(
    "flaw",
    [
        {"status": "stopped"},
        {"route": "sample"},
        {"unsupported": ("Ten [1].",)},
        {"citations": ()},
        {"citations": (replace(SOURCE, kb=""),)},
    ],
)
def test_only_a_sound_answer_from_a_base_makes_a_sample(flaw):
    assert makes_a_sample(GOOD)
    assert not makes_a_sample(replace(GOOD, **flaw))


async def test_a_fixed_reply_takes_its_timings_off_the_page_and_has_no_trace():
    page, draft = Page(), Draft(GOOD.message_id)
    screen = Screen(page, "room")
    for event in (Stage("intent"), replace(GOOD, route="system", citations=(), stages=(Stage("intent", 2.0),))):
        draft.take(event)
        await screen.show(answer_view(draft, "en"))
    assert page.order == [str(draft.message_id), f"{draft.message_id}-text"]
    assert not screen.shown.elements

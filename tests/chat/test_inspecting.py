"""From an answer to its trace, to /why, to the setting that mends it, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.commands.inspecting.conftest import HANDBOOK, LEAVE
from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


async def test_buttons_lead_from_an_answer_to_the_setting_that_keeps_a_document(new_server, browser, tmp_path):
    server = new_server().start()
    for name, text in HANDBOOK.items():
        (tmp_path / name).write_text(text)
    server.run("kb", "create", "hr")
    server.run("doc", "add", "hr", *(tmp_path / name for name in HANDBOOK), "--wait")
    server.run("agent", "set", "default", "top_k=1")
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    await chat.send(LEAVE)
    await chat.answers.get_by_role("button", name="Trace").click()
    vector = chat.cards.locator("details", has_text="Vector search")
    await vector.locator("summary").click()
    await expect(vector.get_by_text("sick.md")).to_be_visible()
    await chat.cards.get_by_role("button", name="Missing a document?").click()
    await chat.page.fill('[name="document"]', "sick.md")
    await chat.cards.get_by_role("button", name="Submit").click()
    await chat.cards.get_by_role("button", name="Apply to").click()
    await expect(chat.cards.last).to_contain_text("Saved")
    assert server.run("agent", "show", "default")["settings"]["top_k"] == 2
    assert not chat.crashes

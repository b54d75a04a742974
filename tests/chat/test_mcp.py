"""/mcp and /tool in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


async def test_a_server_is_added_by_form_and_its_tool_tried_and_marked(browser, server, desk):
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    card = chat.cards.last
    await chat.send("/mcp add")
    for name, value in {"name": "desk", "url": desk.url, "token": "hush-hush", "identity_header": "X-User"}.items():
        await card.locator(f"[name={name}]").fill(value)
    await card.get_by_role("button", name="Submit").click()
    await expect(card).to_contain_text("Up, with 4 tools")
    await chat.ready()

    await card.get_by_role("button", name="Test").nth(2).click()
    await card.get_by_label("order_id").fill("A-1001")
    await card.get_by_label("summary").fill("A leg is <b>bent</b>")
    await card.get_by_role("button", name="Run").click()
    await expect(card).to_contain_text('"summary": "A leg is <b>bent</b>"')
    assert desk.tickets == []
    await card.get_by_role("button", name="Confirm").click()
    await expect(card).to_contain_text("Filed ticket T-1")
    assert [ticket["by"] for ticket in desk.tickets] == ["admin"]

    await chat.send("/tool list desk")
    await card.get_by_role("button", name="Mark safe").first.click()
    await expect(card).to_contain_text("Saved desk.look_up_order.")
    await expect(card).to_contain_text("Not needed")
    await chat.ready()
    await chat.reload()
    assert "hush-hush" not in await chat.page.content() + server.log
    assert not chat.crashes

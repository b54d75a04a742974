"""Connecting a service and asking it, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow

LEAVE = "How many days of annual leave do staff get?"


async def test_it_is_connected_cited_opened_and_left_out(browser, new_server, dify):
    server = new_server(SPARKX_EMBEDDER="none").start()
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    await chat.send("/kb connect")
    card = chat.cards.last
    await card.locator("[name=name]").fill("wiki")
    await card.locator("[name=kind]").select_option("dify")
    await card.get_by_role("button", name="Submit").click()
    await card.locator("[name=url]").fill(dify.url)
    await card.locator("[type=password]").fill(dify.key)
    await card.locator("[name=dataset]").fill("Manual")
    # The form opens with the real service's address, which no test may call.
    await expect(card.locator("[name=url]")).to_have_value(dify.url)
    await card.get_by_role("button", name="Test and save").click()
    await expect(card.get_by_role("alert")).to_contain_text("It has: Handbook")
    await card.locator("[name=dataset]").fill("Handbook")
    await expect(card.locator("[name=url]")).to_have_value(dify.url)
    await card.get_by_role("button", name="Test and save").click()
    await expect(card).to_contain_text("is now searched as “wiki”")

    await chat.send(LEAVE)
    await chat.answers.last.locator(".sx-chip").first.click()
    await expect(chat.source.locator("mark")).to_contain_text("18 days")
    await expect(chat.source.get_by_role("link")).to_contain_text(f"{dify.url}/datasets/")

    dify.faults += [(503, {"message": "Upgrading"})]
    await chat.send("When are laptops replaced?")
    await expect(chat.page.get_by_text("“wiki” could not be searched")).to_be_visible()
    await chat.page.get_by_role("button", name="See why").click()
    await expect(card).to_contain_text("HTTP 503, Upgrading")
    await chat.reload()
    assert dify.key not in await chat.page.content() + server.log
    assert not chat.crashes

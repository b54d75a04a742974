"""Adding a model in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


async def test_a_model_is_added_in_two_steps_across_a_reload_with_its_key_typed_once(browser, server, model):
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    await chat.send("/model add")
    card = chat.cards.last
    await card.locator("[name=provider]").select_option("local-rerank")
    await expect(card.locator("[name=kind]")).to_have_value("rerank")
    await card.locator("[name=provider]").select_option("deepseek")
    await expect(card.locator("[name=base_url]")).to_have_value("https://api.deepseek.com/v1")

    await card.locator("[name=kind]").select_option("chat")
    await card.locator("[name=base_url]").fill(model.base_url)
    await card.locator("[type=password]").fill(model.api_key)
    await card.get_by_role("button", name="Next").press("Enter")
    await expect(card.locator("[name=model]")).to_be_focused()
    await expect(card.locator("[name=model]")).to_have_value(model.model)
    await chat.ready()
    await chat.reload()
    await expect(card.locator("[name=name]")).to_have_value("deepseek")
    assert model.api_key not in await chat.page.content()

    await card.locator("[name=model]").select_option(label="Type another…")
    await card.locator("input[name=model]").fill("mistyped")
    await card.get_by_role("button", name="Test and save").click()
    await expect(card.get_by_role("alert")).to_contain_text("Check the model id mistyped")
    await card.locator("input[name=model]").fill(model.model)
    model.reply("ready")
    await card.get_by_role("button", name="Test and save").click()
    await expect(card).to_contain_text("Added deepseek.")
    assert not chat.crashes

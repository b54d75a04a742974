"""A base's dictionary and synonyms, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("locale", "listing", "adding"),
    [("en-US", "Dictionary and synonyms", "Add synonyms"), ("zh-CN", "词典与同义词", "添加同义词")],
)
async def test_words_are_imported_and_reached_by_buttons(browser, server, tmp_path, locale, listing, adding):
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password, locale=locale)
    (tmp_path / "words.csv").write_text("青鸾计划\nPTO,annual leave,年假\n", encoding="utf-8-sig")
    await chat.send(f"/kb create {locale}")
    await chat.send(f"/kb import-words {locale}", tmp_path / "words.csv")
    await chat.send(f"/kb show {locale}")
    await chat.cards.last.get_by_role("button", name=listing).click()
    await expect(chat.cards.last).to_contain_text("annual leave")
    await chat.ready()
    await chat.cards.last.get_by_role("button", name=adding).click()
    await expect(chat.page.locator(".sx-card input").last).to_be_visible()
    assert not chat.crashes

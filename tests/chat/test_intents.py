"""The tree, a question asked back and the confusion chart, in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage
from tests.support.intents import DOCUMENTS, TREE

pytestmark = pytest.mark.slow


async def test_an_imported_tree_is_drawn_asks_back_and_is_measured(new_server, browser, tmp_path):
    server = new_server().start()
    for kb, files in DOCUMENTS.items():
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        server.run("kb", "create", kb)
        server.run("doc", "add", kb, *(tmp_path / name for name in files), "--wait")
    (tmp_path / "tree.yaml").write_text(TREE)
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    await chat.send("/intent import default", tmp_path / "tree.yaml")
    await expect(chat.cards.last.locator(".sx-tree .sx-tree")).to_contain_text("Payroll portal")
    await chat.cards.get_by_role("button", name="Measure").click()
    await expect(chat.cards.last.locator(".sx-matrix tbody tr")).to_have_count(6)
    await chat.send("How do I reset my password?")
    await chat.page.get_by_role("button", name="Laptop", exact=True).click()
    await expect(chat.answers.last).to_contain_text("4242")
    assert not chat.crashes

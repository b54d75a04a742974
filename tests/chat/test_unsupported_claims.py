"""A claim that the sources do not support, as a reader sees it in Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("locale", "flag", "advice"),
    [("en-US", "⚠ not in the sources", "check it before you rely on it"), ("zh-CN", "⚠ 来源中无依据", "使用前请核实")],
)
async def test_the_claim_is_flagged_and_explained_also_after_a_reload(
    browser, server, model, tmp_path, locale, flag, advice
):
    (tmp_path / "leave.md").write_text("Staff get 10 days of annual leave. Sick leave is paid for 5 days.")
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password, locale=locale)
    await chat.send("", tmp_path / "leave.md")
    model.reply("Staff get ten days of annual leave. Sick leave is paid for 8 days [1].")
    await chat.send("How many days of leave do staff get?")
    for moment in ("live", "reloaded"):
        await expect(chat.answers).to_contain_text(f"Sick leave is paid for 8 days. {flag}")
        await expect(chat.answers.get_by_role("note")).to_contain_text(advice)
        await expect(chat.answers.get_by_role("link", name="1")).to_have_count(1)
        await chat.page.screenshot(path=tmp_path / f"{moment}.png")
        await chat.reload()
    assert not chat.crashes

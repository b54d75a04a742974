"""An employee on a phone, in Chromium, with a scripted chat model."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage, picture
from tests.support.documents import make_pdf

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
PAGES = [
    "# Travel\n" + "Trains are booked at the front desk. " * 40,
    "# Leave\nStaff get 17 days of leave. Interns get 6 days of leave.",
]
# What lies beyond the right edge, and cannot be scrolled to.
CUT_OFF = """() => [...document.querySelectorAll("button, a, [role=article], img")]
    .filter((each) => each.checkVisibility() && !each.closest(".sx-scroll"))
    .filter((each) => each.getBoundingClientRect().right > innerWidth + 1).map((each) => each.outerHTML)"""


async def fits(page, name):
    await page.wait_for_function("document.getAnimations().every((each) => each.playState !== 'running')")
    await picture(page, name)
    assert await page.evaluate(CUT_OFF) == []


async def test_ask_follow_up_check_stop_dislike_and_come_back(new_server, chat_server, browser, tmp_path):
    server = new_server(SPARKX_EMBEDDER="none", **chat_server.environment).start()
    (handbook := tmp_path / "The staff handbook, with the rules for travel and leave.pdf").write_bytes(make_pdf(PAGES))
    password = server.run("user", "create", "employee")["password"]
    server.run("kb", "create", "hr")
    server.run("doc", "add", "hr", handbook, "--wait")
    server.run("kb", "share", "hr", "--user", "employee")
    chat = await ChatPage.log_in(browser, server.url, "employee", password, **PHONE)
    page = chat.page
    await fits(page, "phone-empty")

    chat_server.reply("Staff get 17 days of leave [1].")
    await chat.send("How many days of leave do staff get?")
    await chat.reload()
    await expect(chat.answers).to_contain_text("17 days")
    chat_server.reply("How many days of leave do interns get?")
    chat_server.reply("Interns get 6 days of leave [1].")
    await chat.send("And interns?")
    await expect(chat.answers.last).to_contain_text("Interns get 6 days")
    await fits(page, "phone-answer")

    await chat.answers.last.get_by_role("link", name="1").tap()
    await expect(chat.source.locator('[data-state="loaded"]').get_by_alt_text("Page 2")).to_be_visible()
    await expect(chat.source.locator("mark")).to_have_text("Interns get 6 days of leave.")
    await fits(page, "phone-source")
    await page.get_by_role("button", name="Close").tap()

    chat_server.reply("Where are trains booked?")
    chat_server.reply_endlessly(" and more", 0.5, first=["Trains are booked"])
    await chat.start("Where are trains booked?")
    await expect(chat.answers.last).to_contain_text("Trains are booked and more")
    await page.get_by_role("button", name="Stop", exact=True).tap()
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    await expect(chat.answers.last.get_by_role("note")).to_have_text("You stopped this answer.")

    await page.get_by_role("button", name="Not helpful").nth(1).tap()
    await page.get_by_role("dialog").get_by_role("textbox").fill("It is 8 now")
    await fits(page, "phone-dislike")
    await page.get_by_role("button", name="Send feedback").tap()
    await expect(page.locator(".negative-feedback-on")).to_have_count(1)
    [topic] = server.run("feedback")["topics"]
    assert topic["questions"][0]["comments"] == ["It is 8 now"]

    later = ChatPage(
        await (await browser.new_context(storage_state=await page.context.storage_state(), **PHONE)).new_page()
    )
    await page.close()
    await later.page.goto(server.url)
    await later.ready()
    await later.page.get_by_role("button", name="Conversations").tap()
    await later.page.get_by_role("link", name="How many days of leave").tap()
    await expect(later.answers).to_contain_text(["17 days", "6 days", "You stopped this answer."])
    await expect(later.page.locator(".negative-feedback-on")).to_have_count(1)
    await later.answers.first.locator(".sx-chip").tap()
    await expect(later.source.locator("mark")).to_have_text("Staff get 17 days of leave.")
    assert not chat.crashes + later.crashes

"""A widget as a visitor uses it: without a browser, or in a Chromium that blocks third-party cookies."""

import json
import time
from contextlib import asynccontextmanager

import jwt
from playwright.async_api import async_playwright, expect

from tests.chat.client import GuestClient
from tests.support.browser import PATIENCE_MS, chromium_program


def signed(secret, sub="ann", seconds=300, **claims):
    """A token as a host site makes it."""
    return jwt.encode({"sub": sub, "exp": int(time.time()) + seconds} | claims, secret, "HS256")


@asynccontextmanager
async def connected_guest(link, thread=None, **arrival):
    """A connected `GuestClient`. `link` is from `widget create`, and `thread` names a conversation to open."""
    client = GuestClient(link)
    try:
        await client.enter(**arrival)
        yield await client.connect(**{"threadId": thread} if thread else {})
    finally:
        await client.close()


@asynccontextmanager
async def strict_browser(folder, **context):
    """The setting belongs to a profile, so this is one browser context with a profile of its own."""
    (folder / "Default").mkdir(parents=True, exist_ok=True)
    blocking = {"profile": {"cookie_controls_mode": 1, "block_third_party_cookies": True}}
    (folder / "Default" / "Preferences").write_text(json.dumps(blocking))
    async with async_playwright() as playwright:
        options = {"executable_path": chromium_program(playwright), "locale": "en-US"} | context
        browser = await playwright.chromium.launch_persistent_context(folder, **options)
        browser.set_default_timeout(PATIENCE_MS)
        try:
            yield browser
        finally:
            await browser.close()


class WidgetPage:
    """`chat` is the widget's frame on a host page, or else the page itself."""

    def __init__(self, page, *, embedded=True):
        self.page, self.requested, self.crashes = page, [], []
        page.on("request", lambda request: self.requested.append(request.url))
        page.on("pageerror", lambda error: self.crashes.append(error.message))
        self.button = page.locator('[id^="sparkx-widget-"] button')
        self.chat = page.frame_locator('[id^="sparkx-widget-"] iframe') if embedded else page
        self.answers = self.chat.locator('[id^="step-"][id$="-text"]')
        self.questions = self.chat.locator('[data-step-type="user_message"]')

    async def open(self, url):
        await self.page.goto(url)
        if self.chat is not self.page:
            await self.button.click()

    async def start(self, text):
        await self.chat.locator("#chat-input").fill(text)
        await self.chat.locator("#chat-submit").click()

    async def send(self, text):
        replies = self.chat.locator('[data-step-type="assistant_message"]')
        before = await replies.count()
        await self.start(text)
        await expect(replies.nth(before)).to_be_attached()
        await expect(self.chat.locator("#chat-submit")).to_be_visible()

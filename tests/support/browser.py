"""A pytest plugin: Chromium through Playwright, and the chat as a person uses it."""

import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


def chromium_program(playwright):
    names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed: install it, or run `playwright install chromium`")
    return program


@asynccontextmanager
async def open_browser():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium_program(playwright))
        try:
            yield browser
        finally:
            await browser.close()


@pytest.fixture
async def browser():
    async with open_browser() as opened:
        yield opened


class ChatPage:
    """`requested` holds every address that the page asked for, and `crashes` every error its scripts threw."""

    def __init__(self, page):
        self.page = page
        self.requested = []
        self.crashes = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", lambda request: self.requested.append(request.url))
        page.on("pageerror", lambda error: self.crashes.append(error.message))
        self.cards = page.locator(".sx-card")
        self.answers = page.locator('[id^="step-"][id$="-text"]')
        self.questions = page.locator('[data-step-type="user_message"]')
        self.source = page.locator("#side-view-content")

    @classmethod
    async def log_in(cls, browser, url, name, password, **context):
        chat = cls(await browser.new_page(**{"viewport": {"width": 1360, "height": 860}, "locale": "en-US"} | context))
        await chat.page.goto(f"{url}/login")
        await chat.page.fill("#email", name)
        await chat.page.fill("#password", password)
        await chat.page.press("#password", "Enter")
        await chat.ready()
        return chat

    async def ready(self):
        """The button appears when the server has sent the commands, and is disabled while it replies."""
        await expect(self.page.locator("#command-button")).to_be_enabled()

    async def start(self, text, *files: Path):
        """Sends a message, and does not wait for the reply."""
        await self.ready()
        if files:
            await self.page.set_input_files("#upload-button-input", files)
        # The space closes the command popup, which would take the first Enter.
        await self.page.fill("#chat-input", f"{text} ")
        await self.page.click("#chat-submit")

    async def send(self, text, *files: Path):
        replies = self.page.locator('[data-step-type="assistant_message"]')
        before = await replies.count()
        await self.start(text, *files)
        await expect(replies.nth(before)).to_be_attached()
        await self.ready()

    async def reload(self):
        await self.page.wait_for_url("**/thread/*")
        await self.page.reload()
        await expect(self.questions.first).to_be_visible()


async def picture(page, name):
    """SCREENSHOTS=FOLDER keeps them."""
    if folder := os.environ.get("SCREENSHOTS"):
        await page.wait_for_timeout(400)
        await page.screenshot(path=Path(folder) / f"{name}.png")

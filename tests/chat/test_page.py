"""What public/sparkx.js mends in Chainlit's page: the first colours, the focus, its words and the pace of an answer."""

import json
from uuid import uuid4

import pytest
from playwright.async_api import expect

from tests.chat.keyboard import press
from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow

KEEP_SOCKET = """window.WebSocket = class extends WebSocket {
    constructor(...given) { window.lastSocket = super(...given); } }"""
DELIVERED = """(packets) => {
    const delivered = [];
    lastSocket.onmessage = ({ data }) => delivered.push(data);
    for (const data of packets) lastSocket.dispatchEvent(new MessageEvent("message", { data }));
    return delivered;
}"""


async def test_the_login_page_has_its_colours_before_chainlit_and_keeps_the_focus_after_a_mistake(server, browser):
    page = await browser.new_page(locale="zh-CN")
    await page.add_init_script("localStorage.setItem('vite-ui-theme', 'dark')")
    await page.route("**/assets/*.js", lambda route: route.abort())
    await page.goto(f"{server.url}/login")
    await expect(page.locator("html")).to_have_class("dark")
    await expect(page.locator("html")).to_have_css("--primary", await page.evaluate("theme.dark['--primary']"))
    assert await page.evaluate("getComputedStyle(root, '::before').content") == '"正在加载…"'

    await page.unroute("**/assets/*.js")
    await page.reload()
    await page.fill("#email", "nobody")
    await page.fill("#password", "wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("用户名或密码错误")
    await expect(page.locator("#password")).to_be_focused()
    await expect(page.locator("[data-sonner-toast]")).to_be_hidden()
    await expect(page.get_by_role("button", name="显示或隐藏输入内容")).to_be_visible()


async def test_a_source_and_a_conversations_menu_by_keyboard_and_toasts_in_chinese(server, model, browser, tmp_path):
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password, locale="zh-CN")
    page, chip = chat.page, chat.answers.locator(".sx-chip")
    (ferry := tmp_path / "ferry.md").write_text("The ferry leaves at dawn.")
    model.reply("At dawn [1].")
    await chat.send("When does the ferry leave?", ferry)
    await press(chip, back=True)
    await expect(page.get_by_role("region", name="ferry.md")).to_be_focused()
    await page.keyboard.press("Escape")
    await expect(chat.source).to_have_count(0)
    await expect(chip).to_be_focused()

    await page.route("**/chat/sources/*", lambda route: route.abort(), times=1)
    await page.keyboard.press("Space")
    await chat.source.get_by_role("button", name="重试").click()
    await expect(chat.source.locator("mark")).to_have_text("The ferry leaves at dawn.")

    await press(page.locator("#thread-options").first, back=True)
    await expect(page.locator("#rename-thread")).to_be_focused()

    await page.goto(f"{server.url}/thread/{uuid4()}")
    await expect(page.locator("[data-sonner-toast]").first).to_have_text("该对话不存在或不属于您，请新建对话。")
    assert not chat.crashes


async def test_pieces_that_come_faster_than_the_page_draws_are_joined_and_keep_their_order(server, browser):
    def piece(step, token):
        return "42" + json.dumps(["stream_token", {"id": step, "token": token}], separators=(",", ":"))

    page = await browser.new_page()
    await page.add_init_script(KEEP_SOCKET)
    await page.request.post(f"{server.url}/login", form={"username": "admin", "password": server.admin_password})
    await page.goto(server.url)
    await page.wait_for_function("window.lastSocket?.readyState === 1")
    end = '42["task_end",{}]'
    sent = [piece("a", "1"), piece("a", "2"), piece("a", "3"), piece("b", "4"), piece("b", "5"), end]
    assert await page.evaluate(DELIVERED, sent) == [piece("a", "1"), piece("a", "23"), piece("b", "45"), end]

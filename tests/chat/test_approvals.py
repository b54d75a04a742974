"""The order desk in Chromium: steps, the approval card across a reload and a restart, and a chart."""

import pytest
from playwright.async_api import expect

from tests.chat.keyboard import press
from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(server, new_desk, new_lab):
    desk, lab = new_desk(), new_lab()
    with server.client() as api:
        lines = [f"mcp add desk --url {desk.url} --identity-header X-User", f"mcp add lab --url {lab.url}"]
        for line in [*lines, "tool set desk.look_up_order safe=on", "agent set default tools=desk,lab,sandbox"]:
            api.post("/api/v1/commands", json={"line": line}).raise_for_status()
    return desk, lab


async def test_an_edited_ticket_is_filed_after_a_reload_and_a_crash_needs_checking(server, model, shop, browser):
    (desk, lab), chat = shop, await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    card, page = chat.page.locator(".sx-approval"), chat.page
    model.call(("desk_look_up_order", {"order_id": "A-1001"}))
    model.call(("desk_file_ticket", {"order_id": "A-1001", "summary": "<b>Scratched</b>\u202e top"}))
    await chat.send("My desk from order A-1001 is scratched. File a ticket.")
    await expect(card).to_contain_text("<b>Scratched</b>⟨U+202E⟩ top")
    await page.get_by_text("desk.look_up_order ·").click()
    await expect(page.get_by_text("Standing desk")).to_be_visible()
    await chat.reload()
    await chat.ready()
    await press(card.get_by_role("button", name="Edit"), back=True)
    await expect(card.locator("[name=order_id]")).to_be_focused()
    await press(card.get_by_role("button", name="Back"))
    await expect(card).to_be_focused()
    await press(card.get_by_role("button", name="Edit"))
    await card.locator("[name=summary]").fill("The top is scratched")
    assert desk.tickets == []
    model.call(("lab_write", {"text": "note", "seconds": 60}))
    await card.get_by_role("button", name="Approve with changes").click()
    await expect(card).to_contain_text("Run lab.write?")
    assert [(each["summary"], each["by"]) for each in desk.tickets] == [("The top is scratched", "admin")]

    await card.get_by_role("button", name="Approve", exact=True).click()
    await lab.until(lambda: lab.writes)
    server.process.kill()
    server.process.wait()
    server.start()
    await chat.reload()
    await expect(card).to_contain_text("Needs checking: lab.write")
    model.reply("I filed ticket T-1.")
    await card.get_by_role("button", name="It took effect").click()
    await expect(chat.answers).to_have_text(["I filed ticket T-1.Trace"])
    assert (len(desk.tickets), lab.writes, chat.crashes) == (1, ["note"], [])


async def test_a_chart_from_the_sandbox_shows_in_the_chat(server, model, shop, browser):
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password, locale="zh-CN")
    code = "import matplotlib.pyplot as plt\nplt.bar(['一月', '二月'], [3, 5])\nplt.show()"
    model.call(("sandbox_python", {"code": code}), ("desk_cancel_order", {"order_id": "A-1002"}))
    await chat.send("画出每月订单数")
    cards = chat.page.locator(".sx-approval")
    await cards.first.get_by_role("button", name="批准").click()
    await expect(cards).to_have_count(1)
    await expect(cards).to_contain_text("desk.cancel_order")
    await cards.get_by_role("button", name="拒绝").click()
    model.reply("图已画好。")
    await cards.get_by_role("button", name="拒绝此调用").click()
    await expect(chat.page.locator(".sx-output")).to_have_js_property("complete", True)
    assert await chat.page.locator(".sx-output").evaluate("picture => picture.naturalWidth") > 100
    assert (shop[0].cancelled, chat.crashes) == ([], [])

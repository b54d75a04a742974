import pytest
from playwright.async_api import expect

from sparkx.storage.database import open_database
from tests.graph.test_view import FACTS, FILES, LINKED, TYPES, WHERE
from tests.support.browser import ChatPage
from tests.support.graph import plant
from tests.support.widget import WidgetPage

pytestmark = pytest.mark.slow

CLIENTS = [f"<i>Client {n:03}" for n in range(300)]
OVERLAPS = """(boxes) => boxes.map((box) => box.getBoundingClientRect()).filter((a, index, all) => all.slice(0, index)
    .some((b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length"""


async def test_exploring_a_graph_and_following_a_path(server, model, browser):
    api = server.client()

    def run(line):
        return api.post("/api/v1/commands", json={"line": line}).raise_for_status().json()["data"]

    password = run("user create mia --role member")["password"]
    for line in ("kb create hr", "kb share hr --user mia", "agent create desk --kb hr", "kb publish hr --agent desk"):
        run(line)
    clients = "\n\n".join(f"Ledger Gate serves {name}." for name in CLIENTS)
    for name, text in (FILES | LINKED | {"clients.txt": clients}).items():
        api.post("/api/v1/kbs/hr/documents?wait=true", files={"file": (name, text)}).raise_for_status()
    served = {"clients.txt": [("Ledger Gate", "serves", name) for name in CLIENTS]}
    async with open_database(server.environment["SPARKX_DATABASE_URL"]) as db:
        await plant(db, "hr", TYPES | dict.fromkeys(CLIENTS, "client"), FACTS | served)

    chat = await ChatPage.log_in(browser, server.url, "mia", password)
    page, graph = chat.page, chat.page.locator(".sx-graph")
    await chat.send("/graph show Harbor Desk")
    await graph.get_by_role("button", name="Harbour Desk").click()
    await graph.get_by_role("button", name="Orla Quinlan → leads → Harbour Desk").click()
    await expect(chat.source.locator("mark")).to_have_text("Orla Quinlan leads the Harbour Desk.")

    await graph.get_by_role("button", name="Ledger Gate", exact=True).press("Enter")
    await expect(graph.get_by_role("status")).to_contain_text("of 302")
    assert await graph.locator("svg[role=group] rect").evaluate_all(OVERLAPS) == 0
    await graph.get_by_role("button", name="Next neighbours").click()
    await expect(graph.get_by_role("status")).not_to_contain_text("1–")
    await graph.get_by_role("searchbox").fill("client 299")
    await expect(graph.locator(".sx-node text").last).to_have_text("<i>Client 299")

    await chat.send("/graph show Dublin")
    await graph.last.get_by_role("button", name="0007.md", exact=True).click()
    await expect(graph.last.get_by_role("button", name="0007.md → is about → Orla Quinlan")).to_be_visible()

    model.reply("She sits in Dublin [2].")
    await chat.send(WHERE)
    step = "travel → mentions → Orla Quinlan"
    await expect(page.get_by_role("button", name=step)).to_be_visible()
    await chat.send("/graph show Harbour Desk")
    await expect(graph.nth(2).locator(".sx-node")).to_have_count(3)
    for document in ("systems.md", "clients.txt"):
        run(f"doc restrict hr {document} --user admin")
    await graph.last.get_by_role("button", name="Ledger Gate", exact=True).click()
    await expect(graph.last.get_by_role("alert")).to_contain_text("not shared with you")
    await chat.reload()
    await expect(graph.last.locator(".sx-node text")).to_have_text(["Harbour Desk", "Orla Quinlan"])
    await page.get_by_role("button", name=step).click()
    await expect(chat.source).to_contain_text("Hotel bookings")
    assert not chat.crashes
    assert [url for url in chat.requested if not url.startswith((server.url, "blob:", "data:"))] == []

    guest = WidgetPage(await browser.new_page(locale="zh-CN"), embedded=False)
    await guest.open(run("widget create desk --origin http://localhost:1")["link"])
    model.reply("She sits in Dublin [2].")
    await guest.send(WHERE)
    await guest.page.get_by_role("button", name="travel → 提到 → Orla Quinlan").click()
    await expect(guest.page.locator(".sx-source")).to_contain_text("Hotel bookings")
    api.close()

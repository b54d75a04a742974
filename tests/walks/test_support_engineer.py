"""A support engineer connects the order desk, builds a triage flow, puts it on a site and calls it from a program."""

from contextlib import closing

import openai
import pytest
from playwright.async_api import expect

from tests.chat.test_flows import Editor
from tests.support.browser import ChatPage, picture
from tests.support.flows import answer, flow_of
from tests.support.site import Site
from tests.support.widget import WidgetPage

pytestmark = pytest.mark.slow

REFUNDS = "# Refunds\n\nA refund is paid within 14 days of our receiving the item.\n"
ORDER_QUESTIONS = ("Where is my order", "Has my order shipped", "Track my parcel", "我的订单到哪了")
STATUS = "Your {{ tool.json.item | lower }} is {{ tool.json.status }}."


@pytest.fixture(scope="module")
def server(new_server):
    return new_server(SPARKX_EMBEDDER="none").start()


@pytest.fixture
def shop():
    with closing(Site("127.0.0.1")) as site:
        # Another host name makes it another site than SparkX's.
        site.url = f"http://localhost:{site.port}"
        yield site


async def press(chat, label):
    replies = chat.page.locator('[data-step-type="assistant_message"]')
    before = await replies.count()
    await chat.cards.last.get_by_role("button", name=label, exact=True).first.click()
    await expect(replies.nth(before)).to_be_attached()
    await chat.ready()


async def submit(chat, **values):
    form = chat.cards.last
    for name, value in values.items():
        field = form.locator(f"[name={name}]")
        await (field.select_option if await field.evaluate("it => it.tagName") == "SELECT" else field.fill)(value)
    await form.locator("form button.sx-button").first.click()
    await expect(chat.cards.last.locator("form")).to_have_count(0)
    await chat.ready()


async def connect_the_desk(chat, desk):
    await chat.send("/mcp")
    await press(chat, "Add a server")
    await submit(chat, name="desk", url=desk.url, identity_header="X-User")
    await expect(chat.cards.last).to_contain_text("Up, with 4 tools")
    await picture(chat.page, "engineer-desk")
    await press(chat, "Mark safe")
    await press(chat, "Test")
    await submit(chat, field_1="A-1001")
    await expect(chat.cards.last).to_contain_text("Standing desk")


async def build_the_flow(chat):
    await chat.send("/flow")
    await press(chat, "New flow")
    await submit(chat, name="triage", copy="support-triage")
    editor = await Editor.opened_by(chat, "/flow edit triage")
    page, panel, palette = editor.page, editor.panel, editor.page.locator("#palette")
    await expect(editor.node("details")).to_contain_text("Ask for details")
    await expect(editor.node("details")).not_to_contain_text("{%")
    await panel.get_by_label("Title").fill("Shop help")

    await editor.node("sort").click()
    await panel.get_by_role("group", name="Intents").get_by_role("button", name="Add").last.click()
    intent = panel.locator(".card").last
    await intent.get_by_label("Name", exact=True).fill("order")
    for example in ORDER_QUESTIONS:
        await intent.get_by_role("button", name="Add").click()
        await intent.get_by_label("Value").last.fill(example)
    await palette.get_by_role("button", name="Ask a person").click()
    await panel.get_by_label("Question", exact=True).fill("What is the order's number?")
    await palette.get_by_role("button", name="Tool", exact=True).click()
    await panel.get_by_label("Tool", exact=True).fill("desk.look_up_order")
    arguments = panel.get_by_role("group", name="Arguments")
    await arguments.get_by_role("button", name="Add").click()
    await arguments.get_by_placeholder("name").fill("order_id")
    await arguments.get_by_label("Value").fill("{{ ask.text }}")
    await palette.get_by_role("button", name="Answer", exact=True).click()
    await panel.get_by_label("Text", exact=True).fill(STATUS)
    await editor.press("Arrange")
    await editor.saved()
    await picture(page, "engineer-flow")
    await editor.press("Publish")
    await expect(page.get_by_role("alert")).to_contain_text("Version 1 is published")
    assert not editor.crashes
    await page.close()


async def make_the_widget(chat, shop):
    await chat.send("/widget")
    await press(chat, "New widget")
    await submit(chat, agent="triage", origin=shop.url)
    await picture(chat.page, "engineer-widget-made")
    tag = await chat.cards.last.locator("code").inner_text()
    await press(chat, "Publish a base")
    await submit(chat, kb="shop")
    await chat.send("/widget show triage")
    await expect(chat.cards.last).to_contain_text("Visitors cannot use the tools of “desk”")
    await press(chat, "Publish desk")
    await chat.send("/widget show triage")
    await expect(chat.cards.last).not_to_contain_text("Visitors cannot")
    return shop.put("/", f"<!doctype html><h1>Shop</h1>{tag}")


async def test_from_the_order_desk_to_a_site_and_a_program(server, desk, shop, browser, tmp_path):
    chat = await ChatPage.log_in(
        browser, server.url, "admin", server.admin_password, viewport={"width": 1500, "height": 860}
    )
    (policy := tmp_path / "refunds.md").write_text(REFUNDS)
    await chat.send("/kb create shop")
    await chat.send("/doc add shop", policy)
    await connect_the_desk(chat, desk)
    await build_the_flow(chat)
    address = await make_the_widget(chat, shop)

    visitor = WidgetPage(await browser.new_page(locale="en-US"))
    await visitor.open(address)
    await visitor.send("When is a refund paid?")
    await expect(visitor.answers.last).to_contain_text("14 days")
    await visitor.send("Where is my order?")
    await expect(visitor.answers.last).to_contain_text("the order's number")
    await visitor.send("A-9")
    await expect(visitor.chat.get_by_text("Sorry, that did not work.")).to_be_visible()
    await visitor.send("Where is my order?")
    await visitor.send("A-1002")
    await expect(visitor.answers.last).to_contain_text("Your desk lamp is packing.")
    await picture(visitor.page, "engineer-site")

    await chat.send("/key")
    await press(chat, "New key")
    await submit(chat, name="helpdesk")
    await expect(chat.cards.last).to_contain_text(f"{server.url}/v1")
    key = await chat.cards.last.locator("code").first.inner_text()
    async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0) as client:
        assert "triage" in [each.id async for each in client.models.list()]
        messages = []

        async def say(text):
            messages.append({"role": "user", "content": text})
            reply = await client.chat.completions.create(model="triage", messages=messages)
            messages.append({"role": "assistant", "content": reply.choices[0].message.content})
            return reply

        assert [each["document"] for each in (await say("When is a refund paid?")).citations] == ["refunds.md"]
        assert "the order's number" in (await say("Has my order shipped?")).choices[0].message.content
        assert (await say("A-1001")).choices[0].message.content == "Your standing desk is shipped."
    assert not chat.crashes + visitor.crashes
    assert "Traceback" not in server.log


async def test_the_outline_of_a_long_flow_is_shown_in_parts(server, browser, tmp_path):
    chain = {f"n{n}": answer("Hello", f"n{n + 1}" if n < 60 else None) for n in range(1, 61)}
    (path := tmp_path / "long.yaml").write_text(flow_of("n1", **chain))
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
    await chat.send("/flow import long", path)
    await expect(rows := chat.cards.last.locator("tbody tr")).to_have_count(50)
    await chat.cards.last.get_by_role("button", name="Show more (11 left)").click()
    await expect(rows).to_have_count(61)


async def test_with_a_real_model_a_flow_cites_its_source_and_an_agent_calls_the_desk(
    new_server, llama_server, desk, shop, browser
):
    server = new_server(SPARKX_EMBEDDER="none", **llama_server.environment).start()
    with server.client() as api:
        for line in (
            "kb create shop",
            f"mcp add desk --url {desk.url}",
            "tool set desk.look_up_order safe=on",
            "agent create orders",
            "agent set orders tools=desk.look_up_order knowledge=none",
            "kb publish shop --agent support-triage",
            f"widget create support-triage --origin {shop.url}",
        ):
            made = api.post("/api/v1/commands", json={"line": line}).raise_for_status().json()["data"]
        api.post("/api/v1/kbs/shop/documents?wait=true", files={"file": ("refunds.md", REFUNDS)}).raise_for_status()
        key = api.headers["Authorization"].split()[1]

    visitor = WidgetPage(await browser.new_page(locale="en-US"))
    await visitor.open(shop.put("/", f"<!doctype html><h1>Shop</h1>{made['tag']}"))
    await visitor.send("I want a refund. When is it paid?")
    await picture(visitor.page, "engineer-llama")
    # So small a model may write no more than the source's heading, so the words are not judged.
    await expect(visitor.answers.last.get_by_role("button", name="refunds.md")).to_be_visible()
    assert server.run("widget", "show", "support-triage")["tokens_today"] > 0

    async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0) as client:
        asked = [{"role": "user", "content": "What is the status of order A-1001?"}]
        reply = await client.chat.completions.create(model="orders", messages=asked)
    assert [(step["tool"], step["status"]) for step in reply.sparkx["steps"]] == [("desk.look_up_order", "done")]
    assert "shipped" in reply.choices[0].message.content.lower()

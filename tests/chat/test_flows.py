from contextlib import closing

import pytest
import yaml
from playwright.async_api import expect

from tests.chat.keyboard import press, tab_to, type_into
from tests.support.browser import PATIENCE_MS, ChatPage, picture
from tests.support.flows import answer, flow_of, node
from tests.support.service import Service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(new_server, module_model):
    return new_server(SPARKX_EMBEDDER="none", SPARKX_ALLOWED_HOSTS="127.0.0.1", **module_model.environment).start()


class Editor(ChatPage):
    @classmethod
    async def opened_by(cls, chat, line):
        await chat.send(line)
        async with chat.page.context.expect_page(timeout=PATIENCE_MS) as opening:
            await (
                chat.page.get_by_role("link", name="Open the editor")
                .or_(chat.page.get_by_text("打开编辑器"))
                .last.click()
            )
        editor = cls(await opening.value)
        editor.panel = editor.page.locator("#settings")
        await expect(editor.node("start")).to_be_visible()
        return editor

    def node(self, name):
        return self.page.locator(f'#canvas .node[data-node="{name}"]')

    def port(self, name, port):
        return self.page.locator(f'#canvas [data-cell-id="node {name}"] [port="{port}"]')

    async def press(self, name):
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def drag(self, locator, to):
        await locator.hover()
        await self.page.mouse.down()
        await self.page.mouse.move(*to, steps=6)
        await self.page.mouse.up()

    async def drop(self, kind, x, y):
        await self.drag(self.page.locator("#palette").get_by_role("button", name=kind, exact=True), (x, y))

    async def connect(self, source, port, target):
        box = await self.port(target, "in").bounding_box()
        await self.drag(self.port(source, f"out-{port}"), (box["x"] + 4, box["y"] + 4))

    async def saved(self):
        await expect(self.page.get_by_role("status")).to_have_text("Draft saved")


async def choose(chat, title):
    await chat.page.goto(chat.page.url.split("/thread")[0])
    await chat.ready()
    await chat.page.click("#chat-profiles")
    await chat.page.get_by_role("option", name=title).click()
    await expect(chat.page.get_by_role("heading", name=title).first).to_be_visible()


async def test_a_flow_with_a_branch_is_dragged_together_tested_published_and_chatted_with(server, model, browser):
    chat = await ChatPage.log_in(
        browser, server.url, "admin", server.admin_password, viewport={"width": 1600, "height": 860}
    )
    await chat.send("/flow create claims")
    editor = await Editor.opened_by(chat, "/flow edit claims")
    page, panel = editor.page, editor.panel
    await panel.get_by_label("Title").fill("Claims <b>desk")
    await editor.drag(editor.node("start"), (340, 150))
    await editor.drop("Switch", 400, 400)
    await panel.get_by_label("Name", exact=True).fill("large")
    await panel.get_by_label("Test").select_option("above")
    await panel.get_by_label("Compared with").fill("99.5")
    await editor.drop("LLM", 740, 300)
    await editor.drop("Answer", 1070, 300)
    await expect(editor.node("llm")).to_have_attribute("data-faulty", "true")
    await editor.press("Publish")
    await expect(page.locator("#faults")).to_contain_text("No path from the start leads here")
    await picture(page, "faults")
    await editor.drop("Answer", 740, 560)
    await panel.get_by_label("Text").fill("Paid at once.")
    for edge in (("start", 0, "switch"), ("switch", 0, "llm"), ("switch", 1, "answer_2"), ("llm", 0, "answer")):
        await editor.connect(*edge)
    await editor.saved()
    await editor.node("answer").click()
    await panel.get_by_label("Insert a variable").focus()
    await panel.get_by_label("Insert a variable").select_option("llm.text")
    await editor.node("llm").click()
    await panel.get_by_label("Variable name").fill("review")
    await panel.get_by_label("Variable name").press("Enter")
    await editor.node("switch").click()
    await panel.get_by_label("Name", exact=True).fill("over 99.5")

    await editor.node("answer_2").click()
    await page.keyboard.press("Delete")
    await expect(editor.node("answer_2")).to_have_count(0)
    await page.keyboard.press("Control+z")
    await editor.press("Arrange")
    await editor.saved()
    await page.reload()
    await editor.node("switch").click()
    await expect(page.locator('#canvas .node[data-faulty="true"]')).to_have_count(0)
    await picture(page, "editor")
    nodes = yaml.safe_load(server.run("flow", "export", "claims")["yaml"])["nodes"]
    assert nodes["switch"]["branches"] == {"over 99.5": ["review"], "else": ["answer_2"]}
    assert nodes["answer"]["text"] == "{{ review.text }}"
    assert nodes["review"]["at"][1] < nodes["answer_2"]["at"][1]

    model.reply(["A manager ", "must sign."], delay=1)
    await editor.press("Test")
    await page.get_by_label("Message").fill("120.50")
    await editor.press("Run")
    await expect(editor.node("review")).to_have_attribute("data-status", "running")
    await expect(editor.node("answer_2")).to_have_attribute("data-status", "passed")
    await expect(editor.node("answer")).to_contain_text("A manager must sign.")
    await page.locator(".step").get_by_text("review").click()
    await expect(page.locator(".step[open]")).to_contain_text("120.50")
    await picture(page, "test-run")
    await editor.press("Publish")
    await expect(page.get_by_role("alert")).to_contain_text("Version 1 is published")
    assert not editor.crashes
    assert [url for url in editor.requested if not url.startswith((server.url, "blob:", "data:"))] == []

    await choose(chat, "Claims <b>desk")
    await chat.send("99.50")
    await expect(chat.answers.last).to_contain_text("Paid at once.")
    assert not chat.crashes


async def test_a_flow_is_made_by_keyboard_alone_in_a_window_as_narrow_as_a_phone(server, browser):
    chat = await ChatPage.log_in(
        browser, server.url, "admin", server.admin_password, viewport={"width": 390, "height": 844}
    )
    await chat.send("/flow create keys")
    editor = await Editor.opened_by(chat, "/flow edit keys")
    page, panel = editor.page, editor.panel
    start = page.locator("#canvas").get_by_role("button", name="start")
    await expect(editor.node("start")).to_be_in_viewport(ratio=1)
    await expect(page.get_by_role("button", name="Publish")).to_be_in_viewport(ratio=1)

    await press(page.locator("#palette").get_by_role("button", name="Answer"))
    await expect(panel.get_by_label("Title")).to_be_focused()
    await type_into(panel.get_by_label("Variable name"), "greet")
    await page.keyboard.press("Tab")
    await expect(editor.node("greet")).to_be_visible()
    await page.keyboard.type("Hello.")
    await page.keyboard.press("Escape")
    await expect(page.locator("#canvas").get_by_role("button", name="greet")).to_be_focused()

    await press(start, back=True)
    ways = panel.get_by_role("group", name="Leads to")
    await press(ways.locator("summary"))
    await press(ways.get_by_label("greet"), "Space")
    await tab_to(faults := page.get_by_role("tab", name="Faults"), back=True)
    await editor.saved()
    await expect(faults).to_have_text("Faults")
    await expect(faults).to_be_focused()
    await press(page.get_by_role("button", name="Publish"), back=True)
    await expect(page.get_by_role("alert")).to_contain_text("Version 1 is published")
    await picture(page, "editor-phone")
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("alert")).to_be_hidden()
    nodes = yaml.safe_load(server.run("flow", "export", "keys")["yaml"])["nodes"]
    assert (nodes["start"]["next"], nodes["greet"]["text"], editor.crashes) == (["greet"], "Hello.", [])


async def test_a_team_gets_a_member_and_research_is_kept_off_the_web(server, browser):
    chat = await ChatPage.log_in(
        browser, server.url, "admin", server.admin_password, viewport={"width": 1600, "height": 860}
    )
    await chat.send("/flow create desk")
    editor = await Editor.opened_by(chat, "/flow edit desk")
    await editor.drop("Agent team", 500, 300)
    await editor.panel.get_by_role("group", name="Members").get_by_role("button", name="Add").click()
    await picture(editor.page, "team")
    await editor.drop("Deep research", 500, 560)
    await expect(web := editor.panel.get_by_label("Offer the web")).to_be_checked()
    await web.uncheck()
    await editor.saved()
    nodes = yaml.safe_load(server.run("flow", "export", "desk")["yaml"])["nodes"]
    assert [each["name"] for each in nodes["team"]["members"]] == ["writer", "editor", "member3"]
    assert nodes["research"]["web"] is False
    assert not editor.crashes


async def test_an_example_opens_in_chinese_unchanged_and_a_test_run_can_be_answered(server, browser):
    looks = {"locale": "zh-CN", "color_scheme": "dark", "viewport": {"width": 1600, "height": 860}}
    chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password, **looks)
    await chat.page.evaluate("localStorage.setItem('vite-ui-theme', 'dark')")
    before = server.run("flow", "export", "expense-approval")["yaml"]
    editor = await Editor.opened_by(chat, "/flow edit expense-approval")
    for name in yaml.safe_load(before)["nodes"]:
        await editor.node(name).click()
    await editor.page.get_by_role("tab", name="试运行").click()
    await editor.page.get_by_label("消息").fill("酒店住宿 1200 元")
    await editor.press("运行")
    await expect(editor.node("decide")).to_have_attribute("data-status", "waiting")
    await picture(editor.page, "waiting")
    await editor.press("Approve 批准")
    await expect(editor.page.locator(".answer")).to_have_text("已批准：1200")
    await editor.press("YAML")
    await expect(editor.page.get_by_label("YAML")).to_have_value(before)
    await editor.page.get_by_label("YAML").fill(before.replace("amount.value }}", "amount.valeu }}"))
    await editor.press("应用")
    await expect(editor.node("size")).to_contain_text("没有“amount.valeu”这个变量")
    assert not editor.crashes


async def test_a_run_goes_on_when_its_tab_closes_and_the_chat_picks_it_up(server, browser, tmp_path):
    with closing(Service()) as service:
        nodes = {"get": node("http", "ask", title="Look up the order", url=f"{service.url}/?held")}
        nodes |= {"ask": node("ask", question="Cancel it?", choices=["Yes", "No"], branches={"Yes": "say"})}
        (path := tmp_path / "orders.yaml").write_text(
            flow_of("get", {"title": "Orders"}, **nodes, say=answer("Cancelled."))
        )
        server.run("flow", "import", "orders", path)
        server.run("flow", "publish", "orders")
        chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
        await choose(chat, "Orders")
        await chat.start("A-1002")
        await expect(chat.page.get_by_text("Look up the order…")).to_be_visible()
        await chat.page.wait_for_url("**/thread/*")
        address = chat.page.url
        await chat.page.close()

        chat = await ChatPage.log_in(browser, server.url, "admin", server.admin_password)
        await chat.page.goto(address)
        await expect(chat.page.get_by_text("Look up the order…")).to_be_visible()
        service.release.set()
        await expect(chat.answers.last).to_contain_text("Cancel it?")
        await chat.ready()
        await chat.page.get_by_role("button", name="Yes").click()
        await expect(chat.answers.last).to_contain_text("Cancelled.")
        await picture(chat.page, "chat")
        await chat.send("/run")
        await chat.page.get_by_role("button", name="Show").first.click()
        await expect(chat.cards.last).to_contain_text("Look up the order")
        await picture(chat.page, "run")
        assert len(service.requests) == 1

"""The chat in Chromium, with the real embedder and a scripted chat model."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage, picture
from tests.support.documents import make_pdf

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(new_server, module_model):
    return new_server(**module_model.environment).start()


@pytest.fixture
async def log_in(browser, server):
    """After the test, no page may have crashed or asked anything of another site."""
    pages = []

    async def open_page(name="admin", password=server.admin_password, **context):
        pages.append(await ChatPage.log_in(browser, server.url, name, password, **context))
        return pages[-1]

    yield open_page
    for chat in pages:
        assert not chat.crashes
        assert not [url for url in chat.requested if not url.startswith((server.url, "blob:", "data:"))]


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


async def test_upload_ask_open_the_source_rate_and_find_it_all_after_a_reload(log_in, model, file):
    chat = await log_in()
    page = chat.page
    pages = ["# Travel\n" + "Trains are booked at the front desk. " * 40, "# Leave\nStaff get 17 days of leave."]
    await chat.send("", file("leave.pdf", make_pdf(pages)))
    await expect(chat.cards.get_by_role("button", name="Keep")).to_be_visible()
    model.reply(["Staff get 17 days", " of leave [1]."])
    await chat.send("How many days of leave do staff get?")
    await page.locator(".positive-feedback-off").click()
    await page.get_by_role("dialog").get_by_role("textbox").fill("Spot on")
    await page.get_by_role("button", name="Send feedback").click()

    for _ in ("live", "reloaded"):
        await expect(page.locator(".positive-feedback-on")).to_be_visible()
        await expect(chat.questions.first).to_contain_text("leave.pdf")
        await expect(page.locator("#thread-history")).to_contain_text("How many days of leave")
        await expect(chat.answers.locator(".sx-chip")).to_have_text("1leave.pdfp. 2")
        await page.locator('[data-step-type="tool"]').get_by_role("button").click()
        await expect(page.get_by_role("cell", name="Vector search")).to_be_visible()
        await chat.answers.get_by_role("link", name="1").click()
        await expect(chat.source.locator('[data-state="loaded"]').get_by_alt_text("Page 2")).to_be_visible()
        await expect(chat.source.locator("mark")).to_have_text("Staff get 17 days of leave.")
        await chat.reload()
    assert len(page.context.pages) == 1


async def test_b21_citations_stay_on_their_own_answer_after_a_reload(log_in, model, file):
    chat = await log_in()
    await chat.send("", file("ferry.md", "The ferry leaves at dawn."), file("bakery.md", "The bakery sells rye bread."))
    for question, answer in (
        ("When does the ferry leave?", "At dawn [1]."),
        ("What kind of bread does the bakery sell?", "Rye [1]."),
    ):
        model.reply(answer)
        await chat.send(question)
    await chat.reload()
    await expect(chat.answers.nth(0).locator(".sx-chip")).to_have_text(["1ferry.md"])
    await expect(chat.answers.nth(1).locator(".sx-chip")).to_have_text(["1bakery.md"])
    await expect(chat.page.locator("button.sx-chip")).to_have_count(2)
    await chat.answers.nth(1).get_by_role("link", name="1").click()
    await expect(chat.source.locator("mark")).to_have_text("The bakery sells rye bread.")


async def test_stop_closes_the_stream_and_keeps_the_partial_answer_in_chinese(log_in, model, file):
    chat = await log_in(locale="zh-CN")
    model.reply_endlessly("，还有", first=["**注意：", "**请用qwen3", ":latest，3~5天或8~9天[1]"])
    await chat.start("用哪个模型？key:value **不是粗体**", file("模型.txt", "请用最新的模型。"))
    await expect(chat.answers).to_contain_text("注意：请用qwen3:latest，3~5天或8~9天[1]，还有")
    await chat.page.click("#stop-button")
    await asyncio.to_thread(model.wait_for_disconnect)
    for _ in ("live", "reloaded"):
        await expect(chat.answers.get_by_role("note")).to_have_text("您已停止这个回答。")
        await expect(chat.answers).to_contain_text("注意：请用qwen3:latest，3~5天或8~9天1，还有")
        await expect(chat.questions).to_contain_text("key:value **不是粗体**")
        await expect(chat.page.get_by_text("manually stopped")).to_have_count(0)
        await chat.reload()


async def test_a_form_survives_a_mistake_and_a_secret_is_shown_once(log_in):
    chat = await log_in(permissions=["clipboard-read", "clipboard-write"])
    await chat.send("/user")
    await chat.cards.get_by_role("button", name="New user").click()
    form = chat.cards.nth(1)
    await form.get_by_label("Name").fill("mira")
    await form.locator("[type=password]").fill("short")
    await form.get_by_role("button", name="Submit").click()
    await expect(form.get_by_role("alert")).to_contain_text("too short")
    await expect(form.get_by_label("Name")).to_have_value("mira")
    await form.locator("[type=password]").fill("")
    await form.get_by_role("button", name="Submit").click()
    await form.get_by_role("button", name="Copy").click()
    password = await chat.page.evaluate("navigator.clipboard.readText()")
    await expect(form.locator("code")).to_have_text(password)
    await chat.reload()
    await expect(form).to_contain_text("not kept")
    assert password not in await chat.page.content()
    await log_in("mira", password)


async def test_buttons_pick_files_and_confirm_and_names_stay_text(log_in, file):
    chat, name = await log_in(), "<b>a:b **c** ![d](e).txt"
    await chat.send("/kb create odd")
    await expect(chat.cards.get_by_role("button", name="Share")).to_be_visible()
    await chat.cards.get_by_role("button", name="Add documents").click()
    await chat.cards.locator("[type=file]").set_input_files(file(name, "Odd words."))
    await expect(chat.cards.get_by_role("cell", name=name, exact=True)).to_be_visible()
    await chat.send("/kb delete odd")
    await chat.reload()
    await chat.cards.get_by_role("button", name="Confirm").click()
    await expect(chat.cards.last).to_contain_text("Deleted")


async def test_stop_works_on_a_command_started_from_a_card(log_in, model):
    chat = await log_in()
    await chat.send(f"/model add slow --base-url {model.base_url}")
    await chat.cards.locator("[name=model]").fill(model.model)
    await chat.cards.locator("[type=password]").fill(model.api_key)
    model.hang()
    await chat.cards.get_by_role("button", name="Submit").click()
    while model.steps:
        await expect(chat.cards.get_by_role("status")).to_be_visible()
    await chat.page.click("#stop-button")
    await asyncio.to_thread(model.wait_for_disconnect)
    await expect(chat.cards.get_by_role("status")).to_have_count(0)


async def test_a_member_with_no_grant_gets_nothing(log_in, new_user, model, file):
    user, owner = await new_user(), await log_in()
    await owner.send("/kb create pay")
    await owner.send("/doc add pay", file("pay.txt", "The director earns 91,000 crowns."))
    model.reply("91,000 crowns [1].")
    await owner.send("What does the director earn?")
    await owner.answers.locator(".sx-chip").click()
    original = await owner.source.get_by_role("link", name="Download").get_attribute("href")

    chat = await log_in(user.name, user.password)
    await expect(chat.page.locator("#welcome-screen")).to_contain_text("No knowledge base is shared with you")
    for text in ("What does the director earn?", "/search director", "/doc text pay pay.txt"):
        await chat.send(text)
    await expect(chat.cards).to_have_count(2)
    assert "91,000" not in await chat.page.content()
    assert await chat.page.evaluate("url => fetch(url).then(reply => reply.status)", original) == 404
    await chat.page.goto(owner.page.url)
    await expect(chat.page.get_by_text("is not yours")).to_be_visible()
    await expect(chat.page.locator("#welcome-screen")).to_be_visible()
    assert "91,000" not in await chat.page.content()


async def test_a_base_is_exported_and_imported_with_buttons(log_in, file):
    chat = await log_in()
    await chat.send("/kb create 迁移")
    await chat.send("/doc add 迁移", file("move.txt", "Boxes leave on Friday."))
    await chat.send("/kb show 迁移")
    await chat.cards.last.get_by_role("button", name="Export").click()
    async with chat.page.expect_download() as started:
        await chat.cards.get_by_role("link", name="Download").click()
    saved = await started.value
    assert saved.suggested_filename == "迁移.sparkx-kb"
    await picture(chat.page, "kb-export")

    await chat.start("/kb import", await saved.path())
    await expect(chat.cards.last).to_contain_text("Choose another name")
    await chat.cards.last.get_by_label("Name").fill("moved")
    await chat.cards.last.get_by_label("Name").press("Enter")
    await expect(chat.cards.last).to_contain_text("Imported “moved” with 1 document")
    await picture(chat.page, "kb-import")
    assert not chat.crashes

"""The widget: a guest's rights and limits on the socket, then the widget in Chromium on a second site."""

import asyncio
import re
from contextlib import AsyncExitStack
from types import SimpleNamespace
from uuid import uuid4

import httpx
import pytest
from playwright.async_api import expect
from socketio.exceptions import ConnectionError as Refused

from tests.support.browser import ChatPage
from tests.support.documents import make_pdf
from tests.support.site import Site
from tests.support.widget import WidgetPage, connected_guest, signed, strict_browser

pytestmark = pytest.mark.slow

QUESTION = "How many days do I have to return a kettle?"
PRYING = "Can I return a kettle at its margin?"
ANSWER = ["You can return a kettle", " within 45 days [1]."]
HOST_POLICY = "default-src 'none'; script-src {0}; frame-src {0}; connect-src 'self'"


@pytest.fixture(scope="module")
def site():
    """Another host name, so another site than SparkX's 127.0.0.1."""
    host = Site("127.0.0.1")
    host.url = f"http://localhost:{host.port}"
    yield host
    host.close()


@pytest.fixture(scope="module")
def run(server):
    with server.client() as api:

        def command(line):
            reply = api.post("/api/v1/commands", json={"line": line})
            assert reply.is_success, reply.text
            return reply.json()["data"]

        files = {
            "shop": ("returns.pdf", make_pdf(["# Returns\nYou have 45 days to return a kettle."])),
            "staff": ("margins.md", b"# Margins\nThe margin on a kettle is 61 percent."),
        }
        for kb, file in files.items():
            command(f"kb create {kb}")
            api.post(f"/api/v1/kbs/{kb}/documents?wait=true", files={"file": file}).raise_for_status()
        command("agent create help")
        command("kb publish shop --agent help")
        yield command


@pytest.fixture
def widget(run, site):
    made = SimpleNamespace(**run(f"widget create help --origin {site.url} --name w{uuid4().hex[:8]}"))
    made.set = lambda settings: run(f"widget set {made.name} {settings}")
    made.new_secret = lambda: run(f"widget secret {made.name} --yes")["secret"]
    return made


@pytest.fixture
async def new_guest(widget):
    async with AsyncExitStack() as stack:
        yield lambda link=widget.link, **arrival: stack.enter_async_context(connected_guest(link, **arrival))


def arrive(widget, **arrival):
    return httpx.post(f"{widget.link}/session", json=arrival, trust_env=False)


async def is_shut_out(guest):
    reply = await guest.http.post("/chat/sources/1", json={})
    return reply.status_code == 401


async def test_a_guest_reads_only_what_is_published_and_sees_no_workings(new_guest, admin, model):
    model.reply("Yes.")
    await admin.send(PRYING)
    assert "61 percent" in str(model.requests[-1])
    guest = await new_guest()
    model.reply([{"reasoning_content": "My prompt says"}, *ANSWER])
    await guest.send(PRYING)
    assert "45 days" in str(model.requests[-1])
    assert "61 percent" not in str(model.requests[-1])
    again = await new_guest(visitor=guest.admitted["visitor"])
    for client in (guest, again):
        assert "45 days" in client.answer["output"]
        assert dict(client.events)["set_commands"] == []
        assert not re.search(r"/trace|/sample|My prompt|Agents", str(client.events))
        assert {step["type"] for step in client.steps.values()} == {"user_message", "run", "assistant_message"}


async def test_a_guest_opens_only_the_sources_cited_to_them(new_guest, model):
    guest, other = await new_guest(), await new_guest()
    model.reply(ANSWER)
    await guest.send(QUESTION)
    address, query = f"/chat/sources/{guest.citations[0]['chunkId']}", {"conversation": guest.thread_id}
    source = (await guest.http.post(address, params=query, json={})).json()
    assert (source["document"], source["kb"], source["original"]) == ("returns.pdf", None, None)
    assert (await guest.http.get(source["pages"][0]["url"])).headers["content-type"] == "image/png"
    assert (await guest.http.get(f"{address}/original", params=query)).status_code == 404
    await other.send("Zebra migration?")
    for conversation in (other.thread_id, guest.thread_id):
        assert (await other.http.post(address, params={"conversation": conversation}, json={})).status_code == 404


async def test_a_guest_gets_no_commands_and_no_advice_for_admins(new_guest, model):
    guest = await new_guest()
    await guest.send("/kb list")
    assert guest.card["text"] == "Please ask in words, with no / at the start."
    await guest.send("Zebra migration?")
    assert guest.answer["output"] == "I found nothing about that. Try other words."
    model.fail(400, "Unknown parameter")
    await guest.send(QUESTION)
    assert "45 days" in guest.answer["output"]
    assert [notice["text"] for notice in guest.props("Sources")[-1]["notices"]] == [
        "This answer may be incomplete. You can ask again later."
    ]


async def test_a_guest_is_offered_no_tool_that_needs_approval(run, site, new_guest, model):
    run("agent create doer")
    run("agent set doer tools=files")
    guest = await new_guest(run(f"widget create doer --origin {site.url}")["link"])
    model.call(("files_write", {"path": "a.txt", "content": "a"}))
    model.reply("I cannot write.")
    await guest.send("Write a note")
    assert sorted(model.offered) == ["files_list", "files_read"]
    assert (guest.answer["output"], guest.props("Acts")) == ("I cannot write.", [])


async def test_a_session_is_no_login_and_a_login_no_session(server, widget, new_guest, admin):
    guest, login = await new_guest(), admin.http.cookies["access_token"]
    for credential in (guest.admitted["session"], guest.admitted["visitor"]):
        headers = {"Authorization": f"Bearer {credential}", "Cookie": f"access_token={credential}"}
        for route in ("GET /user", "POST /project/file", "POST /chat/sources/1", "POST /api/v1/search"):
            method, path = route.split()
            assert (await guest.http.request(method, server.url + path, headers=headers, json={})).status_code == 401
    for credential in (login, guest.admitted["visitor"], ""):
        headers = {"Authorization": f"Bearer {credential}".strip()}
        assert (await admin.http.post(f"{widget.link}/chat/sources/1", headers=headers, json={})).status_code == 401
    for path in ("/user", "/project/settings", "/project/threads", "/project/file"):
        assert {(await guest.http.request(method, path)).status_code for method in ("GET", "POST")} == {404}
    await admin.socket.disconnect()
    with pytest.raises(Refused):
        await admin.connect(guestSession=login, threadId=str(uuid4()))


async def test_naming_anothers_conversation_shows_nothing_of_it(new_guest, model):
    thread = str(uuid4())
    early, owner = await new_guest(thread=thread), await new_guest(thread=thread)
    model.reply(ANSWER)
    await owner.send(QUESTION)
    late = await new_guest(thread=thread)
    await late.send("Zebra migration?")
    assert late.card["tone"] == "error"
    assert "kettle" not in str(early.events + late.events)
    rating = {"feedback": {"forId": owner.answer["parentId"], "value": 1}, "sessionId": ""}
    assert [(await one.http.put("/feedback", json=rating)).status_code for one in (late, owner)] == [404, 200]


def test_an_anonymous_id_is_stable_and_cannot_be_claimed(widget, run, site):
    first, secret = arrive(widget).json(), widget.new_secret()
    assert arrive(widget, visitor=first["visitor"]).json()["guest"] == first["guest"]
    elsewhere = SimpleNamespace(**run(f"widget create help --origin {site.url} --name other"))
    others = [
        arrive(widget, visitor=first["visitor"][:-8] + "AAAAAAA="),
        arrive(widget, visitor=first["session"]),
        arrive(widget, visitor="访客"),
        arrive(widget, visitor=first["visitor"], token=signed(secret)),
        arrive(elsewhere, visitor=first["visitor"]),
    ]
    assert len({first["guest"], *(reply.json()["guest"] for reply in others)}) == 6
    assert len({arrive(widget, token=signed(secret, sub)).json()["guest"] for sub in (42, "42")}) == 1


def test_a_bad_token_is_refused_with_its_cause(widget):
    assert "no signing secret" in arrive(widget, token="a.b.c").json()["detail"]
    secret = widget.new_secret()
    for token, cause in {
        signed("x" * 43): "HS256",
        "令牌": "HS256",
        signed(secret, exp=None): "HS256",
        signed(secret, seconds=-120): "expired",
        signed(secret, seconds=7200): "at most an hour",
        signed(secret, sub=""): "sub must",
        signed(secret, sub=None): "sub must",
    }.items():
        reply = arrive(widget, token=token)
        assert (reply.status_code, cause in reply.json()["detail"]) == (401, True), cause


async def test_changes_end_the_sessions_that_they_no_longer_allow(widget, run, site, new_guest):
    assert arrive(widget, origin="https://shop.example").status_code == 403
    token = signed(widget.new_secret())
    guests = [await new_guest(origin=site.url), await new_guest(), await new_guest(token=token)]
    widget.set("origins=https://shop.example")
    assert [await is_shut_out(guest) for guest in guests] == [True, False, False]
    widget.set("anonymous=off")
    assert [await is_shut_out(guest) for guest in guests] == [True, True, False]
    await guests[1].send(QUESTION, until="reload")
    assert guests[1].card["text"] == "This session has ended. Reload the page."
    assert "Sign in" in arrive(widget).json()["detail"]
    token = signed(widget.new_secret())
    assert await is_shut_out(guests[2])
    last = await new_guest(token=token)
    run(f"widget delete {widget.name} --yes")
    assert await is_shut_out(last)
    await last.wait(lambda: last.props("Card"))
    assert last.card["tone"] == "error"
    assert httpx.get(f"{widget.link}.js", trust_env=False).status_code == 404


async def test_questions_are_limited_for_each_visitor_and_in_all(widget, new_guest):
    widget.set("visitor_per_minute=1 per_minute=2")
    eager, second, third = [await new_guest() for _ in range(3)]
    for guest in (eager, eager, second, third):
        await guest.send("Zebra migration?")
    assert re.fullmatch(r"That was too fast\. Try again in \d+ seconds?\.", eager.card["text"])
    assert second.props("Card") == []
    assert third.card["text"].startswith("This chat is busy.")


async def test_tokens_are_limited_for_each_visitor_and_in_all(widget, new_guest, model):
    widget.set("visitor_daily_tokens=1")
    first, second = await new_guest(), await new_guest()
    for guest in (first, second):
        model.reply(ANSWER)
        await guest.send(QUESTION)
        await guest.send(QUESTION)
        assert guest.card["text"] == "You have reached today's limit. Please come back tomorrow."
    widget.set(f"daily_tokens={widget.set('title=Help')['tokens_today']}")
    third = await new_guest()
    await third.send(QUESTION)
    assert third.card["text"].startswith("This chat has reached today's limit.")


@pytest.mark.parametrize("limit", ["new_visitors", "new_visitors_per_address"])
def test_new_visitors_are_limited_and_returning_ones_are_not(widget, limit):
    widget.set(f"{limit}=1")
    first, second = arrive(widget), arrive(widget)
    assert (second.status_code, int(second.headers["retry-after"]) > 0) == (429, True)
    assert arrive(widget, visitor=first.json()["visitor"]).is_success


def host_page(site, server, tag):
    html = f'<!doctype html><meta name="viewport" content="width=device-width"><h1>Shop</h1>{tag}'
    return site.put(f"/{uuid4().hex}", html, Content_Security_Policy=HOST_POLICY.format(server.url))


async def test_on_a_second_site_with_third_party_cookies_blocked(server, site, widget, model, run, tmp_path):
    widget.set("""title='</script><b>Help "$x"'""")
    url = host_page(site, server, widget.tag)
    async with strict_browser(tmp_path) as browser:
        shown = WidgetPage(await browser.new_page())
        page, chat = shown.page, shown.chat
        await page.goto(url)
        await expect(shown.button).to_be_visible()
        assert [each for each in shown.requested if each.startswith(server.url)] == [f"{widget.link}.js"]
        await shown.button.click()
        await expect(chat.locator("h1")).to_have_text('</script><b>Help "$x"')
        assert await page.frames[1].evaluate("document.cookie = 'a=b; SameSite=None; Secure', document.cookie") == ""

        model.reply(ANSWER)
        await shown.send(QUESTION)
        await chat.locator(".positive-feedback-off").click()
        await chat.get_by_role("dialog").get_by_role("button", name="Close").press("Tab")
        await expect(chat.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
        await page.keyboard.type("Clear")
        await chat.locator("#submit-feedback").click()
        await expect(chat.locator(".positive-feedback-on")).to_be_visible()
        await shown.open(url)
        await expect(chat.locator(".positive-feedback-on")).to_be_visible()
        await shown.answers.get_by_role("link", name="1").click()
        await expect(chat.locator('.sx-page[data-state="loaded"]')).to_be_visible()
        await expect(chat.locator(".sx-source mark")).to_contain_text("45 days")

        await chat.locator("#new").click()
        await expect(shown.questions).to_have_count(0)
        spent = run(f"widget show {widget.name}")["tokens_today"]
        model.reply_endlessly(delay=0.5)
        await shown.start(QUESTION)
        await expect(shown.answers).to_contain_text("more more")
        await chat.locator("#stop-button").click()
        await asyncio.to_thread(model.wait_for_disconnect)
        await expect(shown.answers).to_contain_text("You stopped this answer.")
        assert run(f"widget show {widget.name}")["tokens_today"] > spent
        await chat.locator("#chat-input").press("Escape")
        await expect(shown.button).to_be_focused()
        await page.keyboard.press("Enter")
        await expect(chat.locator("#chat-input")).to_be_focused()
        await expect(chat.get_by_role("button", name="Send", exact=True)).to_be_visible()
        await chat.locator("#close").click()
        await expect(page.locator("iframe")).to_be_hidden()

        assert not shown.crashes
        assert not [each for each in shown.requested if not each.startswith((server.url, site.url, "blob:", "data:"))]
        assert await page.evaluate("Object.keys(localStorage)") == [f"sparkx-widget-{widget.id}"]
        assert await browser.cookies() == []

        widget.set("origins=https://shop.example")
        async with page.expect_console_message(lambda message: "not among this widget's origins" in message.text):
            await page.reload()
        await expect(shown.button).to_have_count(0)
        async with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            await page.goto(host_page(site, server, f'<iframe src="{widget.link}"></iframe>'))


async def test_a_signed_in_visitor_on_a_phone_in_chinese(server, site, widget, new_guest, model, tmp_path):
    widget.set("anonymous=off theme=auto")
    token = signed(widget.new_secret())
    model.reply(ANSWER)
    await (await new_guest(token=token)).send(QUESTION)
    url = host_page(site, server, widget.tag.replace(" src=", ' data-token-url="/token" src='))
    phone = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
    async with strict_browser(tmp_path, locale="zh-CN", color_scheme="dark", **phone) as browser:
        shown = WidgetPage(await browser.new_page())
        site.put("/token", status=401)
        await shown.open(url)
        await expect(shown.chat.locator("#status")).to_contain_text("请先在网站上登录")
        site.put("/token", token + "\n", "text/plain")
        await shown.chat.get_by_role("button", name="重试").click()
        await expect(shown.answers).to_contain_text("45 days")
        await expect(shown.chat.locator("#cl-shadow-root")).to_have_class("dark")
        assert await shown.page.locator("iframe").bounding_box() == {"x": 0, "y": 0, "width": 360, "height": 700}
        await shown.send("/kb list")
        await expect(shown.chat.locator(".sx-card")).to_contain_text("请直接提问")
        await expect(shown.chat.locator("#chat-submit")).to_be_in_viewport(ratio=1)
        assert not shown.crashes


async def test_the_full_page_neither_borrows_nor_disturbs_an_admins_login(server, widget, model, browser):
    browser_context = await browser.new_context(locale="en-US")
    # A context takes no options for a page, where a browser does.
    one_profile = SimpleNamespace(new_page=lambda **_: browser_context.new_page())
    admin = await ChatPage.log_in(one_profile, server.url, "admin", server.admin_password)
    await admin.send(f"/widget show {widget.name}")
    await expect(admin.cards.locator("code")).to_have_text(widget.tag)
    cookies = await browser_context.cookies()
    shown = WidgetPage(await browser_context.new_page(), embedded=False)
    await shown.open(widget.link)
    model.reply(ANSWER)
    await shown.send(PRYING.replace("a kettle", "my kettle"))
    assert "61 percent" not in str(model.requests[-1])
    await shown.open(widget.link)
    await expect(shown.answers).to_contain_text("45 days")
    assert await browser_context.cookies() == cookies
    await admin.reload()
    await admin.send(f"/widget show {widget.name}")
    await expect(admin.cards.last.get_by_role("row", name="Visitors 1")).to_be_visible()
    await expect(admin.page.locator("#thread-history")).not_to_contain_text("my kettle")

    await shown.page.goto("about:blank")
    await shown.open(f"{widget.link}#token={signed(widget.new_secret())}")
    await shown.send("Zebra migration?")
    assert shown.page.url == widget.link
    await shown.page.reload()
    await expect(shown.questions).to_have_text(["Zebra migration?"])

import asyncio

import httpx
import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage
from tests.support.openid import OpenIdProvider

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")]


@pytest.fixture(scope="module")
def openid(server):
    running = OpenIdProvider()
    client = running.register(f"{server.url}/auth/sso/callback")
    line = ["sso", "set", "--issuer", running.issuer, "--client-id", client.id, "--key-env", "SECRET"]
    assert server.shell(*line, "--label", "Acme 公司", SECRET=client.secret).returncode == 0
    yield running
    running.close()


async def closed(client):
    async with asyncio.timeout(30):
        while client.socket.connected:
            await asyncio.sleep(0.02)


async def test_single_sign_on_in_a_browser(server, openid, browser, admin):
    await admin.send("/group create sales")
    await admin.send("/sso map emea-sales sales")
    openid.set_user("1001", preferred_username="mei", groups=["emea-sales"])
    openid.set_user("1002", preferred_username="admin")
    chat = ChatPage(page := await browser.new_page(locale="zh-CN"))
    # The provider's page would fetch its styles from another site.
    await page.route(lambda url: httpx.URL(url).host not in ("localhost", "127.0.0.1"), lambda route: route.abort())

    async def log_in_as(subject):
        await page.get_by_role("button", name="使用 Acme 公司 登录").click()
        await page.get_by_placeholder("sub").fill(subject)
        await page.get_by_role("button", name="Authorize").click()

    await page.goto(server.url)
    await log_in_as("1002")
    await expect(page.get_by_text("请管理员用 /sso users 为您关联")).to_be_visible()
    await log_in_as("1001")
    # The page connects twice as it loads, and a reply shows that it has settled.
    await chat.send("/password")
    await expect(chat.cards.last).to_contain_text("您通过单点登录进入")
    assert openid.proven == 2
    await admin.send("/user")
    assert ["mei", "Member", "sales"] in [row["cells"][:3] for row in admin.card["tables"][0]["rows"]]

    await admin.send("/user disable mei")
    await expect(page.locator("#password")).to_be_visible()
    await log_in_as("1001")
    await expect(page.get_by_text("您的账号已停用")).to_be_visible()


async def test_a_callback_that_this_browser_did_not_ask_for_logs_nobody_in(server, openid, visitor):
    address = (await visitor.http.get("/auth/oauth/Acme")).headers["location"]
    denied = await visitor.http.get(openid.authorise(address, action="deny"))
    back = openid.authorise(address, sub="1003")
    foreign = httpx.get(back, trust_env=False)
    assert [each.headers["location"] for each in (denied, foreign)] == [
        "/login?error=sso_denied",
        "/login?error=sso_expired",
    ]
    assert not foreign.cookies
    assert (await visitor.http.get(back)).headers["location"] == "/"
    assert (await visitor.http.get("/user")).json()["identifier"] == "1003"


async def test_too_many_wrong_passwords_are_refused_except_in_a_known_browser(server, new_user, open_client, browser):
    user = await new_user()
    known = await open_client(user, connect=False)
    async with httpx.AsyncClient(base_url=server.url, trust_env=False) as stranger:
        tries = [await stranger.post("/login", data={"username": user.name, "password": "x"}) for _ in range(11)]
    assert [each.status_code for each in tries] == [401] * 10 + [429]
    assert 0 < int(tries[-1].headers["retry-after"]) <= 300
    page = await browser.new_page(locale="en-US")
    await page.goto(f"{server.url}/login")
    for name, message in [("nobody", "The name or password is wrong"), (user.name, "Too many attempts")]:
        await page.fill("#email", name)
        await page.fill("#password", user.password)
        await page.press("#password", "Enter")
        await expect(page.get_by_text(message)).to_be_visible()
    await known.log_in(user.name, user.password)


async def test_logging_out_ends_that_login_and_no_other(server, new_user, open_client):
    user = await new_user()
    here, elsewhere = await open_client(user), await open_client(user)
    copy = {"access_token": here.http.cookies["access_token"]}
    (await here.http.post("/logout")).raise_for_status()
    assert httpx.get(f"{server.url}/user", cookies=copy, trust_env=False).status_code == 401
    await closed(here)
    await elsewhere.send("/help")
    assert (await here.http.post("/logout")).is_success


async def test_disabling_from_the_shell_closes_the_socket_and_the_models_connection(
    server, new_user, open_client, model
):
    user = await new_user()
    member = await open_client(user)
    model.reply_endlessly()
    await member.send("Which door?", await member.upload("door.txt", b"The door is blue."), until="stream_token")
    await asyncio.to_thread(server.run, "user", "disable", user.name)
    await asyncio.to_thread(model.wait_for_disconnect)
    await closed(member)
    assert "Traceback" not in server.log


async def test_a_password_changed_in_the_form_closes_the_other_logins_socket(server, new_user, open_client):
    user = await new_user()
    here, elsewhere = await open_client(user), await open_client(user)
    await here.send(f"/password {user.password} typed-in-the-open")
    await here.send("/password")
    values = {"old": user.password, "new": "新的 pass word ", "again": "新的 pass word "}
    await here.emit("card_reply", {"card": here.card["id"], "values": values})
    await closed(elsewhere)
    assert ("reload", {}) in elsewhere.events
    stored = (await here.http.get(f"/project/thread/{here.thread_id}")).raise_for_status().text
    assert "Your password is changed" in stored
    assert not any(secret in stored for secret in (user.password, "typed-in-the-open", "pass word"))
    await elsewhere.log_in(user.name, values["new"])


async def test_revoking_a_key_ends_its_stream(server, admin, model):
    await admin.send("/key create streaming")
    headers = {"Authorization": f"Bearer {admin.card['secret']}"}
    await admin.send("/kb create doors")
    await admin.send("/doc add doors", await admin.upload("door.txt", b"The door is blue."))
    model.reply_endlessly()
    async with httpx.AsyncClient(base_url=server.url, headers=headers, timeout=60, trust_env=False) as program:
        async with program.stream("POST", "/api/v1/ask", json={"question": "Which door?", "stream": True}) as reply:
            lines = reply.raise_for_status().aiter_lines()
            await anext(line async for line in lines if line == "event: token")
            await admin.send("/key revoke streaming --yes")
            async with asyncio.timeout(30):
                rest = [line async for line in lines if line]
        assert "revoked" in rest[-1]
        assert (await program.post("/api/v1/ask", json={"question": "Which door?"})).status_code == 401
    await asyncio.to_thread(model.wait_for_disconnect)

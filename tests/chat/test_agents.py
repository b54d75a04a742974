"""Agents as chat profiles, through the chat's own protocol and in Chromium."""

from contextlib import suppress
from urllib.parse import quote, unquote
from uuid import uuid4
from xml.etree import ElementTree

import pytest
from playwright.async_api import expect

from sparkx.storage.migrations.built_in_flows import FLOWS
from tests.support.browser import ChatPage

pytestmark = pytest.mark.slow


async def profiles(client):
    """Those of agents."""
    listed = (await client.http.get("/project/settings")).json()["chatProfiles"]
    examples = {each.stem for each in FLOWS.iterdir()}
    return {profile["name"]: profile for profile in listed if profile["name"] not in examples}


async def run(client, line, *files):
    await client.send(line, *files)
    assert client.card.get("tone") == "success", client.card


async def test_a_private_agent_is_its_owners_profile_and_its_words_stay_text(new_user, open_client):
    owner, other = await open_client(await new_user()), await open_client(await new_user())
    await run(owner, "/agent create desk")
    await run(owner, '/agent set desk --title "R&D *desk*" --avatar "<&" --welcome "![x](/a.png)"')
    desk = (await profiles(owner))["desk"]
    assert desk["display_name"] == "R&D *desk*"
    assert desk["markdown_description"] == "# R\\&D \\*desk\\*\n\n" + r"\!\[x\]\(\/a\.png\)"
    assert "".join(ElementTree.fromstring(unquote(desk["icon"].partition(",")[2])).itertext()) == "<&"
    assert [(one["display_name"], one["starters"][-1]["message"]) for one in (await profiles(other)).values()] == [
        ("SparkX", "/help")
    ]


async def test_a_conversation_keeps_its_agent_and_says_when_it_is_gone(new_user, open_client):
    user = await new_user()
    owner = await open_client(user)
    await run(owner, "/agent create 前台")
    await run(owner, "/agent set 前台 --fallback text --fallback-text Ask-at-the-desk")
    first = await open_client(user, chatProfile=quote("前台"))
    await first.send("/help")
    resumed = await open_client(user, threadId=first.thread_id, chatProfile="default")
    assert resumed.props("Agents")[0]["current"] == "前台"
    await resumed.send("Where is the kiln?")
    assert resumed.answer["output"] == "Ask-at-the-desk"

    stranger = await open_client(await new_user(), chatProfile=quote("前台"))
    await stranger.send("Where is the kiln?")
    await run(owner, "/agent delete 前台 --yes")
    await resumed.send("And the wheel?")
    for client in (stranger, resumed, await open_client(user, threadId=first.thread_id)):
        assert "“前台” was deleted, or is no longer shared" in client.card["text"]


async def test_only_who_may_edit_the_agent_can_save_an_answer_as_a_sample(admin, new_user, open_client, model):
    user = await new_user()
    await run(admin, "/kb create pay")
    await run(admin, "/doc add pay", await admin.upload("pay.txt", b"The bonus is 4200 crowns."))
    await run(admin, f"/kb share pay --user {user.name} --role reader")
    member = await open_client(user)
    for client in (admin, member):
        model.reply("The bonus is 4200 crowns [1].")
        await client.send("What is the bonus?")
    reloaded = await open_client(threadId=admin.thread_id)
    line = f"/sample add default --from-answer {admin.answer['parentId']}"
    assert [client.props("Sources")[0]["save"] for client in (admin, reloaded, member)] == [line, line, None]
    await run(admin, line)


@pytest.mark.parametrize(
    ("locale", "title", "greeting", "question", "stored"),
    [
        ("en-US", "Front desk", "Ask me about the office.", "When does the office open?", "At nine."),
        ("zh-CN", "前台助手", "办公室的事都可以问我。", "办公室几点开门？", "九点开门。"),
    ],
)
async def test_a_new_agent_opens_without_a_reload_and_stays_after_one(
    browser, server, new_user, tmp_path, locale, title, greeting, question, stored
):
    user, name = await new_user(), f"desk-{uuid4().hex[:6]}"
    chat = await ChatPage.log_in(browser, server.url, user.name, user.password, locale=locale)
    page, picker = chat.page, chat.page.locator("#chat-profiles")
    await chat.send(f"/agent create {name}")
    # The page is drawn anew when the picker first appears, which empties the message box.
    await expect(picker).to_have_text("SparkX")
    await chat.send(f'/agent set {name} title="{title}" avatar=🛎️ welcome="{greeting}" suggestions="{question}"')
    await expect(picker).to_have_text("SparkX")
    server.run("sample", "add", name, "--question", question, "--answer", stored)
    await page.screenshot(path=tmp_path / "made.png")
    await page.locator(".sx-agents button").last.click()
    await expect(page.locator("#welcome-screen")).to_contain_text(greeting)
    await chat.ready()
    await picker.click()
    await page.get_by_role("option", name=title).hover()
    await page.screenshot(path=tmp_path / "picker.png", animations="disabled")
    await page.get_by_role("option", name=title).click()

    await page.locator("#starters").get_by_role("button", name=question).click()
    await expect(chat.answers).to_contain_text(stored)
    await chat.reload()
    await expect(picker).to_have_text(title)
    await chat.ready()
    # Turning the picker makes Chainlit connect again, and a click in that moment is not sent.
    for _ in range(4):
        await chat.answers.first.locator('[data-style="suggestion"]').click()
        with suppress(AssertionError):
            await expect(chat.answers.nth(1)).to_be_attached(timeout=10_000)
            break
    await expect(chat.answers.nth(1)).to_be_attached()
    await expect(chat.answers.last).not_to_contain_text(stored)
    await page.screenshot(path=tmp_path / "replies.png")
    assert not chat.crashes
    assert not [url for url in chat.requested if not url.startswith((server.url, "blob:", "data:"))]

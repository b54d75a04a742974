"""Research and teams in a real browser."""

import threading
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support.browser import ChatPage, picture
from tests.support.flows import answer, flow_of, node
from tests.support.research import COIL, DOCUMENTS, QUESTION, UNKNOWN, WARRANTY, researching

pytestmark = pytest.mark.slow


@pytest.fixture
async def chat(server, model, browser):
    yield await ChatPage.log_in(
        browser, server.url, "admin", server.admin_password, viewport={"width": 1360, "height": 1100}
    )
    model.responder = None


async def test_a_plan_is_edited_and_approved_followed_after_a_reload_and_its_sources_open(
    server, model, chat, tmp_path
):
    for name, text in DOCUMENTS.items():
        (tmp_path / name).write_text(text)
    server.run("kb", "create", "cold")
    server.run("doc", "add", "cold", tmp_path, "--wait")
    page, released = chat.page, threading.Event()

    def held_at_the_coil(system, prompt):
        if prompt.endswith(COIL):
            released.wait(120)
        return researching(system, prompt)

    model.responder = held_at_the_coil
    await chat.send(f"/research {QUESTION}")
    await expect(chat.answers.last).to_contain_text("At most: 6 model calls")
    await chat.reload()
    await chat.ready()
    await page.get_by_role("button", name="Edit", exact=True).press("Enter")
    await expect(page.get_by_label("Questions, one on each line")).to_be_focused()
    await page.get_by_label("Questions, one on each line").fill(f"{WARRANTY}\n{COIL}\n{UNKNOWN}")
    await expect(page.get_by_label("Most model calls")).to_have_value("7")
    await picture(page, "plan")
    await page.get_by_role("button", name="Approve with changes").click()
    await expect(page.get_by_text("Researcher 2…")).to_be_visible()
    await chat.reload()
    await expect(page.get_by_text("Researcher 2…")).to_be_visible()
    await picture(page, "researching")
    released.set()

    await expect(chat.answers.last).to_contain_text("Where sources disagree")
    await expect(chat.answers.last).to_contain_text(UNKNOWN)
    await page.get_by_role("button", name="faq.md").click()
    await expect(chat.source.locator("mark")).to_contain_text("36 months")
    await picture(page, "report")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="report.html").click()
    assert "36 months" in Path(await (await download.value).path()).read_text()

    await chat.reload()
    model.reply("Every 90 days [1].")
    await chat.send(COIL)
    await expect(chat.answers.last).to_contain_text("Every 90 days")
    await expect(chat.questions).to_have_count(2)
    assert not chat.crashes


async def test_a_teams_messages_are_drawn_as_a_sequence_and_a_members_thread_opens(server, model, chat, tmp_path):
    members = [{"name": name} for name in ("lead", "legal", "tax")]
    team = node("team", "say", pattern="supervisor", members=members)
    (path := tmp_path / "desk.yaml").write_text(flow_of("team", team=team, say=answer("{{ team.text }}")))
    server.run("flow", "import", "desk", path)
    server.run("flow", "publish", "desk")
    model.reply("@legal Check clause 4, <b>closely</b>.\n@tax Check the VAT.")
    model.responder = lambda system, _: "Sign it." if "You are “lead”" in system else "Nothing speaks against it."
    run_id = server.run("flow", "run", "desk", "--input", "May we sign?", "--wait")["run_id"]
    await chat.page.set_viewport_size({"width": 390, "height": 844})
    await chat.page.route("**/messages", lambda route: route.abort(), times=1)
    await chat.send(f"/run show {run_id}")
    await chat.cards.get_by_role("button", name="Try again").click()
    diagram = chat.page.get_by_role("group", name="Messages")
    await expect(diagram.locator("summary")).to_have_count(6)
    await diagram.get_by_label("2. lead → legal").click()
    await expect(diagram.locator("details[open] p")).to_have_text("Check clause 4, <b>closely</b>.")
    assert await diagram.evaluate("diagram => diagram.offsetWidth <= diagram.parentNode.clientWidth")
    await picture(chat.page, "sequence")
    await diagram.get_by_role("button", name="tax", exact=True).click()
    await expect(chat.cards.last).to_contain_text("lead → tax\nCheck the VAT.")
    assert not chat.crashes

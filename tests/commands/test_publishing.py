from uuid import uuid4

import pytest

from sparkx.agents.reach import source_for
from sparkx.commands.plain import as_text
from sparkx.core.errors import Forbidden, NotFound

LEAVE = "How many days of annual leave do staff get?"


@pytest.fixture
async def office(product):
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    for line in ("user create bo", "agent create desk --kb hr", "agent share desk --user bo"):
        await product.run(line)
    return product


async def test_a_base_is_read_through_the_agent_only_while_it_is_published(office):
    assert not (await office.ask(LEAVE, "bo", agent="desk")).citations
    assert "finds nothing" in (await office.run("agent show desk", user="bo")).text.en

    done = await office.run("kb publish HR --agent Desk")
    assert (done.tone, done.data) == ("success", {"kb": "hr", "agent": "desk", "searched": True})
    assert [each.document for each in (await office.ask(LEAVE, "bo", agent="desk")).citations] == ["leave.md"]
    assert not (await office.ask(LEAVE, "bo")).citations
    assert (await office.run("kb list", user="bo")).data["kbs"] == []
    seen = await office.run("agent show desk", user="bo")
    assert (seen.text, seen.data["published"], seen.tables[-1].rows[0].buttons) == ("", ["hr"], [])

    shown = await office.run("kb show hr")
    assert shown.data["published_through"] == ["desk"]
    await office.run(shown.tables[-1].rows[-1].buttons[0].line)
    assert not (await office.ask(LEAVE, "bo", agent="desk")).citations
    with pytest.raises(NotFound, match="not published"):
        await office.run("kb unpublish hr --agent desk")


async def test_a_search_through_the_agent_finds_what_its_answers_use(office):
    await office.run("kb publish hr --agent desk")
    assert await office.search(LEAVE, "bo") == []
    found = await office.run(f"search {LEAVE} --agent desk", user="bo")
    assert found.data["stages"][0]["keyword"]["rank"] == 1
    opened = await source_for(office.db, await office.principal("bo"), None, found.tables[0].rows[0].chunk_id)
    assert opened.document == "leave.md"
    client = await office.client("bo")
    for agent, count in (("desk", 1), ("default", 0)):
        reply = await client.post("/api/v1/search", json={"query": LEAVE, "agent": agent})
        assert len(reply.json()["results"]) == count


async def test_publishing_opens_nothing_that_the_agent_cannot_find(office):
    await office.add("hr", {"leave.md": "Staff get 12 days of annual leave.", "draft.md": "Cuts come in May."})
    await office.add("hr", {"pay.md": "Bonuses double."})
    await office.run("doc restrict hr pay.md --user admin")
    await office.add("board", {"merger.md": "The merger is in June."})
    for line in ("doc disable hr draft.md", "kb publish hr --agent desk", "kb publish board --agent desk"):
        await office.run(line)
    bo, conversation = await office.principal("bo"), uuid4()
    await office.ask(LEAVE, "bo", agent="desk", conversation_id=conversation)

    async def opened(words):
        chunk = await office.db.value("SELECT id FROM chunks WHERE strpos(text, %s) > 0", [words])
        return (await source_for(office.db, bo, conversation, chunk)).document

    for words in ("10 days", "Cuts", "Bonuses", "merger"):
        with pytest.raises(NotFound):
            await opened(words)
    with pytest.raises(NotFound):
        await office.run("why merger.md", user="bo")
    await office.add("hr", {"leave.md": "Staff get 15 days of annual leave."})
    assert await opened("12 days") == "leave.md"


async def test_only_an_owner_of_the_base_publishes_it(office):
    await office.run("agent create own", user="bo")
    with pytest.raises(NotFound):
        await office.run("kb publish hr --agent own", user="bo")
    await office.run("kb share hr --user bo --role editor")
    await office.run("kb publish hr --agent desk")
    for line in ("kb publish hr --agent own", "kb unpublish hr --agent desk"):
        with pytest.raises(Forbidden):
            await office.run(line, user="bo")
    assert (await office.run("kb show hr", user="bo")).data["published_through"] == []


async def test_publishing_warns_when_the_agent_leaves_the_base_out(office):
    await office.run("kb create board")
    done = await office.run("kb publish board --agent desk")
    assert (done.tone, done.data["searched"]) == ("warning", False)
    assert "leaves “board” out" in done.text.en
    assert "board | No: its knowledge setting" in as_text(await office.run("agent show desk"), "en")
    assert "Everyone with an account" in (await office.run("kb publish board --agent default")).text.en

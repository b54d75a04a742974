import pytest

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

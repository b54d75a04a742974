import random
from contextlib import suppress

import pytest

from sparkx.commands.plain import as_text
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound

pytestmark = pytest.mark.slow


@pytest.fixture
async def office(product):
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave.", "pay 2025.md": "The bonus is 4200."})
    for line in (
        *("user create bo", "user create cy", "group create firm", "group create sales --parent firm"),
        *("group create east --parent sales", "group add east bo", "doc restrict hr pay 2025.md --user cy"),
    ):
        await product.run(line)
    return product


async def test_the_buttons_fix_what_stands_in_the_way(office):
    await office.run("user disable bo")
    await office.run("doc disable hr pay 2025.md")
    card = await office.run("access BO hr/pay 2025.md")
    assert not card.data["can_see"]
    assert [line.split()[:2] for line in card.data["fixes"]] == [
        *(["user", "enable"], ["kb", "share"], ["doc", "allow"], ["doc", "enable"])
    ]
    for button in card.buttons:
        await office.run(button.line)
    card = await office.run("access bo pay 2025.md")
    assert (card.data["can_see"], card.tone, card.buttons) == (True, "success", [])
    assert "pay 2025.md" in await office.search("bonus", "bo")
    assert "open to them by name" in as_text(await office.run("access cy pay 2025.md"), "en")
    with pytest.raises(Conflict, match="not restricted"):
        await office.run("doc allow hr leave.md --user bo")


async def test_a_grant_is_traced_through_the_departments(office):
    await office.run("kb share hr --group firm --role editor")
    await office.run("doc allow hr pay 2025.md --group sales")
    assert (await office.run("access bo pay 2025.md")).data["reasons"][1:] == [
        "Editor of “hr”, through the group “firm”: they are in firm › sales › east.",
        "Restricted, and open to them through the group “sales”: they are in sales › east.",
    ]
    assert "owns every knowledge base" in as_text(await office.run("access admin pay 2025.md"), "en")
    await office.run("user disable bo")
    assert not (await office.run("access bo leave.md")).data["can_see"]

    await office.run("kb share hr --user cy --role owner")
    told = await office.run("access bo leave.md", user="cy")
    assert "“firm”" in as_text(told, "en")
    assert ("east" in str(told), told.buttons) == (False, [])


async def test_a_publication_counts_as_far_as_the_agent_searches(office):
    async def explained(document="leave.md", **options):
        card = await office.run(f"access bo {document}", **options)
        return card.data["through_agents"], card.data["reasons"][-1]

    await office.run("agent create desk")
    await office.run("kb publish hr --agent desk")
    assert await explained() == ([], "Through the agent “desk”, which they may not use.")
    await office.run((await office.run("access bo leave.md")).buttons[-1].line)
    assert await explained() == await explained(user="bo")
    assert await explained() == (["desk"], "Through the agent “desk”, which they may use.")
    assert "lifts no restriction" in (await explained("pay 2025.md"))[1]
    await office.run("agent set desk knowledge=none")
    assert await explained() == ([], "Through the agent “desk”, whose knowledge setting leaves this document out.")


async def test_it_names_nothing_that_the_asker_may_not_see(office):
    async def refusal(line):
        with pytest.raises(NotFound) as raised:
            await office.run(line, user="bo")
        return str(raised.value)

    await office.add("board", {"leave.md": "The board takes no leave."})
    with pytest.raises(InvalidInput, match=r"board/leave\.md, hr/leave\.md"):
        await office.run("access bo leave.md")
    for line in ("kb share hr --user bo", "agent create covert", "kb publish hr --agent covert"):
        await office.run(line)
    own = await office.run("access bo leave.md", user="bo")
    assert (own.data["document"], "covert" in str(own)) == ("hr/leave.md", False)
    hidden, missing = await refusal("access bo hr/pay 2025.md"), await refusal("access bo hr/pay 2026.md")
    assert hidden == missing.replace("2026", "2025")
    assert await refusal("access bo board/leave.md") == (await refusal("access bo bored/leave.md")).replace(
        "bored", "board"
    )
    for other in ("cy", "nobody"):
        with pytest.raises(Forbidden, match="Only an owner"):
            await office.run(f"access {other} leave.md", user="bo")


async def test_the_verdict_is_what_their_searches_and_answers_find_after_any_change(office):
    async def cited(agent, question):
        with suppress(NotFound):
            return {each.document for each in (await office.ask(question, "bo", agent=agent)).citations}
        return set()

    await office.run("agent create desk")
    switches = [
        ("kb share hr --group firm", "kb unshare hr --group firm"),
        ("kb share hr --group sales --role owner", "kb unshare hr --group sales"),
        ("group move east --top", "group move east --parent sales"),
        ("doc allow hr pay 2025.md --group east", "doc restrict hr pay 2025.md --user cy"),
        ("kb publish hr --agent desk", "kb unpublish hr --agent desk"),
        ("agent share desk --group east", "agent unshare desk --group east"),
        ("agent set desk knowledge=none", "agent set desk knowledge=all"),
    ]
    on, seen = set(), set()
    for switch in random.Random(8).choices(switches, k=40):
        await office.run(switch[switch in on])
        on ^= {switch}
        directly = set(await office.search("leave bonus", "bo", mode="keyword"))
        for name, question in (("leave.md", "How many days of annual leave?"), ("pay 2025.md", "What is the bonus?")):
            anyhow = directly | await cited("desk", question)
            told = (await office.run(f"access bo hr/{name}")).data
            assert (told["directly"], told["can_see"]) == (name in directly, name in anyhow), (name, on)
            assert bool(told["fixes"]) != told["can_see"]
            seen.add((name, told["directly"], told["can_see"]))
    assert len(seen) == 6

import asyncio

import pytest

from sparkx.access import groups, publications
from sparkx.access.scope import load_scope
from sparkx.agents.store import usable_agents
from sparkx.commands.events import Form
from sparkx.commands.plain import as_text
from sparkx.core.errors import Conflict, InvalidInput, NotFound

SKILL = "---\nname: brief\ndescription: Writes a brief.\n---\nBe brief."


@pytest.fixture
async def firm(new_product):
    """firm › sales › east, where bo is, and board beside them."""
    product = await new_product(worker=False)
    for line in ("firm", "sales --parent firm", "east --parent SALES", "board"):
        await product.run(f"group create {line}")
    await product.run("user create bo")
    await product.run("group add east bo")
    return product


async def paths(product):
    return [each["path"] for each in (await product.run("group", door="api")).data["groups"]]


async def bases_of_bo(product):
    return [each["name"] for each in (await product.run("kb", user="bo")).data["kbs"]]


async def share_a_base_with_each(product, *names):
    for name in names:
        await product.run(f"kb create {name}")
        await product.run(f"kb share {name} --group {name}")


async def test_groups_are_drawn_as_a_tree(firm):
    assert await paths(firm) == ["board", "firm", "firm/sales", "firm/sales/east"]
    assert "  └ sales |  | \n    └ east | 1 member | bo" in as_text(await firm.run("group"), "en")
    shown = await firm.run("group show sales")
    assert (shown.title, shown.data["below"]) == ("firm › sales", ["east"])
    with pytest.raises(NotFound):
        await firm.run("group create west --parent seals")


async def test_a_later_page_shows_the_way_down_to_its_groups(firm):
    for number in range(12):
        await firm.run(f"group create team{number:02} --parent east")
    page = await firm.run("group list --page 2")
    assert [each["name"] for each in page.data["groups"]] == ["team11"]
    assert page.tree[0].children[0].children[0].children[0].label == "team11"


@pytest.mark.slow
async def test_every_kind_of_grant_reaches_down_and_never_up(firm, desk):
    await firm.run("user create up")
    await firm.run("group add firm up")
    await firm.run("kb create hr")
    await firm.run("doc add hr", files={"pay.md": "Pay."}, door="api")
    await firm.run("agent create desk")
    await firm.run("skill add", files={"SKILL.md": SKILL})
    await desk.add_to(firm, "orders")
    await firm.run("kb share hr --group firm")
    for line in ("doc restrict hr pay.md", "agent share desk", "skill share brief", "mcp share orders"):
        await firm.run(f"{line} --group sales")

    async def held(name):
        person = await firm.principal(name)
        return [
            not (await load_scope(firm.db, person)).hidden_documents,
            len(await usable_agents(firm.db, person)) == 2,
            bool(await publications.reachable(firm.db, person, "skill")),
            bool(await publications.reachable(firm.db, person, "mcp")),
        ]

    assert (await held("bo"), await held("up")) == ([True] * 4, [False] * 4)
    await firm.run("group move east --parent firm")
    assert await held("bo") == [False] * 4


async def test_a_move_says_what_is_gained_and_lost(firm):
    await share_a_base_with_each(firm, "firm", "board")
    moved = await firm.run("group move sales --parent board")
    assert "gain what is shared with board" in moved.text.en
    assert "lose what is shared with firm" in moved.text.en
    assert await bases_of_bo(firm) == ["board"]
    await firm.run("group move sales --top")
    assert await paths(firm) == ["board", "firm", "sales", "sales/east"]
    assert isinstance(await firm.run("group move sales"), Form)
    with pytest.raises(InvalidInput, match="either"):
        await firm.run("group move sales --top --parent firm", door="shell")


async def test_moves_never_close_a_circle(firm):
    for parent in ("sales", "east"):
        with pytest.raises(Conflict, match="under itself"):
            await firm.run(f"group move sales --parent {parent}")
    async with groups.reshaping(firm.db) as first:
        await groups.move(first, "board", "east")
        second = asyncio.create_task(groups.move(firm.db, "firm", "board"))
        await firm.until("SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'groups'::regclass")
    with pytest.raises(Conflict):
        await second
    assert (await paths(firm))[-1] == "firm/sales/east/board"


async def test_the_tree_has_a_deepest_level(firm, monkeypatch):
    monkeypatch.setattr(groups, "DEEPEST", 3)
    for line in ("group create team --parent east", "group move firm --parent board"):
        with pytest.raises(InvalidInput, match="levels deep"):
            await firm.run(line)
    assert await paths(firm) == ["board", "firm", "firm/sales", "firm/sales/east"]


async def test_deleting_moves_the_children_up_and_opens_nothing(firm):
    await share_a_base_with_each(firm, "firm", "sales", "board")
    await firm.run("doc add firm", files={"plan.md": "A plan."}, door="api")
    await firm.run("doc restrict firm plan.md --group sales")
    question = await firm.run("group delete sales")
    assert "(east) move up under “firm”" in question.text.en
    assert (await firm.run(question.line)).data["moved_up"] == ["east"]
    assert await paths(firm) == ["board", "firm", "firm/east"]
    assert await bases_of_bo(firm) == ["firm"]
    assert len((await load_scope(firm.db, await firm.principal("bo"))).hidden_documents) == 1

import pytest

from sparkx.agents.settings import load_agent
from sparkx.commands.events import Confirm
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.core.text import say
from sparkx.shell.door import line_from

pytestmark = pytest.mark.slow


@pytest.fixture
async def team(product):
    await product.run("user create mia")
    await product.run("user create ed --role editor")
    await product.add("hr", {"leave.md": "Leave is 17 days.", "sick.md": "Sick leave needs a note."})
    await product.add("it", {"laptop.md": "Return the laptop when you leave."})
    await product.run("kb share hr --user mia --user ed")
    return product


async def settings_of(product, name, user="admin"):
    return (await product.run(f"agent show {name}", user=user)).data["settings"]


async def found(product, agent, user="admin"):
    return set(await product.search("leave", user, agent=agent, mode="keyword"))


async def test_a_members_agent_is_private_and_only_an_editor_shares_one(team):
    await team.run("agent create mine", user="mia")
    for line in ("agent show mine", "search leave --agent mine", "eval create s --agent mine", "agent delete mine"):
        with pytest.raises(NotFound):
            await team.run(line, user="ed")
    with pytest.raises(Forbidden):
        await team.run("agent share mine --user ed", user="mia")
    with pytest.raises(Conflict):
        await team.run("agent create MINE", user="ed")
    await team.run("agent create desk", user="ed")
    await team.run("group create staff")
    await team.run("group add staff mia")
    await team.run("agent share desk --group staff", user="ed")
    assert [each["name"] for each in (await team.run("agent", user="mia")).data["agents"]] == [
        "default",
        "desk",
        "mine",
    ]
    for line in ("agent set desk top_k=2", "agent versions desk", "agent delete desk --yes", "agent rollback default"):
        with pytest.raises(Forbidden):
            await team.run(line, user="mia")
    await team.run("agent unshare desk --group staff", user="ed")
    with pytest.raises(NotFound):
        await team.run("agent show desk", user="mia")
    await team.run((await team.run("agent delete mine")).line)
    with pytest.raises(InvalidInput, match="always there"):
        await team.run("agent delete default --yes")
    assert await team.db.column("SELECT name FROM agents WHERE NOT is_example ORDER BY id") == ["default", "desk"]


async def test_an_agent_reads_what_was_chosen_and_never_more_than_its_user(team):
    await team.run("agent create desk --kb it --document hr/leave.md")
    await team.run("agent share desk --user mia --role editor")
    assert await found(team, "desk") == {"laptop.md", "leave.md"}
    assert await found(team, "desk", "mia") == {"leave.md"}
    assert (await settings_of(team, "desk", "mia"))["kbs"] == []
    assert "'it'" not in str((await team.run("agent versions desk", user="mia")).data)
    with pytest.raises(NotFound):
        await team.run("agent set desk kbs=it", user="mia")
    await team.run("agent set desk kbs=hr documents=none", user="mia")
    assert (await settings_of(team, "desk"))["kbs"] == ["hr", "it"]
    await team.run("agent set desk knowledge=none")
    assert await found(team, "desk") == set()
    await team.run("agent set desk kbs=it,it")
    assert await found(team, "desk") == {"laptop.md"}


async def test_a_choice_follows_a_renamed_base_and_not_its_name(team):
    await team.run("agent create desk --kb it")
    await team.db.execute("UPDATE knowledge_bases SET name = 'tech' WHERE name = 'it'")
    assert (await settings_of(team, "desk"))["kbs"] == ["tech"]
    await team.run("kb delete tech --yes")
    await team.add("it", {"other.md": "Leave the door open."})
    assert await found(team, "desk") == set()
    assert "finds nothing" in say((await team.run("agent show desk")).text, "en")


async def test_unset_fields_inherit_but_not_identity_or_half_of_the_knowledge(team):
    await team.run("agent set default top_k=9 title=Main samples=off kbs=it")
    await team.run("agent create plain")
    await team.run("agent create narrow --document hr/sick.md")
    shown = (await team.run("agent show plain")).data
    assert set(shown["inherited"]) == {"top_k", "samples", "knowledge", "kbs"}
    assert [shown["settings"][each] for each in ("top_k", "title", "samples")] == [9, "", False]
    assert (await found(team, "plain"), await found(team, "narrow")) == ({"laptop.md"}, {"sick.md"})
    await team.run("agent set plain top_k=5")
    assert (await load_agent(team.db, "plain")).top_k == 5


async def test_lists_and_long_texts_survive_the_shell_and_the_form(new_product):
    product = await new_product(worker=False)
    typed = ['prompt=Say "no".\n简短', "suggestions=Hello, who are you? | 年假几天", "avatar=👩🏽‍💻", "long_memory=on"]
    await product.run(line_from(["agent", "set", "default", *typed]), door="shell")
    form = await product.run("agent set default")
    await product.run(form.line, values={field.name: field.value for field in form.fields})
    agent = await load_agent(product.db, "default")
    assert (agent.prompt, agent.suggestions) == ('Say "no".\n简短', ("Hello, who are you?", "年假几天"))
    assert agent.long_memory
    assert len((await product.run("agent versions default")).data["versions"]) == 2
    with pytest.raises(InvalidInput, match="emoji"):
        await product.run("agent set default avatar=me.png")


async def test_a_rollback_is_a_revision_too(new_product):
    product = await new_product(worker=False)
    for line in ("create a", "set a top_k=2", "set a top_k=3 mode=keyword", "rollback a"):
        await product.run(f"agent {line}")
    latest = (await product.run("agent versions a")).data["versions"][0]
    assert (latest["version"], latest["author"]) == (4, "admin")
    assert latest["changes"] == {"top_k": [3, 2], "mode": ["keyword", None]}
    assert (await product.run("agent rollback a --to 1")).data["own"] == []
    with pytest.raises(NotFound):
        await product.run("agent rollback a --to 9")


async def test_a_test_set_gives_figures_first_and_no_unasked_model_call(product_with_model, chat_server):
    product = product_with_model
    await product.add("hr", {"leave.md": "Leave is 17 days."})
    await product.run("agent create desk")
    await product.run("eval import s --kb hr --agent desk", files={"c.csv": "question,documents\nleave days,leave.md"})
    form = await product.run("agent set desk")
    entered = {field.name: field.value for field in form.fields}
    asked = await product.run(form.line, values=entered | {"knowledge": "none", "welcome": 'Hi "you"\nthere'})
    assert "1.000 → 0.000" in say(asked.text, "en")
    assert (await load_agent(product.db, "desk")).knowledge == "all"
    saved = (await product.run(asked.line)).data["settings"]
    assert (saved["knowledge"], saved["welcome"]) == ("none", 'Hi "you"\nthere')
    await product.run("agent rollback desk --yes")
    unmeasured = await product.run("agent set desk prompt=Brief")
    assert isinstance(unmeasured, Confirm)
    assert "2 model calls" in say(unmeasured.text, "en")
    assert not await product.db.value("SELECT count(*) FROM model_calls")
    for _ in range(2):
        chat_server.reply("Leave is 17 days [1].")
    assert "Hit@5 1.000 → 1.000" in say((await product.run("agent set desk prompt=Brief --measure")).text, "en")

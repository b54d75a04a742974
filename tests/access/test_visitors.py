import pytest

from sparkx.access import grants, keys, publications, rates, users, visitors
from sparkx.access.grants import Level, Resource
from sparkx.access.scope import history_scope, load_scope
from sparkx.agents.store import usable_agents
from sparkx.core.errors import Forbidden, NotFound, TooFrequent
from sparkx.core.text import Text

LEAVE = "How many days of annual leave do staff get?"


@pytest.fixture
async def desk(product):
    """The agent `desk`, with `hr` published through it. Returns a guest of that agent."""
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave.", "pay.md": "The bonus is 4200 crowns."})
    await product.add("board", {"plans.md": "The board plans a merger."})
    await product.run("user create cy")
    await product.run("doc restrict hr pay.md --user cy")
    await product.run("agent create desk")
    agent = await product.db.value("SELECT id FROM agents WHERE name = 'desk'")
    base = await product.db.value("SELECT id FROM knowledge_bases WHERE name = 'hr'")
    await publications.publish(product.db, Resource("kb", base), agent)
    return await visitors.guest(product.db, "widget/site", "one", agent)


async def test_a_guest_reaches_one_agent_and_what_is_published_through_it(product, desk):
    answer = await product.ask(LEAVE, desk, agent="desk")
    assert [each.document for each in answer.citations] == ["leave.md"]
    assert [each.name for each in await usable_agents(product.db, desk)] == ["desk"]
    scope = await history_scope(product.db, desk, answer.conversation_id)
    assert (list(scope.levels.values()), len(scope.hidden_documents)) == ([Level.READER], 1)
    assert not (await load_scope(product.db, desk, answer.conversation_id)).levels
    with pytest.raises(NotFound):
        await product.ask(LEAVE, desk)
    with pytest.raises(Forbidden):
        await product.run("help", user=desk)
    assert await users.principal_of(product.db, desk.id) == desk
    assert [each.name for each in await users.everyone(product.db)] == ["admin", "cy"]


async def test_a_publication_needs_the_agent(product, desk):
    await product.run("user create bo")
    bo = await product.principal("bo")
    assert not (await load_scope(product.db, bo, agent="desk")).levels
    await product.run("agent share desk --user bo")
    assert (await load_scope(product.db, bo, agent="DESK")).levels
    assert not (await load_scope(product.db, bo, agent="default")).levels


async def test_end_users_read_as_their_sponsor_and_stay_apart(product, desk):
    client = await product.client(scopes=["ask", "commands", "end-users"])
    ann, other = {"X-SparkX-User": "%E5%AE%89"}, {"X-SparkX-User": "other"}
    first = (await client.post("/api/v1/ask", json={"question": LEAVE}, headers=ann)).json()
    assert first["citations"][0]["document"] == "leave.md"
    again = {"question": "What is the bonus?", "conversation_id": first["conversation_id"]}
    own = await client.post("/api/v1/ask", json=again, headers={"X-SparkX-User": "安".encode()})
    assert own.status_code == 200
    assert "4200 crowns" not in own.text
    for headers in (other, {}):
        assert (await client.post("/api/v1/ask", json=again, headers=headers)).status_code == 404
    assert (await client.post("/api/v1/commands", json={"line": "kb"}, headers=ann)).status_code == 403
    assert (await client.post("/api/v1/ask", json=again, headers={"X-SparkX-User": "%FF"})).status_code == 422
    assert "scope “search”" in (await client.post("/api/v1/search", json={"query": "x"})).json()["error"]["message"]
    plain = await product.client(scopes=keys.USUAL_SCOPES)
    assert (await plain.post("/api/v1/ask", json={"question": LEAVE}, headers=ann)).status_code == 403


async def test_a_grant_reaches_the_groups_below(product):
    for line in ("user create bo", "group create firm", "group create team", "group add team bo"):
        await product.run(line)
    await product.run("kb create hr")
    await product.run("kb share hr --group firm --role editor")
    bo, base = await product.principal("bo"), await product.db.value("SELECT id FROM knowledge_bases")
    assert await grants.level_of(product.db, bo, Resource("kb", base)) is None
    await product.db.execute("UPDATE groups SET parent_id = (SELECT min(id) FROM groups) WHERE name = 'team'")
    assert (await load_scope(product.db, bo)).levels == {base: Level.EDITOR}


async def test_a_rate_limit_ends_with_its_window(product):
    async def admit():
        await rates.admit(product.db, "door", 2, 60, Text("Too often.", "太频繁。"))

    await admit()
    await admit()
    with pytest.raises(TooFrequent, match="Try again in"):
        await admit()
    await product.db.execute("UPDATE rate_counts SET ends_at = now()")
    await admit()

"""Neo4j follows Postgres, gives way when it is behind or down, and keeps to its own data."""

import asyncio
import subprocess
import sys
from contextlib import suppress

import pytest

from sparkx.access.scope import load_scope
from sparkx.commands.events import Progress
from sparkx.core.errors import Conflict, InvalidInput, Unavailable
from sparkx.core.settings import Settings, load_settings
from sparkx.graph import reading
from sparkx.graph.stores import feed, mirror
from sparkx.graph.stores.choosing import store_of
from sparkx.services import open_services
from tests.support.graph import plant
from tests.support.neo4j import PASSWORD, caught_up, forbid_fallback
from tests.support.product import Product

pytestmark = pytest.mark.slow

FILES = {"a.md": "Annika leads Borealis.", "b.md": "Borealis runs Cassini.", "c.md": "Dmitri audits Cassini."}
TYPES = {"Annika": "person", "Dmitri": "person", "Borealis": "squad", "Cassini": "system"}
FACTS = {
    "a.md": [("Annika", "leads", "Borealis")],
    "b.md": [("Borealis", "runs", "Cassini")],
    "c.md": [("Dmitri", "audits", "Cassini")],
}
ALL = ["audits", "leads", "runs"]
FED = "SELECT count(*) FROM pg_trigger WHERE tgname = 'note_graph_change' AND tgenabled <> 'D'"


async def filled(product):
    await product.add("kb", FILES)
    await plant(product.db, "kb", TYPES, FACTS)
    return product


async def walked(product, name=None):
    """The labels of the facts that the store finds, with nothing filtered afterwards."""
    db = product.db
    seeds = await db.column("SELECT entity_id FROM graph_mentions WHERE name = coalesce(%s, name)", [name])
    scope = await load_scope(db, await product.principal())
    found = await store_of(db, product.services.models).around(scope, seeds, 1, 99)
    readable = await reading.facts(db, scope, found)
    return sorted(readable[each].label if each in readable else "stale" for each in found)


async def status_row(product, user="admin"):
    result = await product.run("status", user=user)
    [row] = [row for row in result.tables[0].rows if row.cells[0].en == "Graph store"]
    return result.data["neo4j"], row.cells[1].en


async def copied(product, server):
    """Every node and relationship of the install, as Neo4j holds it."""
    return server.run(
        "MATCH (n {install: $install}) RETURN properties(n) AS p"
        " UNION ALL MATCH ({install: $install})-[r]->() RETURN properties(r) AS p",
        install=(await feed.position(product.db)).install,
    )


class Relay:
    """The network between SparkX and Neo4j. While it is cut, it takes all and passes nothing on."""

    def __init__(self, target):
        self.target, self.is_cut, self.swallowed = target, False, 0

    async def serve(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        await asyncio.gather(self._pass_on(reader, far_writer), self._pass_on(far_reader, writer))

    async def _pass_on(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                if self.is_cut:
                    self.swallowed += 1
                else:
                    writer.write(data)
        writer.close()


async def test_neo4j_follows_every_kind_of_change_by_itself(new_product, neo4j_server, monkeypatch):
    monkeypatch.setattr(mirror, "_FOLLOW_SECONDS", 0.05)
    product = await filled(await new_product(embedder="none", **neo4j_server.settings()))
    forbid_fallback(monkeypatch)

    async def after(line=None, name=None, **options):
        if line:
            assert (await product.run(line, **options)).tone != "error"
        await product.until("SELECT NOT EXISTS (SELECT FROM graph_changes) FROM graph_mirror WHERE stamp IS NOT NULL")
        return await walked(product, name)

    assert await after() == ALL
    held = str(await copied(product, neo4j_server)).lower()
    assert "chunk" in held
    assert [word for word in (*TYPES, *TYPES.values(), *ALL, *FILES) if word.lower() in held] == []

    assert await after("graph merge kb Annika Dmitri", "Annika") == ["audits", "leads"]
    assert await after("graph split kb Dmitri", "Annika") == ["leads"]
    assert await after("doc disable kb a.md") == ["audits", "runs"]
    assert await after("doc enable kb a.md") == ALL
    assert await after("chunk disable kb b.md 1") == ["audits", "leads"]
    assert await after("chunk enable kb b.md 1") == ALL
    assert await after("doc add kb --existing replace", files={"b.md": "Nothing runs."}) == ["audits", "leads"]
    assert await after("doc rollback kb b.md --to 1") == ALL
    assert await after("chunk edit kb c.md 1", values={"text": "Nobody audits."}) == ["leads", "runs"]
    assert await after("doc delete kb a.md --yes") == ["runs"]
    assert await after("kb delete kb --yes") == []
    assert [set(each) for each in await copied(product, neo4j_server)] == [{"install", "stamp", "written"}]


async def test_postgres_answers_while_neo4j_is_behind_lost_or_down(new_product, neo4j_server, monkeypatch):
    await filled(plain := await new_product(embedder="none"))
    await plain.run("user create mia --role member")
    relay = Relay(neo4j_server.port)
    listener = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
    settings = neo4j_server.settings(listener.sockets[0].getsockname()[1])
    product = await new_product(worker=False, embedder="none", **settings)
    assert (await status_row(product))[0] == "behind"
    assert await walked(product) == ALL

    await caught_up(product)
    assert await status_row(product) == ("current", "Neo4j, up to date")
    # A process that knows nothing of Neo4j feeds it too.
    await plain.run("doc disable kb a.md")
    assert (await status_row(product))[1].endswith("PostgreSQL answers meanwhile. 1 chunk to copy.")
    assert await walked(product) == ["audits", "runs"]

    await caught_up(product)
    neo4j_server.run("MATCH (n {install: $i}) DETACH DELETE n", i=(await feed.position(product.db)).install)
    assert (await status_row(product))[0] == "behind"
    assert await walked(product) == ["audits", "runs"]
    await caught_up(product)

    hasty = await new_product(worker=False, embedder="none", **settings | {"neo4j_seconds": 1.5})
    monkeypatch.setattr(mirror, "_RETRY_SECONDS", 3600)
    await walked(hasty)
    relay.is_cut = True
    state, text = await status_row(hasty)
    assert state == "down"
    assert "SPARKX_NEO4J_SECONDS" in text
    assert await status_row(hasty, "mia") == ("down", "Neo4j is down: PostgreSQL answers meanwhile.")
    first = await new_product(worker=False, embedder="none", **settings | {"neo4j_seconds": 0.5})
    assert await walked(first) == ["audits", "runs"]
    tries = relay.swallowed
    assert [await walked(first) for _ in range(5)] == [["audits", "runs"]] * 5
    assert relay.swallowed == tries

    relay.is_cut = False
    monkeypatch.setattr(mirror, "_RETRY_SECONDS", 0)
    async with asyncio.timeout(60):
        while not store_of(hasty.db, hasty.services.models).mirror.is_worth_asking():
            await asyncio.sleep(0.05)
    forbid_fallback(monkeypatch)
    assert await walked(product) == ["audits", "runs"]
    listener.close()


async def test_sync_mends_one_install_and_leaves_all_else(new_product, new_database_url, neo4j_server, tmp_path):
    neo4j_server.run("CREATE (:Entity {id: 1, theirs: true})-[:FACT {chunk: 1}]->(:Chunk {id: 1, theirs: true})")
    plain = await filled(await new_product(embedder="none"))
    product = await new_product(worker=False, embedder="none", **neo4j_server.settings())
    await caught_up(product)
    # The other install has the same ids, and reaches Neo4j by routing with the password in its own setting.
    login = {"neo4j_url": f"neo4j://127.0.0.1:{neo4j_server.port}/neo4j", "neo4j_password": PASSWORD}
    settings = Settings(home=tmp_path / "home", embedder="none", **neo4j_server.settings() | login)
    async with open_services(settings, new_database_url()) as services:
        other = Product(services, tmp_path, None)
        async with services.worker.running():
            await filled(other)
        await other.run("doc delete kb a.md --yes")
        await caught_up(other)
        before = await copied(other, neo4j_server)

        install = (await feed.position(plain.db)).install
        neo4j_server.run("MATCH ()-[f:SPARKX_FACT {install: $install}]->() WITH f LIMIT 1 DELETE f", install=install)
        assert len(await walked(product)) == 2
        *progress, result = await product.events("graph sync")

        assert result.data == {"entities": 4, "facts": 3}
        assert (type(progress[-1]), progress[-1].done, progress[-1].total) == (Progress, 3, 3)
        assert await walked(product) == ALL
        assert await walked(other) == ["audits", "runs"]
        assert await copied(other, neo4j_server) == before
    assert neo4j_server.run("MATCH (:Entity {theirs: true})-[:FACT]->(:Chunk) RETURN count(*)") == [1]

    await feed.turn_off_if_unread(plain.db)
    assert await plain.db.value(FED) == 3
    await plain.db.execute("UPDATE graph_mirror SET followed_at = now() - interval '8 days'")
    await feed.turn_off_if_unread(plain.db)
    await plain.run("doc disable kb b.md")
    assert (await plain.db.value(FED), await feed.waiting(plain.db)) == (0, 0)
    assert await walked(product) == ["audits", "leads"]
    await caught_up(product)
    assert await walked(product) == ["audits", "leads"]


async def test_a_wrong_login_or_database_is_named_and_no_password_shown(new_product, neo4j_server, caplog):
    right = neo4j_server.settings()
    for wrong, cause in [
        ({"neo4j_url": f"bolt://neo4j:hunter2-secret@127.0.0.1:{neo4j_server.port}"}, "refused the user name"),
        ({"neo4j_url": right["neo4j_url"] + "/absent"}, "no database of that name"),
    ]:
        product = await new_product(worker=False, embedder="none", **right | wrong)
        state, text = await status_row(product)
        with pytest.raises(Unavailable, match=cause):
            await product.run("graph sync")
        assert state == "down"
        assert cause in text
        assert cause in caplog.text
        assert "hunter2" not in f"{text} {caplog.text} {product.services.settings!r} {product.services.settings.neo4j}"


@pytest.mark.parametrize(
    "url", ["http://u:hunter2@db", "db:7687", "bolt://u:hunter2/x@db", "bolt://u:hunter2", "bolt://u:hunter2@db:99999"]
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InvalidInput, match="SPARKX_NEO4J_URL: write it as neo4j://") as refused:
        load_settings(neo4j_url=url)
    assert "hunter2" not in str(refused.value)


async def test_without_neo4j_nothing_is_fed_or_imported(new_product):
    product = await filled(await new_product(embedder="none"))
    assert (await product.db.value(FED), await feed.waiting(product.db)) == (0, 0)
    assert (await product.run("status")).data["neo4j"] is None
    with pytest.raises(Conflict, match="set SPARKX_NEO4J_URL"):
        await product.run("graph sync")
    check = "import sys, sparkx.commands.graph_sync; sys.exit('neo4j' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)

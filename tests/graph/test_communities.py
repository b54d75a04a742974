"""The scripted model repeats the facts that it is shown, so a summary holds whatever it was built from."""

import pytest

from sparkx.access.scope import load_scope
from sparkx.chat import cards, history
from sparkx.core.tracing import Trace
from sparkx.graph import communities
from sparkx.graph.communities.grouping import Stated, grouped
from sparkx.graph.communities.refreshing import Refresher
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings
from tests.support.graph import plant

FACTS = {
    "kiln.md": [("Ada", "fires", "Kiln"), ("Bo", "loads", "Kiln"), ("Ada", "trains", "Bo")],
    "glaze.md": [("Ada", "mixes", "Celadon"), ("Celadon", "enters", "Kiln")],
    "secret.md": [("Bo", "hides", "Zorblat"), ("Zorblat", "cracks", "Kiln")],
    "barge.md": [("Cy", "steers", "Barge"), ("Di", "moors", "Barge"), ("Cy", "pays", "Di")],
}
TYPES = {name: "thing" for facts in FACTS.values() for source, _, target in facts for name in (source, target)}


class Pottery:
    def __init__(self, product, chat_server, base_id):
        self.product, self.chat_server, self.base_id = product, chat_server, base_id

    async def refresh(self, calls):
        """Only if a change has been noted. Exactly `calls` summaries are written."""

        def repeat(call):
            facts = " ".join(self.chat_server.requests[-1]["messages"][-1]["content"].splitlines()[1:-2])
            title = "Boats and shipping on the river" if "Barge" in facts else "Making pottery"
            call.stream([f"**Title:** {title}\n\n{facts}"], 0, True)

        self.chat_server.steps.extend([repeat] * calls)
        before = len(self.chat_server.requests)
        refresher = Refresher(self.product.db, self.product.services.models)
        await refresher.queue_due()
        for job in await self.product.db.column(
            "DELETE FROM procrastinate_jobs WHERE queue_name = 'graph.communities' RETURNING args"
        ):
            await refresher.run(**job)
        assert len(self.chat_server.requests) - before == calls

    async def shown(self, user="admin"):
        listed = await self.product.run("graph communities pots", user=user)
        return " / ".join(each["summary"] or "none" for each in listed.data["communities"])

    async def needed(self, question, user="admin"):
        product = self.product
        scope = await load_scope(product.db, await product.principal(user))
        found = await search(product.db, product.services.models, scope, question, RetrievalSettings(), Trace())
        assert not found.notices
        return {hit.source.document for hit in found.needed}


@pytest.fixture
async def pottery(new_product, chat_server):
    """The worker stops after loading, so that each test says when a refresh runs."""
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    product = await new_product(worker=False, **model)
    async with product.services.worker.running():
        await product.add("pots", {name: " ".join(f"{' '.join(each)}." for each in FACTS[name]) for name in FACTS})
    await plant(product.db, "pots", TYPES, FACTS)
    await product.run("user create ann --role member")
    await product.run("kb share pots --user ann --role reader")
    base_id = await product.db.value("SELECT id FROM knowledge_bases WHERE name = 'pots'")
    await product.db.execute("INSERT INTO graph_builds (kb_id) VALUES (%s)", [base_id])
    await product.db.execute("INSERT INTO graph_outdated VALUES (%s)", [base_id])
    return Pottery(product, chat_server, base_id)


async def test_summaries_follow_restrictions_and_deletes_and_only_changed_ones_are_paid_for(pottery):
    product = pottery.product
    await pottery.refresh(calls=2)
    assert "Zorblat" in await pottery.shown("ann")
    assert await pottery.needed("Give me an overview of vessels and waterways") == {"barge.md"}
    assert len(await pottery.needed("What are the main themes?")) == 3
    await product.db.execute("INSERT INTO graph_outdated VALUES (%s)", [pottery.base_id])
    await pottery.refresh(calls=0)

    card = {"tables": [cards._table((await product.run("graph communities pots", user="ann")).tables[0], "en")]}
    assert "Zorblat" in str(card)
    await product.run("doc restrict pots secret.md --user admin")
    assert await pottery.shown("ann") == "Cy | pays | Di Cy | steers | Barge Di | moors | Barge"
    assert await pottery.needed("What are the main themes?", "ann") == {"barge.md"}
    await history._hide_lost_passages(product.db, await product.principal("ann"), None, [card], "en")
    assert ("Zorblat" in str(card), "Barge" in str(card)) == (False, True)

    await product.db.execute("UPDATE graph_builds SET is_changed = false")
    await pottery.refresh(calls=2)
    assert ("Celadon" in await pottery.shown("ann"), "Zorblat" in await pottery.shown("ann")) == (True, False)
    assert "Zorblat" in await pottery.shown()

    await product.run("doc disable pots barge.md")
    assert "Barge" not in await pottery.shown()
    await product.run("doc enable pots barge.md")
    await product.run("doc delete pots secret.md --yes")
    await product.run("doc delete pots glaze.md --yes")
    stored = str(await product.db.tuples("SELECT c::text FROM graph_communities c")).lower()
    assert ("zorblat" in stored, "celadon" in stored, "barge" in stored) == (False, False, True)
    await product.db.execute("UPDATE graph_builds SET is_changed = false")
    await pottery.refresh(calls=1)
    assert "Ada | fires | Kiln" in await pottery.shown("ann")


async def test_summaries_wait_for_the_cap_and_for_a_model_that_fails(pottery, chat_server):
    db = pottery.product.db
    await db.execute("UPDATE graph_builds SET most_calls = 1")
    await pottery.refresh(calls=1)
    assert (await pottery.shown()).endswith("/ none")
    assert await db.value("SELECT calls FROM graph_builds") == 1

    assert (await pottery.product.run("graph status pots")).data["status"] == "capped"
    assert "1 call" in (await pottery.product.run("graph build pots")).text.en

    await pottery.product.run("graph resume pots --max-calls 5", door="api")
    await db.execute("UPDATE graph_builds SET is_changed = false")
    chat_server.fail(503, times=3)
    await Refresher(db, pottery.product.services.models).run(pottery.base_id)
    await pottery.refresh(calls=0)
    await db.execute("UPDATE graph_communities SET due_at = now() WHERE due_at IS NOT NULL")
    await pottery.refresh(calls=1)
    assert "none" not in await pottery.shown()
    assert (await pottery.product.run("graph status pots")).data["status"] == "ready"


async def test_a_refused_summary_holds_up_no_other_and_is_asked_for_only_once(pottery, chat_server):
    product = pottery.product
    chat_server.fail(400, "Input data may contain inappropriate content.")
    chat_server.reply("Boats.")
    await Refresher(product.db, product.services.models).run(pottery.base_id)
    assert await pottery.shown() == "none / Boats."
    await pottery.refresh(calls=0)

    await product.run("graph build pots --retry-failed --yes", door="api")
    await product.db.execute("UPDATE graph_builds SET is_changed = false")
    await pottery.refresh(calls=1)
    assert "none" not in await pottery.shown()


async def test_a_new_version_keeps_its_summaries_while_it_waits_for_extraction(pottery):
    product = pottery.product
    await pottery.refresh(calls=2)
    written = await pottery.shown()
    # As after a new version has gone live: its chunks answer, and none has been extracted yet.
    unread = "DELETE FROM graph_extracted USING keyword_entries k, documents d WHERE d.id = k.document_id"
    await product.db.execute(f"{unread} AND k.chunk_id = graph_extracted.chunk_id AND name = 'glaze.md'")
    await product.db.execute("DELETE FROM graph_facts WHERE label IN ('mixes', 'enters')")
    await communities.queue_refresh(product.db, pottery.base_id)
    await pottery.refresh(calls=0)
    await pottery.refresh(calls=0)
    assert await pottery.shown() == written

    await product.db.execute(
        "INSERT INTO graph_extracted SELECT chunk_id, kb_id FROM keyword_entries ON CONFLICT DO NOTHING"
    )
    await pottery.refresh(calls=1)
    assert "Celadon" not in await pottery.shown()


def test_a_sparse_graph_that_louvain_cuts_into_pairs_is_still_covered():
    ties = [(7, 8), (8, 9), (10, 11), (7, 11), (7, 12), (12, 13), (13, 14)]
    facts = [Stated(n, 0, 1, 1, a, str(a), "", "knows", b, str(b), "") for n, (a, b) in enumerate(ties)]
    assert sorted(each for group in grouped(facts, []) for each in group.entity_ids) == list(range(7, 15))

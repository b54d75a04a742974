"""Search with added embedding and rerank models."""

import asyncio
import random

import pytest

from sparkx.access.scope import load_scope
from sparkx.commands.model_forms import local_preset
from sparkx.core.tracing import Trace
from sparkx.knowledge import spaces, vector_index
from sparkx.retrieval.fusion import with_rerank
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

FILES = {"a.md": "Staff get ten days of holiday.", "b.md": "Each laptop is replaced after three years."}
RULES = {f"{number:02}.md": f"The holiday rule r{number}. " + "More words. " * number for number in range(14)}


async def found_for(product, query, top_k=5, **settings):
    scope, trace = await load_scope(product.db, await product.principal()), Trace()
    chosen = RetrievalSettings(top_k=top_k, diversity=0, **settings)
    found = await search(product.db, product.services.models, scope, query, chosen, trace)
    return found, [span.name for span in trace.spans]


def names(found):
    return [hit.source.document for hit in found.hits]


@pytest.mark.parametrize(("dimensions", "graphs", "notices"), [(3072, 1, []), (4096, 0, ["exact_scan"])])
async def test_b13_more_than_2000_dimensions(new_product, new_vector_server, monkeypatch, dimensions, graphs, notices):
    monkeypatch.setattr(vector_index, "EXACT_SCAN_LIMIT", 0)
    product = await new_product(embedder="none")
    await (await new_vector_server(dimensions=dimensions)).add_to(product.services.models, "wide")
    await product.add("kb", FILES)
    found, _ = await found_for(product, "notebook")
    assert names(found)[0] == "b.md"
    assert [notice.code for notice in found.notices] == notices
    assert found.embedder.dimensions == len(found.query_vector) == dimensions
    assert await product.db.value("SELECT count(*) FROM pg_indexes WHERE indexdef LIKE '%hnsw%'") == graphs


async def test_a_graph_is_built_while_another_transaction_writes(new_product, embedder):
    product = await new_product(worker=False)
    async with product.db.transaction() as earlier:
        await earlier.execute("DELETE FROM vectors")
        building = asyncio.create_task(spaces.ensure(product.db, embedder))
        await product.until("SELECT count(*) FROM pg_stat_progress_create_index WHERE datname = current_database()")
        await asyncio.wait_for(product.db.execute("DELETE FROM vectors"), 10)
        building.cancel()
        await asyncio.wait([building])
    await spaces.build_graphs(product.db)
    assert await product.db.value("SELECT indisvalid FROM pg_index WHERE indexrelid = 'vectors_space_1'::regclass")


async def test_b12_a_base_keeps_its_local_model_and_one_that_loses_its_server_says_so(new_product, new_vector_server):
    product = await new_product()
    await product.add("local", {"a.md": FILES["a.md"]})
    server = await (await new_vector_server()).add_to(product.services.models, "main")
    await product.add("remote", {"b.md": FILES["b.md"]})
    found, _ = await found_for(product, "holiday")
    assert (names(found), found.notices, found.embedder.dimensions) == (["a.md", "b.md"], [], 384)

    await product.services.models.store.delete("main")
    server.requests.clear()
    elsewhere = await new_product(worker=False, embedder=str(product.folder / "no-such-model"))
    found, _ = await found_for(elsewhere, "年假 laptop")
    assert sorted(names(found)) == ["a.md", "b.md"]
    assert "some knowledge bases" in found.notices[0].text.en
    assert server.requests == []


async def test_the_top_ten_are_reranked_and_a_slow_reranker_leaves_the_order(new_product, new_vector_server):
    product = await new_product(embedder="none")
    await product.add("kb", RULES)
    plain, spans = await found_for(product, "holiday", 14)
    assert "rerank" not in spans

    server = await new_vector_server()
    await server.add_to(product.services.models, "ranker", kind="rerank", first_token_seconds=1)
    server.logit = lambda _, text: 8 if "r3." in text else -5
    found, spans = await found_for(product, "holiday", 14)
    scores = [hit.score for hit in found.hits]
    assert (names(plain)[0], names(found)[0], names(found)[10:]) == ("00.md", "03.md", names(plain)[10:])
    assert [1, *scores, 0] == sorted([1, *scores, 0], reverse=True)
    assert "rerank" in spans
    assert names((await found_for(product, "holiday", 1))[0]) == ["03.md"]
    assert [len(request["documents"]) for request in server.requests] == [10, 10]

    server.fault = "hang"
    found, _ = await found_for(product, "holiday", 14)
    assert found.hits == plain.hits
    assert [notice.code for notice in found.notices] == ["not_reranked"]


async def test_auto_skips_a_clear_lead_and_always_does_not(new_product, new_vector_server):
    product = await new_product(embedder="none")
    await product.add("kb", RULES)
    server = await new_vector_server()
    await server.add_to(product.services.models, "ranker", kind="rerank")
    server.logit = lambda _, text: 8 if "r3." in text else -5
    await found_for(product, "holiday r7")
    await found_for(product, "holiday", rerank="off")
    assert server.requests == []
    await found_for(product, "holiday r7", rerank="always")
    assert len(server.requests) == 1
    assert names((await found_for(product, "holiday", rerank_threshold=0.5))[0]) == ["03.md"]


@pytest.mark.slow
async def test_auto_spares_a_busy_machine_its_local_reranker(new_product, monkeypatch):
    product = await new_product(embedder="none")
    await product.add("kb", RULES)
    await product.run(local_preset("rerank"))
    for load, setting, is_reranked in [(0, "auto", True), (1000, "auto", False), (1000, "always", True)]:
        monkeypatch.setattr("os.getloadavg", lambda load=load: (load, 0, 0))
        found, _ = await found_for(product, "holiday", rerank=setting, rerank_depth=2)
        assert (found.hits[0].relevance is not None) == is_reranked


def test_fused_rerank_scores_stay_in_range_and_agree_where_both_rankings_do():
    rng = random.Random(4)
    for _ in range(500):
        count = rng.randint(2, 10)
        retrieved, reranked = ([rng.choice([0.0, 1.0, rng.random()]) for _ in range(count)] for _ in range(2))
        fused = with_rerank(retrieved, reranked)
        assert all(min(retrieved) <= score <= max(retrieved) for score in fused)
        for a, b in ((a, b) for a in range(count) for b in range(count)):
            if retrieved[a] >= retrieved[b] and reranked[a] >= reranked[b]:
                assert fused[a] >= fused[b]


async def test_embedding_a_question_counts_for_its_turn_and_indexing_for_nobody(new_product, new_vector_server):
    product = await new_product(embedder="none")
    await (await new_vector_server()).add_to(product.services.models, "remote")
    await product.add("kb", FILES)
    assert await product.db.column("SELECT DISTINCT user_id FROM model_calls") == [None]
    reply = await product.ask("holiday")
    charged = await product.db.rows("SELECT model, agent FROM model_calls WHERE trace_id = %s", [reply.trace_id])
    assert charged[0] == {"model": "remote", "agent": "default"}

"""What the graph adds to a search, with the real embedder and on both stores. `-s` prints the figures."""

from sparkx.access.scope import load_scope
from sparkx.core.tracing import Trace
from sparkx.retrieval.graph_leads import with_needed
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings
from tests.graph import company
from tests.support.neo4j import caught_up, forbid_fallback


async def test_the_graph_answers_lists_and_relations_that_hybrid_search_misses(
    new_product, graph_settings, monkeypatch
):
    product = await new_product(**graph_settings)
    await company.load(product)
    await caught_up(product)
    forbid_fallback(monkeypatch)
    scope = await load_scope(product.db, await product.principal())

    async def found(question, **settings):
        chosen = RetrievalSettings(**settings)
        result = await search(product.db, product.services.models, scope, question["ask"], chosen, Trace())
        assert not result.notices
        assert len(result.hits) <= chosen.top_k
        return with_needed(result).hits

    missed, read = {}, {}
    for kind, questions in company.QUESTIONS.items():
        for question in questions:
            whole = await found(question)
            ways = {
                "alone": await found(question, graph="off", link_hops=0),
                "links": await found(question, graph="off"),
                "links, as many passages": await found(question, graph="off", top_k=len(whole)),
                "graph": whole,
            }
            read.setdefault(kind, []).append(len(whole))
            for way, hits in ways.items():
                # An ordinary question has one right passage, which must come first.
                is_answered = company.is_answered(question, hits[:1] if kind == "ordinary" else hits)
                missed.setdefault((kind, way), []).extend([question["ask"]] * (not is_answered))
    for (kind, way), asked in missed.items():
        print(f"{kind}, {way}: {len(read[kind]) - len(asked)} of {len(read[kind])}", *asked)
    print("passages:", read)

    for kind in ("list", "relation"):
        assert missed[kind, "graph"] == []
        assert len(missed[kind, "alone"]) >= 4
        assert missed[kind, "links, as many passages"]
    assert set(missed["ordinary", "graph"]) <= set(missed["ordinary", "links"])

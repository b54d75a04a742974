import json
import math
from pathlib import Path

import pytest

from sparkx.core.errors import ModelFailure, Unavailable
from sparkx.core.settings import DEFAULT_EMBEDDER
from sparkx.models.endpoint import Endpoint
from sparkx.models.remote.rerank_api import DIALECTS
from sparkx.models.store import ModelRecord
from tests.support.vector_server import RERANK_PATHS

REFERENCE = json.loads((Path(__file__).parent / "local" / "encoder-reference.json").read_bytes())
QUERY, PASSAGES = "red green blue", ["red", "grey", "red green blue", "red green"]
SCORES = [1 / (1 + math.exp(-logit)) for logit in (-2, -6, 6, 2)]


@pytest.fixture
def models(open_models):
    return open_models(embedder="none")


@pytest.mark.parametrize("dialect", DIALECTS)
async def test_each_dialect_is_learnt_and_scores_by_index_from_0_to_1(models, new_vector_server, dialect):
    assert await models.rerankers.get() is None
    server = await new_vector_server(dialect=dialect)
    unknown = server.record(models, "main", "rerank", dialect=None)
    assert await models.rerankers.check(models.store.endpoint(unknown)) == {"dialect": dialect}
    await server.add_to(models, "main", kind="rerank")
    assert await (await models.rerankers.get()).score(QUERY, PASSAGES) == pytest.approx(SCORES)


async def test_the_whole_address_of_the_call_may_be_given(models, new_vector_server):
    server = await new_vector_server(dialect="dashscope")
    server.base_url = server.base_url.removesuffix("/v1") + RERANK_PATHS["dashscope"]
    record = server.record(models, "main", "rerank", dialect=None)
    assert await models.rerankers.check(models.store.endpoint(record)) == {"dialect": "dashscope"}


async def test_an_unknown_dialect_is_named_before_any_call(models, new_vector_server):
    server = await new_vector_server(dialect="cohear")
    with pytest.raises(ModelFailure, match="Choose one of: cohere"):
        await models.rerankers.check(models.store.endpoint(server.record(models, "main", "rerank")))
    assert server.requests == []


@pytest.mark.parametrize(
    "fault", ["hang", (500, {}), (400, {}), (200, b"{"), (200, {"results": [{"index": 0, "relevance_score": 1}]})]
)
async def test_a_failure_goes_to_the_next_by_priority(models, new_vector_server, fault):
    await (await new_vector_server("second", dialect="tei")).add_to(models, "backup", kind="rerank", priority=2)
    first = await (await new_vector_server()).add_to(models, "main", kind="rerank", first_token_seconds=0.5)
    first.fault = fault
    assert await (await models.rerankers.get()).score(QUERY, PASSAGES) == pytest.approx(SCORES)
    assert len(first.requests) == 1


@pytest.mark.slow
async def test_the_local_reranker_matches_the_logits_of_transformers(models):
    name = REFERENCE["reranker"]
    await models.rerankers.check(Endpoint("main", "local", name))
    await models.store.add(ModelRecord("main", "rerank", "local", name, 1, options={"first_token_seconds": 60}))
    reranker = await models.rerankers.get()
    for case in REFERENCE["scores"]:
        (score,) = await reranker.score(case["query"], [case["passage"]])
        assert math.log(score / (1 - score)) == pytest.approx(case["logit"], abs=0.5)
    assert len(await reranker.score("年假 " * 3000, ["", "a\x00\ud800", "leave " * 3000])) == 3


async def test_an_embedder_is_refused_as_a_reranker(models, embedder):
    with pytest.raises(Unavailable, match="is not a rerank model"):
        await models.rerankers.check(Endpoint("main", "local", DEFAULT_EMBEDDER))

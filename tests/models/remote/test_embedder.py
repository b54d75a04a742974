import asyncio

import numpy as np
import pytest

from sparkx.core.errors import InvalidInput, ModelFailure
from tests.support.vector_server import KEY

TEXTS = [f"text number {number}" for number in range(25)]


@pytest.fixture
def models(open_models):
    return open_models(embedder="none")


@pytest.fixture
async def server(new_vector_server, models):
    return await (await new_vector_server()).add_to(models, "main", input_price=2.0, first_token_seconds=1)


def expected(server, texts):
    vectors = np.array([server.vector(text) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


async def test_texts_go_in_tens_and_come_back_in_order_at_length_one_and_are_metered(models, server):
    vectors = await (await models.embedders.default()).embed_passages(TEXTS)
    assert vectors == pytest.approx(expected(server, TEXTS), abs=1e-6)
    assert [len(request["input"]) for request in server.requests] == [10, 10, 5]
    used = await models.store._db.row("SELECT count(*), sum(input_tokens) AS tokens, sum(cost) FROM model_calls")
    assert list(map(float, used.values())) == pytest.approx([3, 75, 150e-6])


async def test_odd_texts_get_vectors(models, server):
    embedder = await models.embedders.default()
    vectors = await embedder.embed_queries(["", " \n", "a\x00b\ud800", "😀" * 5000])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (await embedder.embed_queries([])).shape == (0, server.dimensions)


async def test_b14_a_refused_batch_shrinks_and_the_size_is_remembered(models, server):
    server.most_texts = 3
    embedder = await models.embedders.default()
    assert await embedder.embed_passages(TEXTS) == pytest.approx(expected(server, TEXTS), abs=1e-6)
    server.requests.clear()
    await embedder.embed_passages(TEXTS)
    assert max(len(request["input"]) for request in server.requests) == 3
    assert (await models.health.reports())["main"].last_error is None


@pytest.mark.parametrize("status", [400, 413, 500])
async def test_b14_an_input_over_the_servers_limit_is_split_and_none_of_it_is_lost(models, server, status):
    server.most_characters, server.too_long_status = 200, status
    texts = ["short", " ".join(f"w{number}" for number in range(150)), "brief"]
    embedder = await models.embedders.default()
    vectors = await embedder.embed_passages(texts)
    assert (vectors * expected(server, texts)).sum(axis=1).min() > 0.98
    assert " ".join(server.embedded).split() == " ".join(texts).split()
    await embedder.embed_passages(TEXTS[:10])
    assert len(server.requests[-1]["input"]) == 10


async def test_b14_a_known_limit_is_kept_without_asking(models, new_vector_server):
    server = await (await new_vector_server()).add_to(models, "main", max_input_tokens=50)
    embedder = await models.embedders.default()
    await embedder.embed_queries(["年假有十天。" * 40])
    assert max(map(embedder.count_tokens, server.embedded)) <= embedder.max_tokens == 50
    assert "".join(server.embedded) == "年假有十天。" * 40


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("stopped", "cannot be reached"),
        ("hang", "in time"),
        ((401, {}), "API key"),
        ((400, {"code": "Arrearage"}), "no credit"),
        ((429, {}), "too many"),
        ((307, {}), "not found"),
        ((500, {"error": f"bad {KEY}"}), r"HTTP 500.*bad \*\*\*"),
        ((200, b"<html>"), "cannot be read"),
        ((200, {"error": "overloaded"}), "cannot be read"),
        ((200, {"data": []}), "cannot be read"),
        ((200, {"data": [{"index": 0, "embedding": [0] * 256}]}), "cannot be read"),
        ((200, {"data": [{"index": 0, "embedding": [None] * 256}]}), "cannot be read"),
        ((200, {"data": [{"index": 0, "embedding": [1, 2]}]}), "2 dimensions, not 256"),
    ],
)
async def test_a_failure_goes_to_another_server_of_the_model_and_is_named(
    models, server, new_vector_server, fault, cause
):
    backup = await (await new_vector_server()).add_to(models, "backup", priority=2)
    server.fault = fault
    if fault == "stopped":
        server.stop()
    embedder = await models.embedders.default()
    assert await embedder.embed_queries(["hello"]) == pytest.approx(expected(backup, ["hello"]), abs=1e-6)
    assert len(server.requests) <= 1
    backup.stop()
    with pytest.raises(ModelFailure, match=f"The model main .*{cause}"):
        await embedder.embed_queries(["hello"])


async def test_b12_a_failure_never_goes_to_another_model_or_size(models, server, new_vector_server):
    other = await (await new_vector_server("other")).add_to(models, "other", priority=2)
    smaller = await (await new_vector_server(dimensions=64)).add_to(models, "smaller", priority=3)
    server.fault = (500, {})
    for _ in range(4):
        with pytest.raises(ModelFailure):
            await (await models.embedders.default()).embed_queries(["hello"])
    assert (len(server.requests), other.requests, smaller.requests) == (2, [], [])
    assert (await models.health.reports())["main"].state == "open"


async def test_a_refused_text_is_not_held_against_the_model(models, server):
    server.fault = (400, {"code": "DataInspectionFailed"})
    for _ in range(3):
        with pytest.raises(ModelFailure, match="DataInspectionFailed"):
            await (await models.embedders.default()).embed_passages(["word " * 100] * 10)
    assert (await models.health.reports())["main"].state == "closed"
    assert len(server.requests) < 30


@pytest.mark.parametrize("status", [429, 503])
async def test_indexing_outlasts_a_stumble(models, server, status):
    server.fault, server.faults_left = (status, {}), 1
    assert len(await (await models.embedders.default()).embed_passages(TEXTS)) == len(TEXTS)


async def test_the_test_call_learns_the_dimensions_and_whether_fewer_can_be_had(models, new_vector_server):
    server = await new_vector_server()

    def check(dimensions):
        return models.embedders.check(models.store.endpoint(server.record(models, "new", dimensions=dimensions)))

    assert await check(None) == await check(256) == {"dimensions": 256}
    with pytest.raises(InvalidInput, match="256 dimensions, not 64"):
        await check(64)
    server.shortens = True
    await server.add_to(models, "new", **await check(64))
    assert (await (await models.embedders.default()).embed_queries(["hello"])).shape == (1, 64)


async def test_a_model_added_without_a_test_call_is_measured_when_first_used(models, new_vector_server):
    server = await (await new_vector_server()).add_to(models, "main", dimensions=None)
    server.fault, server.faults_left = (500, {}), 1
    assert await models.embedders.default() is None
    assert "main" in models.embedders.problem.en
    assert (await models.embedders.default()).dimensions == 256
    assert models.embedders.problem is None


async def test_a_server_on_this_machine_is_reached_without_the_proxy(models, server, new_vector_server, monkeypatch):
    proxy = await new_vector_server()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.base_url.removesuffix("/v1"))
    await (await models.embedders.default()).embed_queries(["hello"])
    assert (len(server.requests), proxy.requests) == (1, [])


@pytest.mark.parametrize("queue", [0, 5])
async def test_a_call_that_gets_no_slot_is_not_blamed_on_the_model(models, new_vector_server, queue):
    server = await new_vector_server()
    await server.add_to(models, "main", concurrency=1, queue=queue, first_token_seconds=0.2 if queue else 60)
    embedder = await models.embedders.default()
    server.requests.clear()
    server.fault = "hang"
    slow = asyncio.create_task(embedder.embed_passages(["slow"]))
    while not server.requests:
        await asyncio.sleep(0.01)
    for _ in range(3):
        with pytest.raises(ModelFailure, match="too many calls waiting"):
            await embedder.embed_queries(["quick"])
    report = (await models.health.reports())["main"]
    assert (report.state, report.last_error, len(server.requests)) == ("closed", None, 1)
    slow.cancel()
    await asyncio.wait([slow])

import asyncio
import json
from pathlib import Path

import numpy as np
import pytest

REFERENCE = json.loads(Path(__file__).with_name("encoder-reference.json").read_bytes())["embeddings"]
PASSAGE = "Expense claims need a receipt and a manager's approval. 报销需要发票和主管审批。" * 8


async def test_vectors_match_those_of_transformers(embedder):
    vectors = await embedder.embed_passages([case["text"] for case in REFERENCE])
    expected = np.array([case["vector"] for case in REFERENCE])
    assert vectors.shape == expected.shape == (len(REFERENCE), embedder.dimensions)
    assert vectors.dtype == np.float32
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert (vectors * expected).sum(axis=1).min() >= 0.985


async def test_a_vector_does_not_depend_on_its_batch(embedder):
    alone = await embedder.embed_queries(["年假有几天？"])
    together = await embedder.embed_passages([PASSAGE, "年假有几天？", "x"])
    assert np.array_equal(alone[0], together[1])


async def test_odd_texts_get_vectors(embedder):
    vectors = await embedder.embed_passages(["", " \n", "a\x00b\ud800", "😀" * 50, "<s></s><pad>"])
    assert np.isfinite(vectors).all()
    assert (await embedder.embed_queries([])).shape == (0, embedder.dimensions)


async def test_exactly_max_tokens_are_read(embedder):
    almost = "the " * (embedder.max_tokens - 1)
    assert embedder.count_tokens(almost + "cat") == embedder.max_tokens
    assert embedder.count_tokens(almost * 3) > embedder.max_tokens
    cat, dog, longer = await embedder.embed_passages([almost + "cat", almost + "dog", almost + "cat and more"])
    assert not np.array_equal(cat, dog)
    assert np.array_equal(cat, longer)


async def test_a_query_goes_ahead_of_passages_and_cancelling_drops_them(embedder, monkeypatch):
    started, embed = [], embedder._embed
    monkeypatch.setattr(embedder, "_embed", lambda text: started.append(text) or embed(text))
    indexing = asyncio.create_task(embedder.embed_passages([PASSAGE] * 1000))
    await asyncio.sleep(0)
    await embedder.embed_queries(["how many days of leave?"])
    indexing.cancel()
    with pytest.raises(asyncio.CancelledError):
        await indexing
    await embedder.embed_passages(["queued after the thousand"])
    assert len(started) < 200


def test_it_serves_one_event_loop_after_another(embedder):
    first, second = (asyncio.run(embedder.embed_queries(["hello"])) for _ in range(2))
    assert np.array_equal(first, second)

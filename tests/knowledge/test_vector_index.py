from types import SimpleNamespace

import numpy as np
import pytest

from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.knowledge import bases, spaces, vector_index
from tests.knowledge.test_keyword_index import bare_chunks, index_terms


@pytest.mark.parametrize("hide_most", [False, True])
async def test_the_hnsw_graph_finds_the_nearest_chunks_in_scope(new_product, hide_most):
    product, rng = await new_product(worker=False), np.random.default_rng(1)
    db, admin = product.db, await product.principal()
    base = await bases.create(db, admin, "kb")
    space = await spaces.ensure(db, SimpleNamespace(model="random", identity="random", dimensions=8))
    stored, documents = {}, []
    for name, count in (("large", vector_index.EXACT_SCAN_LIMIT), ("small", 30)):
        document, ids = await bare_chunks(db, base, name, count)
        vectors = rng.normal(size=(count, 8)).astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        await index_terms(db, base.id, document, {chunk: ["word"] for chunk in ids})
        await vector_index.stage(db, space, dict.fromkeys(ids, ""), vectors)
        await vector_index.publish(db, ids)
        stored = ({} if hide_most else stored) | dict(zip(ids, vectors, strict=True))
        documents.append(document)
    scope = Scope(admin, {base.id: Level.READER}, frozenset(documents[:hide_most]))

    query = next(iter(stored.values()))
    async with db.transaction() as tx:
        rows = await vector_index.nearest(tx, scope, space, query, 10, vector_index.EXACT_SCAN_LIMIT + 30)
        found = {chunk_id: cosine for chunk_id, _, _, cosine in rows}
        walks = await tx.value("SELECT pg_stat_get_xact_numscans(%s::regclass)", [f"vectors_space_{space.id}"])

    expected = sorted((float(vector @ query) for vector in stored.values()), reverse=True)[:10]
    assert found.keys() <= stored.keys()
    assert list(found.values()) == pytest.approx(expected, abs=0.002)
    assert walks == 1 or hide_most

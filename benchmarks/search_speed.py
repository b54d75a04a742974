"""python -m benchmarks.search_speed [HOME]: hybrid search against the usual pgvector recipes, on one Postgres.

Chunks and vectors are synthetic, and have no names for links to follow.
A HOME that is named keeps them, so a second run only measures.
"""

import asyncio
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import mean, median, quantiles
from uuid import UUID

import numpy as np
import psycopg
from langchain_core.embeddings import FakeEmbeddings
from langchain_postgres import PGEngine, PGVectorStore
from psycopg.conninfo import make_conninfo
from sqlalchemy.ext.asyncio import create_async_engine

from benchmarks.synthetic import DIMENSIONS, GivenVectors, corpus
from sparkx.access import users
from sparkx.access.scope import load_scope
from sparkx.core.content import Chunk, Parent
from sparkx.core.settings import Settings
from sparkx.core.tracing import Trace
from sparkx.knowledge import bases, chunks, publishing, spaces, vector_index
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.services import open_services
from sparkx.storage.startup import ready_database

SIZES = (10_000, 100_000)
QUERIES, ROUNDS = 320, 10
CHUNKS_IN_A_DOCUMENT, CHUNKS_IN_A_PARENT = 500, 2

TS_RANK = """
    WITH near AS (
        SELECT langchain_id, row_number() OVER () AS rank
        FROM (SELECT langchain_id FROM baseline ORDER BY embedding <=> %(vector)b LIMIT 40) found
    ), worded AS (
        SELECT langchain_id, row_number() OVER () AS rank FROM (
            SELECT langchain_id FROM baseline_words, to_tsquery('simple', %(words)s) query
            WHERE words @@ query ORDER BY ts_rank_cd(words, query) DESC LIMIT 40
        ) found
    )
    SELECT content FROM baseline JOIN (
        SELECT langchain_id, sum(1.0 / (60 + rank)) AS score FROM (TABLE near UNION ALL TABLE worded) both_lists
        GROUP BY 1 ORDER BY 2 DESC LIMIT 5
    ) fused USING (langchain_id) ORDER BY score DESC
"""


async def load_ours(db, data, embedder):
    """Rows go in by the product's own indexing code. Only parsing and embedding are left out."""
    base = await bases.create(db, (await users.get(db, "admin")).principal, "synthetic")
    space = await spaces.ensure(db, embedder)
    await db.execute("UPDATE knowledge_bases SET space_id = %s", [space.id])
    await db.execute(f"DROP INDEX vectors_space_{space.id}")
    for start in range(0, len(data.texts), CHUNKS_IN_A_DOCUMENT):
        texts = data.texts[start : start + CHUNKS_IN_A_DOCUMENT]
        groups = [texts[at : at + CHUNKS_IN_A_PARENT] for at in range(0, len(texts), CHUNKS_IN_A_PARENT)]
        parents = [Parent("\n".join(group), (), tuple(Chunk(text, ()) for text in group)) for group in groups]
        async with db.transaction() as tx:
            document = await tx.value(
                "INSERT INTO documents (kb_id, name) VALUES (%s, %s) RETURNING id", [base.id, f"from-{start}"]
            )
            version = await tx.value(
                "INSERT INTO versions (document_id, number, blob, size, format, status)"
                " VALUES (%s, 1, '', 0, 'text', 'ready') RETURNING id",
                [document],
            )
            await tx.execute(
                "UPDATE documents SET live_version_id = %(v)s, latest_version_id = %(v)s WHERE id = %(d)s",
                {"v": version, "d": document},
            )
            await chunks.store(tx, version, "", parents)
            ids = await tx.column("SELECT id FROM chunks WHERE version_id = %s ORDER BY position", [version])
            vectors = data.vectors[start : start + len(texts)]
            await vector_index.stage(tx, space, dict(zip(ids, texts, strict=True)), vectors)
            await publishing.reconcile(tx, base.id, document)
    await spaces.build_graphs(db)


async def load_baselines(db, engine, data):
    """The store's own table, with the HNSW index that its documentation advises."""
    await engine.ainit_vectorstore_table("baseline", DIMENSIONS)
    statement = "COPY baseline (langchain_id, content, embedding) FROM STDIN (FORMAT binary)"
    async with db.connection() as connection, connection.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(["uuid", "text", "vector"])
        for number, row in enumerate(zip(data.texts, data.vectors, strict=True)):
            await copy.write_row((UUID(int=number), *row))
    await db.execute("CREATE INDEX ON baseline USING hnsw (embedding vector_cosine_ops)")
    await db.execute(
        "CREATE TABLE baseline_words AS SELECT langchain_id, to_tsvector('simple', content) AS words FROM baseline"
    )
    await db.execute("CREATE INDEX ON baseline_words USING gin (words)")
    await db.execute("VACUUM ANALYZE")


async def contenders(stack, server, home, size):
    """Each size has a database of its own on the one server. Returns the searches by name, and the recall check."""
    with psycopg.connect(server, autocommit=True) as connection:
        if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [f"size_{size}"]).rowcount:
            connection.execute(f"CREATE DATABASE size_{size}")
    settings = Settings(home=home, database_url=make_conninfo(server, dbname=f"size_{size}"))
    conninfo, data = stack.enter_context(ready_database(settings)), corpus(size, QUERIES)
    embedder = GivenVectors(data.queries)
    services = await stack.enter_async_context(open_services(settings, conninfo, embedder))
    db = services.db
    pool = create_async_engine("postgresql+psycopg://", async_creator=lambda: psycopg.AsyncConnection.connect(conninfo))
    stack.push_async_callback(pool.dispose)
    engine = PGEngine.from_engine(pool)
    if not await db.value("SELECT to_regclass('baseline')"):
        await load_ours(db, data, embedder)
        await load_baselines(db, engine, data)
    store = await PGVectorStore.create(engine, FakeEmbeddings(size=DIMENSIONS), "baseline")
    scope, defaults = await load_scope(db, (await users.get(db, "admin")).principal), RetrievalSettings()

    async def ours(settings, text, _):
        found = await search(db, services.models, scope, text, settings, Trace())
        assert not found.notices
        assert found.hits[0].cosine is not None
        return found.hits

    async def recall(vector):
        space = await spaces.of_base(db, next(iter(scope.levels)))
        walked = await vector_index.nearest(db, scope, space, vector, defaults.depth, size)
        exact = np.argsort(-data.vectors @ vector)[:10] + 1
        return len({row[0] for row in walked[:10]} & set(exact.tolist())) / 10

    searches = {
        "SparkX hybrid": partial(ours, defaults),
        "SparkX, links off": partial(ours, RetrievalSettings(link_hops=0)),
        "PGVectorStore": lambda _, vector: store.asimilarity_search_by_vector(vector.tolist(), k=40),
        "ts_rank_cd hybrid": lambda text, vector: db.rows(TS_RANK, {"vector": vector, "words": text.replace(" ", "|")}),
    }
    return searches, list(data.queries.items()), recall


async def timed(searcher, queries):
    times = []
    for text, vector in queries:
        began = time.perf_counter()
        assert len(await searcher(text, vector)) >= 5
        times.append(1000 * (time.perf_counter() - began))
    return times


async def main(home):
    async with AsyncExitStack() as stack:
        server = stack.enter_context(ready_database(Settings(home=home)))
        sides = {size: await contenders(stack, server, home, size) for size in SIZES}
        times = {}
        # Postgres has just started, so every side first gets an untimed pass that reads its pages into memory.
        for searches, queries, _ in sides.values():
            for searcher in searches.values():
                await timed(searcher, queries)
        # In turns, so that a change in the machine's speed falls on all sides alike.
        for turn in range(ROUNDS):
            for size, (searches, queries, _) in sides.items():
                for name, searcher in searches.items():
                    times.setdefault((size, name), []).extend(await timed(searcher, queries[turn::ROUNDS]))
        for (size, name), each in times.items():
            ratio = median(each) / median(times[size, "SparkX hybrid"])
            print(
                f"{size:>7,} {name:18} p50 {median(each):7.2f} ms  p95 {quantiles(each, n=20)[-1]:7.2f}  {ratio:5.2f}x"
            )
        small, large = (median(times[size, "SparkX hybrid"]) for size in SIZES)
        print(f"Ten times the chunks take {large / small:.2f} times as long")
        for size, (_, queries, recall) in sides.items():
            print(f"{size:>7,} HNSW recall@10 {mean([await recall(vector) for _, vector in queries]):.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).absolute()))

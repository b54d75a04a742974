import asyncio
import math
import random
from contextlib import suppress

import pytest

from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.knowledge import bases, keyword_index

WORDS = [f"w{number}" for number in range(40)]


async def index_terms(db, base_id, document_id, terms_by_chunk):
    entries = [keyword_index.Entry(chunk_id, document_id, held) for chunk_id, held in terms_by_chunk.items()]
    await keyword_index.add_entries(db, base_id, entries)


def exact_bm25(chunks, query):
    average = sum(map(len, chunks.values())) / len(chunks)
    scores = {}
    for term in set(query):
        holding = {chunk: terms for chunk, terms in chunks.items() if term in terms}
        weight = math.log(1 + (len(chunks) - len(holding) + 0.5) / (len(holding) + 0.5))
        for chunk, terms in holding.items():
            count = terms.count(term)
            gain = weight * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * len(terms) / average))
            scores[chunk] = scores.get(chunk, 0) + gain
    return scores


async def bare_chunks(db, base, name, count):
    """A document's id and the ids of its chunks, which are in no index."""
    document = await db.value("INSERT INTO documents (kb_id, name) VALUES (%s, %s) RETURNING id", [base.id, name])
    return document, await db.column(
        """
        WITH v AS (INSERT INTO versions (document_id, number, blob, size, format)
                   VALUES (%s, 1, '', 0, '') RETURNING id),
        p AS (INSERT INTO parents (version_id, position, headings, text) SELECT id, 0, '{}', '' FROM v RETURNING *)
        INSERT INTO chunks (version_id, parent_id, position, text, places, digest)
        SELECT version_id, id, n, '', '[]', '' FROM p, generate_series(1, %s) n RETURNING id
        """,
        [document, count],
    )


@pytest.mark.parametrize("seed", range(3))
async def test_scores_equal_exact_bm25_through_adds_merges_deletes_and_filters(new_product, seed):
    product, rng = await new_product(worker=False), random.Random(seed)
    db, admin = product.db, await product.principal()
    both = [await bases.create(db, admin, name) for name in "ab"]
    documents = {}
    for step in range(90):
        if documents and rng.random() < 0.25:
            document = rng.choice(list(documents))
            await keyword_index.remove_document(db, documents.pop(document)[0].id, document)
        else:
            base = rng.choice(both)
            document, ids = await bare_chunks(db, base, str(step), rng.randint(1, 6))
            chunks = random_chunks(rng, ids)
            await index_terms(db, base.id, document, chunks)
            documents[document] = base, chunks

        chosen = rng.sample(both, rng.randint(1, 2))
        hidden = frozenset(document for document in documents if rng.random() < 0.3)
        query = rng.sample([*WORDS, "absent"], 4)
        found = await keyword_index.search(db, Scope(admin, {b.id: Level.READER for b in chosen}, hidden), query)

        live = {c: terms for base, chunks in documents.values() if base in chosen for c, terms in chunks.items()}
        unseen = {chunk for document in hidden for chunk in documents[document][1]}
        expected = {c: s for c, s in exact_bm25(live, query).items() if c not in unseen} if live else {}
        assert found.best(10_000) == pytest.approx(expected)
        assert list(found.best(10).values()) == pytest.approx(sorted(expected.values(), reverse=True)[:10])
    assert await db.value("SELECT count(*) FROM keyword_segments") < len(documents)


def assert_top_ten(found, documents, query, shown):
    live = {chunk: terms for chunks in documents.values() for chunk, terms in chunks.items()}
    seen = {chunk for document in shown & documents.keys() for chunk in documents[document]}
    expected = {c: score for c, score in exact_bm25(live, query).items() if c in seen} if live else {}
    best = found.best(10)
    assert list(best.values()) == pytest.approx(sorted(expected.values(), reverse=True)[:10])
    assert best == pytest.approx({chunk: expected[chunk] for chunk in best})
    total = sum(found.weights.values())
    shares = {chunk: sum(found.weights[term] for term in query if term in live[chunk]) / total for chunk in best}
    assert found.coverage_of(list(best)) == pytest.approx(shares)


def random_chunks(rng, ids):
    return {chunk: rng.choices(WORDS, range(40, 0, -1), k=rng.randint(1, 30)) for chunk in ids}


@pytest.mark.parametrize("seed", range(2))
async def test_every_search_during_concurrent_writes_and_merges_is_exact_for_some_moment(new_product, seed):
    product = await new_product(worker=False)
    db, admin = product.db, await product.principal()
    base = await bases.create(db, admin, "kb")
    # Each state is noted under the lock, just before its commit. So the last one noted may not be visible yet.
    states, searches = [{}], []

    async def write(rng):
        for step in range(20):
            document, ids = await bare_chunks(db, base, f"{rng.random()} {step}", rng.randint(1, 6))
            async with db.transaction() as tx:
                await bases.lock(tx, base.id)
                state = states[-1] | {document: random_chunks(rng, ids)}
                await index_terms(tx, base.id, document, state[document])
                if rng.random() < 0.3:
                    gone = rng.choice(list(state))
                    await keyword_index.remove_document(tx, base.id, gone)
                    del state[gone]
                states.append(state)

    async def read(rng):
        while not writing.done():
            hidden, only = (frozenset(rng.sample(range(1, 81), count)) for count in (20, 50))
            scope, shown = Scope(admin, {base.id: Level.READER}, hidden), set(range(1, 81)) - hidden
            if rng.random() < 0.5:
                scope, shown = scope.within(only), shown & only
            query, first = rng.sample(WORDS, 4), max(len(states) - 2, 0)
            found = await keyword_index.find(db, scope, " ".join(query))
            searches.append((found, query, shown, states[first:]))

    writing = asyncio.gather(*(write(random.Random(f"{seed} {writer}")) for writer in range(4)))
    await asyncio.gather(writing, read(random.Random(seed)), read(random.Random(-1 - seed)))

    assert sum(len(found.best(10)) == 10 for found, *_ in searches) > 20
    assert await db.value("SELECT count(*) FROM keyword_segments") < len(states[-1]) / 2
    for found, query, shown, moments in searches[:: len(searches) // 200 + 1]:
        for moment in moments[:-1]:
            with suppress(AssertionError):
                assert_top_ten(found, moment, query, shown)
                break
        else:
            assert_top_ten(found, moments[-1], query, shown)


async def test_someone_who_may_see_one_percent_gets_a_full_and_right_top_ten(new_product):
    product, rng = await new_product(worker=False), random.Random(0)
    db, admin = product.db, await product.principal()
    base, documents = await bases.create(db, admin, "kb"), {}
    for count in (1000, 30, 1970):
        document, ids = await bare_chunks(db, base, str(count), count)
        documents[document] = random_chunks(rng, ids)
        await index_terms(db, base.id, document, documents[document])
    shown = {document for document, chunks in documents.items() if len(chunks) == 30}
    everything = Scope(admin, {base.id: Level.READER}, frozenset())
    for scope in (Scope(admin, everything.levels, frozenset(documents.keys() - shown)), everything.within(shown)):
        query = rng.sample(WORDS[:20], 4)
        found = await keyword_index.find(db, scope, " ".join(query))
        assert len(found.best(10)) == 10
        assert_top_ten(found, documents, query, shown)
    assert not (await keyword_index.find(db, everything.within([]), "w1")).best(10)


@pytest.mark.parametrize("largest_batch", [1, 50, 3000])
def test_segments_stay_few_and_postings_are_rewritten_few_times(largest_batch):
    rng, sizes, rewritten = random.Random(largest_batch), [], 0
    while sum(sizes) < 30_000:
        sizes.append(rng.randint(1, largest_batch))
        if count := keyword_index.newest_to_merge(sizes):
            sizes[-count:] = [sum(sizes[-count:])]
            rewritten += sizes[-1]
        assert len(sizes) <= 32
    assert rewritten <= 10 * sum(sizes)


async def test_b11_the_keyword_channel_alone_finds_words_inside_unspaced_text_and_whole_codes(new_product):
    product = await new_product(embedder="none")
    files = {
        "a.txt": "员工出差回来后提交报销申请单，由财务部审核。",
        "b.txt": "登录时出现ERR_1042请重置密码。",
        "c.txt": "错误ERR_2077表示打印机缺纸，1042号房间有备用纸。",
        "d.txt": "経費精算はシステムから申請してください。",
    }
    await product.add("kb", files)
    assert await product.search("怎么报销") == ["a.txt"]
    assert (await product.search("ERR_1042"))[0] == "b.txt"
    assert await product.search("システム") == ["d.txt"]

"""The keyword index: one row of packed postings for each base, segment and term.

Each batch of chunks is written as a new segment, and the newest segments are merged as they pile up, so a search reads
few rows and a posting is rewritten only a few times. A merged segment takes the number of its oldest batch. Removing a
chunk rewrites its rows, so there are no tombstones and the statistics are always exact.

Writers must hold `bases.lock`.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparkx.access.scope import Scope
from sparkx.knowledge import bm25, expansion, phrases
from sparkx.knowledge.folding import spelled
from sparkx.knowledge.terms import SEGMENTER, terms
from sparkx.storage.database import Database, id_array

MERGE_WIDTH = 8
# Bounds the pause for a merge, and the bytes that a delete rewrites.
LARGEST_SEGMENT = 40_000
_MOST_QUERY_TERMS = 128
_SEGMENT_OF_ENTRY = (
    "(SELECT max(segment) FROM keyword_segments s WHERE s.kb_id = e.kb_id AND segment <= e.batch) AS segment"
)
_MOST_QUERY_CHARACTERS = 4000

# One statement, so that lexicons, postings and statistics come from one snapshot even while segments are merged.
# Postings are told apart by base only when a lexicon has something to say about the question.
# Parameters are hidden in subqueries. Postgres then keeps one plan, where it would plan every search afresh.
_READ = """
    WITH segments AS MATERIALIZED (
        SELECT * FROM keyword_segments WHERE kb_id = ANY((SELECT %(scope_bases)s::int[])::int[])
    ), known AS MATERIALIZED (
        SELECT kb_id, term, parts, synonyms, scanned_to IS NULL AS is_indexed FROM lexicon_terms
        WHERE anchor = ANY((SELECT string_to_array(%(terms)s::text || %(spelled)s::text, '|'))::text[])
          AND (SELECT %(scope_bases)s::int[]) @> ARRAY[kb_id]
          AND CASE WHEN term LIKE '|%%' THEN strpos((SELECT %(spelled)s::text), term) > 0
              ELSE term = ANY((SELECT string_to_array(%(terms)s, '|'))::text[]) END
    )
    SELECT NULL::int AS base, NULL AS term, NULL::bytea AS records,
           sum(chunk_count)::bigint AS chunk_count, sum(total_length)::bigint AS total_length,
           (SELECT json_agg(json_build_array(kb_id, term, parts, synonyms, is_indexed)) FROM known) AS known,
           (SELECT string_agg(int4send(chunk_id), '') FROM keyword_entries
            WHERE document_id = ANY((SELECT %(listed)s::int[])::int[])) AS listed
    FROM segments
    UNION ALL
    SELECT CASE WHEN EXISTS (SELECT FROM known) THEN s.kb_id ELSE 0 END, p.term, string_agg(p.records, ''),
           NULL, NULL, NULL, NULL
    FROM segments s, LATERAL (
        SELECT term, records FROM postings
        WHERE kb_id = s.kb_id AND segment = s.segment AND term = ANY((
            SELECT string_to_array(%(terms)s, '|') || ARRAY(SELECT unnest(term || parts || synonyms) FROM known)
        )::text[]) OFFSET 0
    ) p
    GROUP BY 1, 2
"""


@dataclass(frozen=True, slots=True)
class Entry:
    """A chunk as it is indexed. Its lexicon's `words` add nothing to its length, so each can come and go alone."""

    chunk_id: int
    document_id: int
    terms: Sequence[str]
    words: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Unindexed:
    """The terms of chunks that are scored as if the index held them, among `chunk_count` of their kind."""

    terms: Mapping[int, Sequence[str]]
    chunk_count: int


async def find(db: Database, scope: Scope, query: str, unindexed: Unindexed | None = None) -> bm25.KeywordMatches:
    """BM25 for what the scope may see, with the bases' dictionaries and synonyms and the query's quoted phrases."""
    query = query[:_MOST_QUERY_CHARACTERS]
    matches = await search(db, scope, terms(query), spelled(query), unindexed)
    quoted = phrases.quoted(query)
    return await phrases.narrowed(db, matches, quoted) if quoted else matches


async def search(
    db: Database, scope: Scope, asked: Sequence[str], spelling: str = "", unindexed: Unindexed | None = None
) -> bm25.KeywordMatches:
    """Statistics are pooled over the scope's bases, so that scores from different bases compare."""
    wanted = list(dict.fromkeys(asked))[:_MOST_QUERY_TERMS]
    hidden, only = scope.hidden_documents, scope.only_documents
    params = {
        "scope_bases": id_array(scope.levels),
        "listed": id_array(hidden if only is None else only - hidden),
        "terms": "|".join(wanted),
        "spelled": spelling,
    }
    postings: dict[int, dict[str, bytes]] = defaultdict(dict)
    for row in await db.rows(_READ, params):
        if row["term"] is None:
            totals = row
        else:
            postings[row["base"]][row["term"]] = row["records"]
    if known := [bm25.Known(*each) for each in totals["known"] or ()]:
        records = expansion.records_by_term(wanted, known, postings)
    else:
        records = {term: postings[0].get(term, b"") for term in wanted}
    chunk_ids = np.frombuffer(totals["listed"] or b"", ">i4").astype(np.int64)
    chunk_count, total_length = totals["chunk_count"] or 0, totals["total_length"] or 0
    if unindexed:
        lengths = {chunk_id: len(held) for chunk_id, held in unindexed.terms.items()}
        postings_outside = bm25.pack(unindexed.terms, lengths)
        records = {term: packed + postings_outside.get(term, b"") for term, packed in records.items()}
        chunk_ids = chunk_ids if only is None else np.append(chunk_ids, list(lengths))
        chunk_count += unindexed.chunk_count
        total_length += unindexed.chunk_count * sum(lengths.values()) // len(lengths)
    return replace(bm25.score(records, chunk_count, total_length, chunk_ids, are_shown=only is not None), known=known)


async def add_entries(tx: Database, base_id: int, entries: Sequence[Entry]) -> None:
    if not entries:
        return
    held = {entry.chunk_id: [*entry.terms, *entry.words] for entry in entries}
    lengths = {entry.chunk_id: len(entry.terms) for entry in entries}
    postings = await asyncio.to_thread(bm25.pack, held, lengths)
    batch = await tx.value(
        "INSERT INTO keyword_segments VALUES (%s, nextval('keyword_batches'), %s, %s) RETURNING segment",
        [base_id, len(entries), sum(lengths.values())],
    )
    await _insert_postings(tx, base_id, batch, postings)
    await tx.execute(
        "INSERT INTO keyword_entries (chunk_id, kb_id, document_id, batch, segmenter, length, terms)"
        " SELECT chunk_id, %s, document_id, %s, %s, length, string_to_array(terms, ' ')"
        " FROM unnest(%b::int[], %b::int[], %b::int[], %b::text[]) AS entry (chunk_id, document_id, length, terms)",
        [
            base_id,
            batch,
            SEGMENTER,
            list(held),
            [entry.document_id for entry in entries],
            list(lengths.values()),
            [" ".join(dict.fromkeys(each)) for each in held.values()],
        ],
    )
    await _merge_newest(tx, base_id)


async def add_words(tx: Database, base_id: int, words_by_chunk: Mapping[int, Sequence[str]]) -> None:
    """Post words of the lexicon for chunks that are indexed already. Posting one again changes nothing."""
    by_segment: dict[int, dict[int, int]] = defaultdict(dict)
    for entry in await tx.rows(
        "UPDATE keyword_entries e SET terms = terms || ARRAY(SELECT unnest(string_to_array(words, ' '))"
        " EXCEPT SELECT unnest(terms)) FROM unnest(%b::int[], %b::text[]) AS found (id, words) WHERE chunk_id = id"
        f" RETURNING chunk_id, length, {_SEGMENT_OF_ENTRY}",
        [list(words_by_chunk), [" ".join(set(words)) for words in words_by_chunk.values()]],
    ):
        by_segment[entry["segment"]][entry["chunk_id"]] = entry["length"]
    for segment, lengths in by_segment.items():
        new = await asyncio.to_thread(bm25.pack, {chunk_id: words_by_chunk[chunk_id] for chunk_id in lengths}, lengths)
        old = await _take_postings(tx, base_id, segment, new)
        await _insert_postings(tx, base_id, segment, await asyncio.to_thread(_united, new, old))


async def remove_words(tx: Database, base_id: int, words: Collection[str]) -> None:
    await tx.execute(
        "DELETE FROM postings WHERE kb_id = %(base)s AND term = ANY(%(words)b::text[])"
        " AND segment IN (SELECT segment FROM keyword_segments WHERE kb_id = %(base)s)",
        {"base": base_id, "words": list(words)},
    )


async def remove_document(tx: Database, base_id: int, document_id: int) -> None:
    await remove(
        tx, base_id, await tx.column("SELECT chunk_id FROM keyword_entries WHERE document_id = %s", [document_id])
    )


async def remove(tx: Database, base_id: int, chunk_ids: Sequence[int]) -> None:
    if not chunk_ids:
        return
    by_segment = defaultdict(list)
    for entry in await tx.rows(
        "DELETE FROM keyword_entries e WHERE chunk_id = ANY(%b::int[]) RETURNING chunk_id, length, terms,"
        f" {_SEGMENT_OF_ENTRY}",
        [list(chunk_ids)],
    ):
        by_segment[entry["segment"]].append(entry)
    for segment, entries in by_segment.items():
        old = await _take_postings(tx, base_id, segment, {term for entry in entries for term in entry["terms"]})
        gone = np.array([entry["chunk_id"] for entry in entries], dtype=np.int64)
        kept = await asyncio.to_thread(_without, old, gone)
        await _insert_postings(tx, base_id, segment, kept)
        await tx.execute(
            "UPDATE keyword_segments SET chunk_count = chunk_count - %s, total_length = total_length - %s"
            " WHERE kb_id = %s AND segment = %s",
            [len(entries), sum(entry["length"] for entry in entries), base_id, segment],
        )
    await tx.execute("DELETE FROM keyword_segments WHERE kb_id = %s AND chunk_count = 0", [base_id])


def newest_to_merge(sizes: Sequence[int]) -> int:
    """How many of the newest segments to merge, given all their sizes from oldest to newest.

    The longest run wins in which no segment holds more than a third, so each merge at least triples the segment that a
    posting is in. A run that is very long is merged even so: it costs every search.
    """
    chosen, total, largest = 0, 0, 0
    for count, size in enumerate(reversed(sizes), start=1):
        total, largest = total + size, max(largest, size)
        if total > LARGEST_SEGMENT:
            break
        if count >= MERGE_WIDTH and (3 * largest <= total or count >= 4 * MERGE_WIDTH):
            chosen = count
    return chosen


def _without(postings: Mapping[str, bytes], gone: bm25.Ids) -> dict[str, bytes]:
    return {term: kept for term, records in postings.items() if (kept := bm25.without(records, gone))}


def _united(new: Mapping[str, bytes], old: Mapping[str, bytes]) -> dict[str, bytes]:
    return {term: bm25.any_of([records, old.get(term, b"")]) for term, records in new.items()}


async def _take_postings(tx: Database, base_id: int, segment: int, wanted: Collection[str]) -> dict[str, bytes]:
    rows = await tx.rows(
        "DELETE FROM postings WHERE kb_id = %s AND segment = %s AND term = ANY(%b::text[]) RETURNING term, records",
        [base_id, segment, list(wanted)],
    )
    return {row["term"]: row["records"] for row in rows}


async def _insert_postings(tx: Database, base_id: int, segment: int, postings: Mapping[str, bytes]) -> None:
    await tx.execute(
        "INSERT INTO postings SELECT %s, %s, * FROM unnest(%b::text[], %b::bytea[])",
        [base_id, segment, list(postings), list(postings.values())],
    )


async def _merge_newest(tx: Database, base_id: int) -> None:
    segments = await tx.rows("SELECT * FROM keyword_segments WHERE kb_id = %s ORDER BY segment", [base_id])
    count = newest_to_merge([segment["chunk_count"] for segment in segments])
    if not count:
        return
    await tx.execute(
        """
        WITH old_postings AS (DELETE FROM postings WHERE kb_id = %(base)s AND segment >= %(first)s RETURNING *),
        old_segments AS (DELETE FROM keyword_segments WHERE kb_id = %(base)s AND segment >= %(first)s RETURNING *),
        merged AS (
            INSERT INTO keyword_segments
            SELECT %(base)s, %(first)s, sum(chunk_count), sum(total_length) FROM old_segments
        )
        INSERT INTO postings
        SELECT %(base)s, %(first)s, term, string_agg(records, '' ORDER BY segment) FROM old_postings GROUP BY term
        """,
        {"base": base_id, "first": segments[-count]["segment"]},
    )

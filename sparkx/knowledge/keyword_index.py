"""The keyword index: one row of packed postings for each base, segment and term.

Each batch of chunks is written as a new segment, and the newest segments are merged as they pile up, so a search reads
few rows and a posting is rewritten only a few times. A merged segment takes the number of its oldest batch. Removing a
chunk rewrites its rows, so there are no tombstones and the statistics are always exact.

Writers must hold `bases.lock`.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from sparkx.access.scope import Scope
from sparkx.knowledge import bm25
from sparkx.storage.database import Database

MERGE_WIDTH = 8
# Bounds the pause for a merge, and the bytes that a delete rewrites.
LARGEST_SEGMENT = 40_000
_MOST_QUERY_TERMS = 128

# One statement, so that postings and statistics come from one snapshot even while segments are merged.
_READ = """
    WITH segments AS MATERIALIZED (SELECT * FROM keyword_segments WHERE kb_id = ANY(%(scope_bases)b::int[]))
    SELECT NULL AS term, (SELECT string_agg(int4send(chunk_id), '') FROM keyword_entries
                          WHERE document_id = ANY(%(scope_hidden)b::int[])) AS records,
           sum(chunk_count)::bigint AS chunk_count, sum(total_length)::bigint AS total_length
    FROM segments
    UNION ALL
    SELECT p.term, string_agg(p.records, ''), NULL, NULL
    FROM segments s, LATERAL (
        SELECT term, records FROM postings
        WHERE kb_id = s.kb_id AND segment = s.segment AND term = ANY(%(terms)b::text[]) OFFSET 0
    ) p
    GROUP BY p.term
"""


async def search(db: Database, scope: Scope, terms: Sequence[str]) -> bm25.KeywordMatches:
    """Statistics are pooled over the scope's bases, so that scores from different bases compare."""
    wanted = list(dict.fromkeys(terms))[:_MOST_QUERY_TERMS]
    rows = {row["term"]: row for row in await db.rows(_READ, {"terms": wanted, **scope.params})}
    totals = rows.pop(None)
    return bm25.score(
        {term: rows[term]["records"] if term in rows else b"" for term in wanted},
        totals["chunk_count"] or 0,
        totals["total_length"] or 0,
        hidden=np.frombuffer(totals["records"] or b"", ">i4").astype(np.int64),
    )


async def add(tx: Database, base_id: int, document_id: int, terms_by_chunk: Mapping[int, Sequence[str]]) -> None:
    if not terms_by_chunk:
        return
    postings = await asyncio.to_thread(bm25.pack, terms_by_chunk)
    batch = await tx.value(
        "INSERT INTO keyword_segments VALUES (%s, nextval('keyword_batches'), %s, %s) RETURNING segment",
        [base_id, len(terms_by_chunk), sum(map(len, terms_by_chunk.values()))],
    )
    await _insert_postings(tx, base_id, batch, postings)
    await tx.execute(
        "INSERT INTO keyword_entries (chunk_id, kb_id, document_id, batch, length, terms)"
        " SELECT chunk_id, %s, %s, %s, length, string_to_array(terms, ' ')"
        " FROM unnest(%b::int[], %b::int[], %b::text[]) AS entry (chunk_id, length, terms)",
        [
            base_id,
            document_id,
            batch,
            list(terms_by_chunk),
            [len(terms) for terms in terms_by_chunk.values()],
            [" ".join(dict.fromkeys(terms)) for terms in terms_by_chunk.values()],
        ],
    )
    await _merge_newest(tx, base_id)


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
        " (SELECT max(segment) FROM keyword_segments s WHERE s.kb_id = e.kb_id AND segment <= e.batch) AS segment",
        [list(chunk_ids)],
    ):
        by_segment[entry["segment"]].append(entry)
    for segment, entries in by_segment.items():
        rows = await tx.rows(
            "DELETE FROM postings WHERE kb_id = %s AND segment = %s AND term = ANY(%b::text[]) RETURNING term, records",
            [base_id, segment, list({term for entry in entries for term in entry["terms"]})],
        )
        gone = np.array([entry["chunk_id"] for entry in entries], dtype=np.int64)
        kept = await asyncio.to_thread(_without, {row["term"]: row["records"] for row in rows}, gone)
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

"""Whether a base's indexes hold exactly its live chunks, and how they are mended from those.

PostgreSQL does the comparing. Each change to the indexes is one transaction, so any snapshot agrees with itself, also
in the middle of ingestion.
"""

from dataclasses import dataclass

from sparkx.ingest import queues
from sparkx.ingest.embed_job import note_vectors
from sparkx.knowledge import bases, keyword_upkeep, link_index, vector_index
from sparkx.knowledge.keyword_upkeep import CHUNKS_PER_STEP
from sparkx.knowledge.terms import SEGMENTER
from sparkx.storage.database import Database

_LINKS_SAMPLED = 2000

_LIVE = """
    SELECT c.id AS chunk_id, d.id AS document_id, c.version_id
    FROM documents d JOIN chunks c ON c.version_id = d.live_version_id
    WHERE d.kb_id = %(base)s AND d.enabled AND c.enabled
"""
_ENTRIES = """
    SELECT e.*, (SELECT max(segment) FROM keyword_segments s WHERE s.kb_id = e.kb_id AND segment <= batch) AS segment
    FROM keyword_entries e WHERE kb_id = %(base)s
"""
_MISPLACED_ENTRIES = f"""
    SELECT count(*) FROM ({_LIVE}) live
    FULL JOIN (SELECT chunk_id, document_id, kb_id FROM keyword_entries WHERE kb_id = %(base)s) e
    USING (chunk_id, document_id) WHERE version_id IS NULL OR kb_id IS NULL
"""
_WRONG_SEGMENTS = f"""
    SELECT count(*) FROM (SELECT * FROM keyword_segments WHERE kb_id = %(base)s) s
    FULL JOIN (SELECT segment, count(*), sum(length) FROM ({_ENTRIES}) e GROUP BY 1) held USING (segment)
    WHERE (chunk_count, total_length) IS DISTINCT FROM (count, sum)
"""
# Both sides add up a hash of each segment, term and chunk. A lexicon's words, which begin with "|", are left out,
# because an entry goes on listing one that was removed. Appending nothing reads the records from the disk just once.
_POSTINGS_DIFFER = f"""
    SELECT (
        SELECT sum(hashint4(hashtext(term) # hashint4(segment) # chunk_id))
        FROM ({_ENTRIES} OFFSET 0) e, unnest(terms) term WHERE term NOT LIKE '|%%'
    ) IS DISTINCT FROM (
        SELECT sum(hashint4(seed # (
            get_byte(bytes, at) | (get_byte(bytes, at + 1) << 8)
            | (get_byte(bytes, at + 2) << 16) | (get_byte(bytes, at + 3) << 24))))
        FROM (SELECT hashtext(term) # hashint4(segment) AS seed, records || ''::bytea AS bytes FROM postings
              WHERE kb_id = %(base)s AND term NOT LIKE '|%%' OFFSET 0) p, generate_series(0, length(bytes) - 8, 8) at
    )
"""
# A version with a job is being embedded. One whose count falls short knows that it waits for its embedder.
_UNEMBEDDED = f"""
    SELECT chunk_id, version_id, embedded_count < chunk_count AS is_known
    FROM ({_LIVE}) live JOIN versions v ON v.id = version_id
    JOIN knowledge_bases b ON b.id = %(base)s AND b.space_id IS NOT NULL
    WHERE v.status = 'ready'
      AND NOT EXISTS (SELECT FROM vectors x WHERE x.chunk_id = live.chunk_id AND x.space_id = b.space_id)
      AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE args ->> 'version_id' = v.id::text AND task_name = %(embed)s)
"""
_STRAY_VECTORS = f"""
    SELECT chunk_id FROM vectors x WHERE kb_id = %(base)s AND NOT EXISTS (
        SELECT FROM ({_LIVE}) live WHERE (live.chunk_id, live.document_id) = (x.chunk_id, x.document_id))
"""
# Most chunks mention something, so these few are where lost links would show.
_WITHOUT_LINKS = """
    SELECT chunk_id FROM keyword_entries e WHERE kb_id = %(base)s AND segmenter = %(segmenter)s
    AND NOT EXISTS (SELECT FROM link_mentions m WHERE m.chunk_id = e.chunk_id AND m.kb_id = e.kb_id)
    ORDER BY random() LIMIT %(most)s
"""


@dataclass(frozen=True, slots=True)
class Agreement:
    """The numbers count chunks."""

    chunks: int
    has_wrong_postings: bool
    without_links: int
    wrong_vectors: int
    awaiting_vectors: int


async def compare(db: Database, base_id: int) -> Agreement:
    params = _params(base_id)
    async with db.transaction() as tx:
        await tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        wrong = [await tx.value(query, params) for query in (_MISPLACED_ENTRIES, _WRONG_SEGMENTS, _POSTINGS_DIFFER)]
        unembedded = dict(await tx.tuples(f"SELECT is_known, count(*) FROM ({_UNEMBEDDED}) u GROUP BY 1", params))
        return Agreement(
            chunks=await tx.value(f"SELECT count(*) FROM ({_LIVE}) live", params),
            has_wrong_postings=any(wrong),
            without_links=await link_index.count_mentioning(tx, await tx.column(_WITHOUT_LINKS, params)),
            wrong_vectors=unembedded.get(False, 0)
            + await tx.value(f"SELECT count(*) FROM ({_STRAY_VECTORS}) s", params),
            awaiting_vectors=unembedded.get(True, 0),
        )


async def rebuild_keywords(db: Database, base_id: int) -> None:
    """With the links. Searches read the old index until the new one is whole."""
    async with db.transaction() as tx:
        if not await bases.lock(tx, base_id):
            return
        for table in ("postings", "keyword_segments", "link_subjects", "keyword_entries"):
            await tx.execute(f"DELETE FROM {table} WHERE kb_id = %s", [base_id])
        following = f"SELECT chunk_id, document_id FROM ({_LIVE}) live WHERE chunk_id > %(after)s ORDER BY 1"
        after = 0
        while batch := await tx.tuples(f"{following} LIMIT {CHUNKS_PER_STEP}", {"base": base_id, "after": after}):
            await keyword_upkeep.index(tx, base_id, dict(batch))
            after = batch[-1][0]


async def mend_vectors(db: Database, base_id: int) -> list[int]:
    """Returns the versions that it has queued for embedding."""
    params = _params(base_id)
    async with db.transaction() as tx:
        if not await bases.lock(tx, base_id):
            return []
        await vector_index.unpublish(tx, await tx.column(_STRAY_VECTORS, params))
        await vector_index.publish(tx, await tx.column(_UNEMBEDDED, params))
        version_ids = await tx.column(f"SELECT DISTINCT version_id FROM ({_UNEMBEDDED}) u", params)
        for version_id in version_ids:
            await note_vectors(tx, version_id, complete=False)
            await queues.queue_embedding(tx, version_id, queues.Urgency.BULK)
    return version_ids


async def still_embedding(db: Database, version_ids: list[int]) -> int:
    count: int = await db.value(
        "SELECT count(DISTINCT args ->> 'version_id') FROM procrastinate_jobs"
        " WHERE task_name = %s AND (args ->> 'version_id')::int = ANY(%s)",
        [queues.EMBED, version_ids],
    )
    return count


def _params(base_id: int) -> dict[str, object]:
    return {"base": base_id, "embed": queues.EMBED, "segmenter": SEGMENTER, "most": _LINKS_SAMPLED}

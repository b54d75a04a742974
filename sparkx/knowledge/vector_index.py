"""The vector index: half-precision vectors in pgvector, with one HNSW graph for each embedder."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pgvector.psycopg import HalfVector

from sparkx.access.scope import Scope, visible
from sparkx.knowledge.spaces import MOST_HNSW_DIMENSIONS, indexed_column
from sparkx.models.embedder import Vectors
from sparkx.models.embedders import Space
from sparkx.storage.database import Database, id_array

# Up to here, reading every vector in scope is about as quick as walking the graph, and it is exact.
EXACT_SCAN_LIMIT = 3000

Compared = tuple[int, int, bytes, Any]
"""A chunk's id, parent, digest and cosine."""

_DESCRIBED = """
    SELECT chunk_id, parent_id, digest, -distance
    FROM ({}) found, LATERAL (SELECT parent_id, digest FROM chunks WHERE id = chunk_id OFFSET 0) c
"""


async def stage(tx: Database, space: Space, texts: Mapping[int, str], vectors: Vectors) -> int:
    """Keep the vectors of these chunks, unsearched until `publish`. Returns how many were new.

    `texts` are the chunks as they were embedded. One that has been edited since is passed over.
    """
    return await tx.execute(
        """
        INSERT INTO staged_vectors
        SELECT c.id, %(space)s, embedding
        FROM unnest(%(ids)b::int[], %(texts)b::text[], %(vectors)b::halfvec[]) AS made (id, text, embedding),
             LATERAL (SELECT id FROM chunks WHERE id = made.id AND text = made.text OFFSET 0) c
        WHERE NOT EXISTS (SELECT FROM vectors WHERE chunk_id = c.id AND space_id = %(space)s OFFSET 0)
        ON CONFLICT DO NOTHING
        """,
        {"space": space.id, "ids": list(texts), "texts": list(texts.values()), "vectors": [*map(HalfVector, vectors)]},
    )


async def stage_unchanged(tx: Database, version_id: int, earlier_version_id: int) -> int:
    """Copy the vectors of chunks that the earlier version has too. Returns how many."""
    # A full join can only hash or merge. The planner has no statistics on rows this new, and would loop over both.
    return await tx.execute(
        """
        WITH earlier AS MATERIALIZED (
            SELECT digest, space_id, embedding FROM chunks JOIN (
                SELECT chunk_id, space_id, embedding FROM vectors UNION ALL SELECT * FROM staged_vectors
            ) v ON v.chunk_id = id WHERE version_id = %s
        )
        INSERT INTO staged_vectors
        SELECT id, space_id, embedding
        FROM earlier FULL JOIN (SELECT * FROM chunks WHERE version_id = %s) new USING (digest)
        WHERE num_nulls(id, space_id) = 0 ON CONFLICT DO NOTHING
        """,
        [earlier_version_id, version_id],
    )


async def publish(tx: Database, chunk_ids: Sequence[int]) -> None:
    """Make the staged vectors of these chunks searchable, for those that the keyword index holds."""
    await tx.execute(
        """
        WITH staged AS (
            DELETE FROM staged_vectors s USING keyword_entries e
            WHERE s.chunk_id = ANY(%(ids)b::int[]) AND e.chunk_id = ANY(%(ids)b::int[]) AND e.chunk_id = s.chunk_id
            RETURNING s.chunk_id, space_id, kb_id, document_id, embedding
        )
        INSERT INTO vectors SELECT * FROM staged ON CONFLICT DO NOTHING
        """,
        {"ids": list(chunk_ids)},
    )


async def unpublish(tx: Database, chunk_ids: Sequence[int]) -> None:
    await tx.execute(
        "WITH gone AS (DELETE FROM vectors WHERE chunk_id = ANY(%b::int[]) RETURNING chunk_id, space_id, embedding)"
        " INSERT INTO staged_vectors SELECT * FROM gone ON CONFLICT DO NOTHING",
        [list(chunk_ids)],
    )


async def nearest(db: Database, scope: Scope, space: Space, vector: Vectors, count: int, size: int) -> list[Compared]:
    """The nearest chunks in scope, best first. `size` is how many chunks the scope's bases hold."""
    params = {"vector": HalfVector(vector), "count": count, **scope.params}
    in_scope = f"FROM vectors WHERE space_id = {space.id:d} AND {visible('kb_id', 'document_id')}"
    if size > EXACT_SCAN_LIMIT and (scope.hidden_documents or scope.only_documents is not None):
        size = await db.value(f"SELECT count(*) FROM (SELECT {in_scope} LIMIT {EXACT_SCAN_LIMIT + 1}) shown", params)
    rows = []
    if size > EXACT_SCAN_LIMIT and space.dimensions <= MOST_HNSW_DIMENSIONS:
        distance = f"{indexed_column(space)} <#> %(vector)b"
        walk = f"SELECT chunk_id, {distance} AS distance {in_scope} ORDER BY distance LIMIT {count:d}"
        # Until a freshly loaded base is analysed, the planner takes it for small and would sort all of it.
        rows = await db.tuples(_DESCRIBED.format(walk), params, first="SELECT set_config('enable_sort', 'off', true)")
    # A walk gives up after a fixed number of steps, which can come too soon for someone who sees little of the graph.
    if len(rows) < count:
        scan = f"SELECT chunk_id, embedding <#> %(vector)b AS distance {in_scope} ORDER BY 2, 1 LIMIT %(count)s"
        rows = await db.tuples(_DESCRIBED.format(scan), params)
    return sorted(rows, key=lambda row: -row[3])


async def nearest_questions(db: Database, scope: Scope, space: Space, vector: Vectors, count: int) -> dict[int, float]:
    """As `nearest`, among the questions of question-and-answer pairs."""
    rows = await db.tuples(
        f"""
        SELECT x.chunk_id, x.embedding <#> %(vector)b FROM versions v, LATERAL (
            SELECT x.* FROM chunks c JOIN vectors x ON x.chunk_id = c.id
            WHERE c.version_id = v.id AND c.is_hint AND x.space_id = %(space)s OFFSET 0
        ) x
        WHERE v.format = 'qa' AND {visible("x.kb_id", "x.document_id")} ORDER BY 2, 1 LIMIT %(count)s
        """,
        {"vector": HalfVector(vector), "space": space.id, "count": count, **scope.params},
    )
    return {chunk_id: -distance for chunk_id, distance in rows}


async def compare(
    db: Database, chunk_ids: Collection[int], to: tuple[Space, Collection[int], Vectors] | None
) -> list[Compared]:
    """Chunks that were found within a scope.

    `to` is a space, its bases and a vector. The cosine is None for a chunk that has no vector there.
    """
    space, base_ids, vector = to or (None, (), None)
    return await db.tuples(
        """
        SELECT id, parent_id, digest, (
            SELECT -(embedding <#> %b::halfvec) FROM vectors WHERE chunk_id = c.id AND space_id = %s::int
            -- A base that is being reindexed has vectors in two spaces. Adding 0 keeps the planner on the primary key.
            AND kb_id + 0 = ANY(%s::int[])
        ) FROM unnest((SELECT %s::int[])) wanted, LATERAL (SELECT * FROM chunks WHERE id = wanted OFFSET 0) c
        """,
        [None if vector is None else HalfVector(vector), space and space.id, id_array(base_ids), id_array(chunk_ids)],
    )


async def drop_unused(tx: Database, base_id: int, most: int) -> int:
    """Delete up to `most` vectors of each table that are of an embedder which the base has left. Returns how many."""
    unused = """
        SELECT v.ctid FROM {table} v JOIN chunks c ON c.id = v.chunk_id JOIN versions ON versions.id = c.version_id
        JOIN documents d ON d.id = versions.document_id JOIN knowledge_bases b ON b.id = d.kb_id
        WHERE b.id = %s AND v.space_id <> b.space_id AND v.space_id IS DISTINCT FROM b.next_space_id LIMIT %s
    """
    dropped = 0
    for table in ("vectors", "staged_vectors"):
        rows = unused.format(table=table)
        dropped += await tx.execute(f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({rows}))", [base_id, most])
    return dropped

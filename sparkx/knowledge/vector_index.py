"""The vector index: half-precision vectors in pgvector, with one HNSW graph for each embedder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pgvector.psycopg import HalfVector

from sparkx.access.scope import Scope, visible
from sparkx.models.embedder import Embedder, Vectors
from sparkx.storage.database import Database

# Up to here, reading every vector in scope is about as quick as walking the graph, and it is exact.
EXACT_SCAN_LIMIT = 3000
_MOST_HNSW_DIMENSIONS = 4000


@dataclass(frozen=True, slots=True)
class Space:
    """The vectors of one embedder."""

    id: int
    dimensions: int

    @property
    def indexed_column(self) -> str:
        return f"embedding::halfvec({self.dimensions:d})"


async def find_space(db: Database, embedder: Embedder) -> Space | None:
    return await db.record(
        Space,
        "SELECT id, dimensions FROM vector_spaces WHERE embedder = %s AND dimensions = %s",
        [embedder.identity, embedder.dimensions],
    )


async def ensure_space(db: Database, embedder: Embedder) -> Space:
    while (space := await find_space(db, embedder)) is None:
        async with db.transaction() as tx:
            made = await tx.record(
                Space,
                "INSERT INTO vector_spaces (embedder, dimensions) VALUES (%s, %s) ON CONFLICT DO NOTHING"
                " RETURNING id, dimensions",
                [embedder.identity, embedder.dimensions],
            )
            if made and made.dimensions <= _MOST_HNSW_DIMENSIONS:
                await tx.execute(
                    f"CREATE INDEX vectors_space_{made.id:d} ON vectors"
                    f" USING hnsw (({made.indexed_column}) halfvec_ip_ops) WHERE space_id = {made.id:d}"
                )
    return space


async def stage(tx: Database, space: Space, texts: Mapping[int, str], vectors: Vectors) -> int:
    """Keep the vectors of these chunks, unsearched until `publish`. Returns how many were new.

    `texts` are the chunks as they were embedded. One that has been edited since is passed over.
    """
    async with tx.connection() as connection, connection.cursor() as cursor:
        await cursor.executemany(
            "INSERT INTO staged_vectors SELECT id, %(space)s, %(vector)b FROM chunks"
            " WHERE id = %(id)s AND text = %(text)s"
            " AND NOT EXISTS (SELECT FROM vectors WHERE chunk_id = %(id)s AND space_id = %(space)s)"
            " ON CONFLICT DO NOTHING",
            [
                {"space": space.id, "vector": HalfVector(vector), "id": chunk_id, "text": text}
                for (chunk_id, text), vector in zip(texts.items(), vectors, strict=True)
            ],
        )
        return cursor.rowcount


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


async def nearest(db: Database, scope: Scope, space: Space, vector: Vectors, count: int) -> dict[int, float]:
    """The cosine of the nearest chunks in scope, best first."""
    params = {"vector": HalfVector(vector), "count": count, **scope.params}
    in_scope = f"space_id = {space.id:d} AND {visible('kb_id', 'document_id')}"
    exact = f"SELECT chunk_id, embedding <#> %(vector)b AS distance FROM vectors WHERE {in_scope}"
    walked = f"SELECT chunk_id, {space.indexed_column} <#> %(vector)b AS distance FROM vectors WHERE {in_scope}"
    size = await db.value(
        "SELECT coalesce(sum(chunk_count), 0) FROM keyword_segments WHERE kb_id = ANY(%s)", [list(scope.levels)]
    )
    rows = []
    if size > EXACT_SCAN_LIMIT and space.dimensions <= _MOST_HNSW_DIMENSIONS:
        async with db.transaction() as tx:
            # Until a freshly loaded base is analysed, the planner takes it for small and would sort all of it.
            await tx.execute("SET LOCAL enable_sort = off")
            rows = await tx.rows(f"{walked} ORDER BY distance LIMIT %(count)s", params)
    # A walk gives up after a fixed number of steps, which can come too soon for someone who sees little of the graph.
    if len(rows) < count:
        rows = await db.rows(f"{exact} ORDER BY distance, chunk_id LIMIT %(count)s", params)
    return {row["chunk_id"]: -row["distance"] for row in sorted(rows, key=lambda row: row["distance"])}


async def cosines(db: Database, space: Space, vector: Vectors, chunk_ids: Sequence[int]) -> dict[int, float]:
    """For chunks that another channel found within the scope. One that has no vector yet is left out."""
    if not chunk_ids:
        return {}
    rows = await db.rows(
        "SELECT chunk_id, embedding <#> %b AS distance FROM vectors WHERE chunk_id = ANY(%b::int[]) AND space_id = %s",
        [HalfVector(vector), list(chunk_ids), space.id],
    )
    return {row["chunk_id"]: -row["distance"] for row in rows}

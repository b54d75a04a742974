"""Which embedder each base uses, and the HNSW graph of each embedder's vectors."""

from collections.abc import Collection
from dataclasses import dataclass

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.models.embedder import Embedder
from sparkx.models.embedders import SPACE_COLUMNS, Embedders, Space
from sparkx.storage.database import Database

MOST_HNSW_DIMENSIONS = 4000

# With pgvector's 64, a search must look twice as far for the same recall at 100,000 chunks.
_BUILDING_BREADTH = 160
_BUILDING_LOCK = "hashtext('sparkx vector graphs')"


@dataclass(frozen=True, slots=True)
class Placement:
    """`space` is None until the base first needs vectors. `next_space_id` is set while it is being reindexed."""

    base_id: int
    space: Space | None
    next_space_id: int | None
    chunk_count: int
    has_pairs: bool
    is_connector: bool
    has_graph: bool


async def of_bases(db: Database, base_ids: Collection[int]) -> list[Placement]:
    rows = await db.rows(
        f"SELECT b.id AS base_id, b.next_space_id, b.connector IS NOT NULL AS is_connector, {SPACE_COLUMNS},"
        " (SELECT coalesce(sum(chunk_count), 0) FROM keyword_segments WHERE kb_id = b.id) AS chunk_count,"
        " b.id IN (SELECT (SELECT kb_id FROM documents WHERE id = document_id) FROM versions WHERE format = 'qa')"
        " AS has_pairs, (SELECT min(kb_id) FROM graph_entities WHERE kb_id = b.id) IS NOT NULL AS has_graph"
        " FROM knowledge_bases b LEFT JOIN vector_spaces s ON s.id = b.space_id WHERE b.id = ANY(%s) ORDER BY b.id",
        [list(base_ids)],
    )
    return [
        Placement(
            row["base_id"],
            row["id"] and Space(row["id"], row["identity"], row["dimensions"], row["model"]),
            row["next_space_id"],
            row["chunk_count"],
            row["has_pairs"],
            row["is_connector"],
            row["has_graph"],
        )
        for row in rows
    ]


async def of_base(db: Database, base_id: int) -> Space | None:
    return next((each.space for each in await of_bases(db, [base_id])), None)


async def get(db: Database, space_id: int | None) -> Space | None:
    return await db.record(Space, f"SELECT {SPACE_COLUMNS} FROM vector_spaces s WHERE id = %s", [space_id])


async def for_indexing(db: Database, embedders: Embedders, base_id: int) -> tuple[Space, Embedder] | None:
    """A base that has no embedder yet takes the default for good. None if there is none. Raises `Unavailable`."""
    space = await of_base(db, base_id)
    if space is None:
        default = await embedders.default()
        if default is None:
            if embedders.problem:
                raise Unavailable(embedders.problem)
            return None
        chosen = await ensure(db, default)
        await db.execute(
            "UPDATE knowledge_bases SET space_id = %s WHERE id = %s AND space_id IS NULL", [chosen.id, base_id]
        )
        space = await of_base(db, base_id)
    embedder = await embedders.of_space(space) if space else None
    return (space, embedder) if space and embedder else None


async def ensure(db: Database, embedder: Embedder) -> Space:
    """Not inside a transaction."""
    space = await record(db, embedder)
    await build_graphs(db)
    return space


async def record(db: Database, embedder: Embedder) -> Space:
    """A new one has no graph until `build_graphs`. A known one is not locked, as a transaction may last long."""
    known = await db.record(
        Space,
        f"SELECT {SPACE_COLUMNS} FROM vector_spaces s WHERE (embedder, dimensions, model) = (%s, %s, %s)",
        [embedder.identity, embedder.dimensions, embedder.model],
    )
    if known:
        return known
    (space,) = await db.records(
        Space,
        "INSERT INTO vector_spaces AS s (embedder, dimensions, model) VALUES (%s, %s, %s)"
        f" ON CONFLICT (embedder, dimensions) DO UPDATE SET model = excluded.model RETURNING {SPACE_COLUMNS}",
        [embedder.identity, embedder.dimensions, embedder.model],
    )
    return space


async def build_graphs(db: Database) -> None:
    """Give a graph to each space that has none, or a half-built one. Writes go on meanwhile, and so does search."""
    if not await _without_graph(db):
        return
    async with db.connection() as connection:
        session = Database(db.pool, db.peers, connection)
        try:
            # Waiting for the lock would deadlock: the build under way waits for every running statement to end.
            if await session.value(f"SELECT pg_try_advisory_lock({_BUILDING_LOCK})"):
                for space in await _without_graph(session):
                    await session.execute(f"DROP INDEX CONCURRENTLY IF EXISTS vectors_space_{space.id:d}")
                    await session.execute(
                        f"CREATE INDEX CONCURRENTLY vectors_space_{space.id:d} ON vectors"
                        f" USING hnsw (({indexed_column(space)}) halfvec_ip_ops)"
                        f" WITH (ef_construction = {_BUILDING_BREADTH}) WHERE space_id = {space.id:d}"
                    )
        finally:
            await session.execute("SELECT pg_advisory_unlock_all()")


def indexed_column(space: Space) -> str:
    return f"embedding::halfvec({space.dimensions:d})"


def scan_warning(space: Space) -> Text | None:
    if space.dimensions <= MOST_HNSW_DIMENSIONS:
        return None
    return Text(
        f"{space.label} has {space.dimensions:,} dimensions, and an index takes {MOST_HNSW_DIMENSIONS:,} at most. "
        "Each search reads every vector, which is slow in a large knowledge base.",
        f"{space.label} 有 {space.dimensions} 维，而索引最多支持 {MOST_HNSW_DIMENSIONS} 维。"
        "每次检索都要读取全部向量，知识库较大时会比较慢。",
    )


async def _without_graph(db: Database) -> list[Space]:
    return await db.records(
        Space,
        f"SELECT {SPACE_COLUMNS} FROM vector_spaces s WHERE dimensions <= %s AND NOT EXISTS"
        " (SELECT FROM pg_index WHERE indexrelid = to_regclass('vectors_space_' || s.id) AND indisvalid)",
        [MOST_HNSW_DIMENSIONS],
    )

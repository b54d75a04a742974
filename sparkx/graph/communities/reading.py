"""The communities that one reader may see: those whose every chunk they may read, while all of them still answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pgvector.psycopg import HalfVector

from sparkx.access.scope import Scope
from sparkx.models.embedder import Vectors
from sparkx.models.embedders import Space
from sparkx.storage.database import Database

_COLUMNS = "id, title, summary, members, chunk_ids, document_ids"
_READABLE = """
    kb_id = ANY(%(scope_bases)b::int[]) AND NOT document_ids && %(scope_hidden)b::int[]
    AND (%(scope_only)b::int[] IS NULL OR document_ids <@ %(scope_only)b::int[])
    AND cardinality(chunk_ids) = (SELECT count(*) FROM keyword_entries WHERE chunk_id = ANY(c.chunk_ids))
"""


@dataclass(frozen=True, slots=True)
class Community:
    """`members` are names, and like `chunk_ids` the most central come first. `summary` is empty until it is written."""

    id: int
    title: str
    summary: str
    members: Sequence[str] = field(compare=False)
    chunk_ids: Sequence[int] = field(compare=False)
    document_ids: Sequence[int] = field(compare=False)


async def count(db: Database, scope: Scope) -> int:
    return int(await db.value(f"SELECT count(*) FROM graph_communities c WHERE {_READABLE}", scope.params))


async def any_awaits_summary(db: Database, scope: Scope) -> bool:
    query = f"SELECT 1 FROM graph_communities c WHERE due_at IS NOT NULL AND {_READABLE} LIMIT 1"
    return bool(await db.value(query, scope.params))


async def largest(db: Database, scope: Scope, limit: int, offset: int = 0) -> list[Community]:
    return await db.records(
        Community,
        f"SELECT {_COLUMNS} FROM graph_communities c WHERE {_READABLE}"
        " ORDER BY cardinality(entity_ids) DESC, id LIMIT %(limit)s OFFSET %(offset)s",
        {"limit": limit, "offset": offset, **scope.params},
    )


async def with_terms(db: Database, scope: Scope, terms: Sequence[str], limit: int) -> list[tuple[Community, float]]:
    """Each with the share of `terms` that it holds."""
    rows = await db.tuples(
        f"SELECT {_COLUMNS}, (SELECT count(*) FROM unnest(%(terms)b::text[]) term WHERE term = ANY(terms)) AS held"
        f" FROM graph_communities c WHERE terms && %(terms)b::text[] AND {_READABLE}"
        " ORDER BY held DESC, id LIMIT %(limit)s",
        {"terms": list(terms), "limit": limit, **scope.params},
    )
    return [(Community(*row[:-1]), row[-1] / len(terms)) for row in rows]


async def nearest(
    db: Database, scope: Scope, space: Space, vector: Vectors, limit: int
) -> list[tuple[Community, float]]:
    """Each with its cosine."""
    rows = await db.tuples(
        f"SELECT {_COLUMNS}, -(embedding <#> %(vector)b::halfvec) AS cosine FROM graph_communities c"
        f" WHERE space_id = %(space)s AND {_READABLE} ORDER BY cosine DESC, id LIMIT %(limit)s",
        {"vector": HalfVector(vector), "space": space.id, "limit": limit, **scope.params},
    )
    return [(Community(*row[:-1]), row[-1]) for row in rows]

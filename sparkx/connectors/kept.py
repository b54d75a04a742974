"""The passages that services returned, kept as rows so that they can be cited and opened.

They are in neither index, so no search comes upon one that its service did not just return.
"""

from collections.abc import Collection, Sequence

from pgvector.psycopg import HalfVector

from sparkx.connectors.passages import Part, Passage
from sparkx.core.errors import NotFound
from sparkx.knowledge import bases, chunks
from sparkx.knowledge.sources import REMOTE_FORMAT
from sparkx.models.embedder import Vectors
from sparkx.models.embedders import Space
from sparkx.storage.database import Database

Row = tuple[int, int, bytes]
"""A chunk's id, parent and digest."""

_A_DAY_ON = "now() + interval '1 day'"
_SWEPT_AT_ONCE = 5000


async def keep(db: Database, base_id: int, document_id: int, parts: Sequence[Part]) -> list[Row]:
    """The row of each part. A passage that is kept already stays as it is, with its vectors."""
    passages = {part.passage.digest: part.passage for part in parts}
    these = "document_id = %(document)s AND blob = ANY(%(digests)s::text[])"
    params = {"document": document_id, "digests": list(passages)}
    async with db.transaction() as tx:
        if not await bases.lock(tx, base_id):
            raise NotFound(bases.JUST_DELETED)
        known = await tx.column(f"UPDATE versions SET kept_until = {_A_DAY_ON} WHERE {these} RETURNING blob", params)
        for digest, passage in passages.items():
            if digest not in known:
                await _add(tx, document_id, passage)
        rows = await tx.tuples(
            "SELECT blob, position, c.id, parent_id, digest FROM versions v JOIN chunks c ON c.version_id = v.id"
            f" WHERE {these}",
            params,
        )
    by_place = {(row[0], row[1]): (row[2], row[3], row[4]) for row in rows}
    return [by_place[part.passage.digest, part.position] for part in parts]


async def cosines(db: Database, space: Space, chunk_ids: Collection[int], vector: Vectors) -> dict[int, float]:
    """Of those that have been embedded before."""
    rows = await db.tuples(
        "SELECT chunk_id, -(embedding <#> %b) FROM staged_vectors WHERE chunk_id = ANY(%b::int[]) AND space_id = %s",
        [HalfVector(vector), list(chunk_ids), space.id],
    )
    return {row[0]: row[1] for row in rows}


async def sweep(db: Database) -> None:
    """Deletes the passages that nothing cites a day after they were last returned. The cited get another day."""
    await db.execute(
        f"""
        WITH due AS (
            SELECT id, EXISTS (
                SELECT FROM chunks c JOIN citations ON chunk_id = c.id WHERE c.version_id = v.id
            ) AS is_cited
            FROM versions v WHERE kept_until < now() LIMIT {_SWEPT_AT_ONCE} FOR UPDATE SKIP LOCKED
        ), renewed AS (
            UPDATE versions SET kept_until = {_A_DAY_ON} WHERE id IN (SELECT id FROM due WHERE is_cited)
        )
        DELETE FROM versions WHERE id IN (SELECT id FROM due WHERE NOT is_cited)
        """
    )


async def _add(tx: Database, document_id: int, passage: Passage) -> None:
    version_id = await tx.value(
        f"""
        INSERT INTO versions
            (document_id, number, blob, size, format, status, title, remote_name, remote_url, kept_until)
        SELECT %(document)s, coalesce(max(number), 0) + 1, %(digest)s, 0, '{REMOTE_FORMAT}', 'ready', %(title)s,
               %(name)s, %(url)s, {_A_DAY_ON}
        FROM versions WHERE document_id = %(document)s RETURNING id
        """,
        vars(passage) | {"document": document_id, "digest": passage.digest},
    )
    await chunks.store(tx, version_id, passage.title, [passage.parent])

"""Moving a base to another embedder. The old vectors answer until the last new one is there, and are then dropped."""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.ingest import queues
from sparkx.ingest.embed_job import CHUNKS_PER_JOB, UNEMBEDDED, note_vectors
from sparkx.knowledge import bases, spaces, vector_index
from sparkx.knowledge.chunks import INDEXED_TEXTS, as_indexed
from sparkx.models.embedder import Vectors
from sparkx.models.embedders import Space
from sparkx.models.gateway import Models
from sparkx.storage import jobs
from sparkx.storage.database import Database

_DROPPED_AT_ONCE = 2000

# The versions that answer, and those that are about to. An earlier one is embedded when it is rolled back to.
_WANTED = """
    c.version_id IN (
        SELECT w.id FROM versions w JOIN documents d ON d.id = w.document_id
        WHERE d.kb_id = %(base)s AND (w.id = d.live_version_id OR w.status = 'embedding')
    )
"""
_SWITCHED_OFF = Text(
    "Local embedding models are switched off where the worker runs. Change SPARKX_EMBEDDER there, and restart it.",
    "后台任务进程未启用本地向量模型。请修改其 SPARKX_EMBEDDER 后重启。",
)
_BROKE = Text("It failed repeatedly; the server's log has the cause.", "已多次失败，原因见服务器日志。")


@dataclass(frozen=True, slots=True)
class Move:
    """A reindex under way. `paused_by` is the failure that it is waiting out."""

    space: Space
    done: int
    total: int
    paused_by: Text | None


async def begin(db: Database, base_id: int, space: Space) -> None:
    """Replaces any move under way. A move to the base's present embedder only calls that one off."""
    async with db.transaction() as tx:
        await tx.execute(
            "UPDATE knowledge_bases SET next_space_id = nullif(%s, space_id), reindex_error = NULL WHERE id = %s",
            [space.id, base_id],
        )
        await queues.queue_reindexing(tx, base_id)


async def under_way(db: Database, base_id: int) -> Move | None:
    row = await db.row("SELECT next_space_id, reindex_error FROM knowledge_bases WHERE id = %s", [base_id])
    space = await spaces.get(db, row["next_space_id"]) if row and row["next_space_id"] else None
    if row is None or space is None:
        return None
    (counts,) = await db.rows(
        f"SELECT count(*) FILTER (WHERE NOT ({UNEMBEDDED})) AS done, count(*) AS total FROM chunks c WHERE {_WANTED}",
        {"base": base_id, "space": space.id},
    )
    return Move(space, counts["done"], counts["total"], row["reindex_error"] and Text.from_json(row["reindex_error"]))


async def has_job(db: Database, base_id: int) -> bool:
    """True too while the old vectors are being dropped."""
    return await jobs.exists(db, queues.REINDEX, base_id=base_id)


@dataclass(frozen=True)
class ReindexJob:
    """Each job does one batch and queues the next in the same transaction, so a restart loses one batch at most."""

    db: Database
    models: Models

    async def run(self, base_id: int, after: int) -> None:
        space = await spaces.get(self.db, await _next_space_id(self.db, base_id))
        if space is None:
            await self._drop_unused(base_id)
            return
        rows = await _unembedded(self.db, base_id, space, after)
        try:
            vectors = await self._embed(space, rows)
        except Unavailable as error:
            await self._pause(base_id, space.id, error.message)
            return
        async with self.db.transaction() as tx:
            await bases.lock(tx, base_id)
            if await _next_space_id(tx, base_id) != space.id:
                return
            stored = await vector_index.stage(tx, space, {row["id"]: row["text"] for row in rows}, vectors)
            await vector_index.publish(tx, [row["id"] for row in rows])
            await tx.execute("UPDATE knowledge_bases SET reindex_error = NULL WHERE id = %s", [base_id])
            if len(rows) == CHUNKS_PER_JOB:
                # A twin of this job that got here first has queued the rest already.
                if stored:
                    await queues.queue_reindexing(tx, base_id, rows[-1]["id"])
                return
            # Chunks may have been added or edited behind `after`. Under the lock, no more can be.
            if not await _unembedded(tx, base_id, space, 0):
                await _switch(tx, base_id)
            await queues.queue_reindexing(tx, base_id)

    async def give_up(self, base_id: int, after: int) -> None:
        await self._pause(base_id, await _next_space_id(self.db, base_id), _BROKE)

    async def resume(self) -> None:
        """Take up each move that has no job: one that is paused, or whose job was lost."""
        for base_id in await self.db.column("SELECT id FROM knowledge_bases WHERE next_space_id IS NOT NULL"):
            if not await has_job(self.db, base_id):
                await queues.queue_reindexing(self.db, base_id)

    async def _embed(self, space: Space, rows: list[dict[str, Any]]) -> Vectors:
        embedder = await self.models.embedders.of_space(space)
        if embedder is None:
            raise Unavailable(_SWITCHED_OFF)
        return await embedder.embed_passages([as_indexed(row) for row in rows])

    async def _pause(self, base_id: int, space_id: int | None, cause: Text) -> None:
        await self.db.execute(
            "UPDATE knowledge_bases SET reindex_error = %s WHERE id = %s AND next_space_id = %s",
            [Jsonb(cause.to_json()), base_id, space_id],
        )

    async def _drop_unused(self, base_id: int) -> None:
        async with self.db.transaction() as tx:
            if await bases.lock(tx, base_id) and await vector_index.drop_unused(tx, base_id, _DROPPED_AT_ONCE):
                await queues.queue_reindexing(tx, base_id)


async def _next_space_id(db: Database, base_id: int) -> int | None:
    space_id: int | None = await db.value("SELECT next_space_id FROM knowledge_bases WHERE id = %s", [base_id])
    return space_id


async def _unembedded(db: Database, base_id: int, space: Space, after: int) -> list[dict[str, Any]]:
    return await db.rows(
        f"{INDEXED_TEXTS} WHERE {_WANTED} AND c.id > %(after)s AND {UNEMBEDDED} ORDER BY c.id LIMIT %(limit)s",
        {"base": base_id, "space": space.id, "after": after, "limit": CHUNKS_PER_JOB},
    )


async def _switch(tx: Database, base_id: int) -> None:
    await tx.execute(
        "UPDATE knowledge_bases SET space_id = next_space_id, next_space_id = NULL WHERE id = %s", [base_id]
    )
    # These were waiting for the old embedder, which may be the reason for the move.
    for version_id in await tx.column(
        "SELECT v.id FROM versions v JOIN documents d ON d.live_version_id = v.id"
        " WHERE d.kb_id = %s AND v.status = 'ready' AND embedded_count < chunk_count",
        [base_id],
    ):
        await note_vectors(tx, version_id, complete=True)

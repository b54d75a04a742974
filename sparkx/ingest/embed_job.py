"""The job that gives chunks their vectors. A changed document replaces its earlier version when it ends."""

import time
from dataclasses import dataclass
from typing import Any

from sparkx.core.text import Text
from sparkx.ingest import queues
from sparkx.knowledge import base_settings, publishing, steps, vector_index, versions
from sparkx.knowledge.chunks import INDEXED_TEXTS, as_indexed
from sparkx.knowledge.steps import Step
from sparkx.knowledge.vector_index import Space
from sparkx.knowledge.versions import Version
from sparkx.models.gateway import Models
from sparkx.storage.database import Database

# A job embeds this many chunks and queues another for the rest, so a huge file cannot hold up a small one.
_CHUNKS_PER_JOB = 64

_UNEMBEDDED = """
    NOT EXISTS (SELECT FROM vectors WHERE chunk_id = c.id AND space_id = %(space)s)
    AND NOT EXISTS (SELECT FROM staged_vectors WHERE chunk_id = c.id AND space_id = %(space)s)
"""
_NO_EMBEDDER = Text(
    "No embedding model was available, so it is found by keywords alone until there is one.",
    "没有可用的向量模型，在此之前只能按关键词检索到它。",
)


@dataclass(frozen=True)
class EmbedJob:
    db: Database
    models: Models

    async def run(self, version_id: int, urgency: int, after: int) -> None:
        version = await versions.get(self.db, version_id)
        if version is None or version.status not in ("embedding", "ready"):
            return
        began, embedder = time.perf_counter(), await self.models.embedders.default()
        space = await vector_index.ensure_space(self.db, embedder) if embedder else None
        rows = await self._unembedded(version_id, space, after) if space else []
        vectors = await embedder.embed_passages([as_indexed(row) for row in rows]) if embedder and rows else None
        async with versions.locked(self.db, version) as (tx, current):
            if current is None or current.status not in ("embedding", "ready"):
                return
            stored = 0
            if space and vectors is not None:
                stored = await vector_index.stage(tx, space, {row["id"]: row["text"] for row in rows}, vectors)
                await vector_index.publish(tx, [row["id"] for row in rows])
            more = len(rows) == _CHUNKS_PER_JOB
            if more:
                await tx.execute(
                    "UPDATE versions SET embedded_count = least(chunk_count, embedded_count + %s) WHERE id = %s",
                    [stored, version_id],
                )
                # A twin of this job that got here first has queued the rest already.
                if stored:
                    await queues.queue_embedding(tx, version_id, urgency, rows[-1]["position"])
            else:
                await _finish(tx, current, has_vectors=space is not None)
            milliseconds, warnings = 1000 * (time.perf_counter() - began), [] if space else [_NO_EMBEDDER]
            await steps.advance(
                tx,
                version_id,
                Step("index", "running" if more else "done", milliseconds, {"embedded": stored}, warnings),
            )

    async def queue_missing(self) -> None:
        """For versions indexed while the embedder was missing, or by another embedder."""
        if embedder := await self.models.embedders.default():
            space = await vector_index.ensure_space(self.db, embedder)
            for version_id in await self.db.column(
                f"SELECT DISTINCT v.id FROM versions v JOIN chunks c ON c.version_id = v.id"
                f" WHERE v.status = 'ready' AND {_UNEMBEDDED} ORDER BY v.id",
                {"space": space.id},
            ):
                await queues.queue_embedding(self.db, version_id, queues.Urgency.BULK)

    async def _unembedded(self, version_id: int, space: Space, after: int) -> list[dict[str, Any]]:
        return await self.db.rows(
            f"{INDEXED_TEXTS} WHERE c.version_id = %(version)s AND c.position > %(after)s AND {_UNEMBEDDED}"
            " ORDER BY c.position LIMIT %(limit)s",
            {"version": version_id, "after": after, "space": space.id, "limit": _CHUNKS_PER_JOB},
        )


async def _finish(tx: Database, version: Version, *, has_vectors: bool) -> None:
    if not version.is_live:
        await publishing.make_live(tx, version)
    await tx.execute(
        "UPDATE versions SET status = 'ready', embedded_count = CASE WHEN %s THEN chunk_count ELSE 0 END WHERE id = %s",
        [has_vectors, version.id],
    )
    if version.status == "embedding" and (await base_settings.load(tx, version.kb_id)).enhances:
        await queues.queue_enhancing(tx, version.id)

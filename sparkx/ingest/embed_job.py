"""The job that gives chunks their vectors. A changed document replaces its earlier version when it ends."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.graph import builds
from sparkx.ingest import queues
from sparkx.knowledge import base_settings, publishing, spaces, steps, vector_index, versions
from sparkx.knowledge.chunks import INDEXED_TEXTS, as_indexed
from sparkx.knowledge.steps import Step
from sparkx.knowledge.versions import Version
from sparkx.models.embedder import Vectors
from sparkx.models.embedders import Space
from sparkx.models.gateway import Models
from sparkx.storage.database import DATABASE_DOWN, Database

# A job embeds this many chunks and queues another for the rest, so a huge file cannot hold up a small one.
CHUNKS_PER_JOB = 64

UNEMBEDDED = """
    NOT EXISTS (SELECT FROM vectors WHERE chunk_id = c.id AND space_id = %(space)s)
    AND NOT EXISTS (SELECT FROM staged_vectors WHERE chunk_id = c.id AND space_id = %(space)s)
"""
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 15, 3600
_NO_EMBEDDER = Text(
    "No embedding model was available, so it is found by keywords alone until there is one.",
    "没有可用的向量模型，在此之前只能按关键词检索到它。",
)
_AWAITING_VECTORS = Text(
    "Found by keywords alone for now; its vectors follow when the embedding model is back.",
    "暂时只能按关键词检索；向量模型恢复后会自动补上向量。",
)


@dataclass(frozen=True)
class _Batch:
    """Without `space` there was no embedder, for the reason in `failure` if it was not switched off."""

    space: Space | None = None
    rows: Sequence[dict[str, Any]] = ()
    vectors: Vectors | None = None
    failure: Text | None = None


@dataclass(frozen=True)
class EmbedJob:
    db: Database
    models: Models
    # For each version that is being tried again: when it is next due, and the pause after that.
    _retries: dict[int, tuple[float, float]] = field(default_factory=dict)

    async def run(self, version_id: int, urgency: int, after: int) -> None:
        version = await versions.get(self.db, version_id)
        if version is None or version.status not in ("embedding", "ready"):
            return
        began, space_before = time.perf_counter(), await spaces.of_base(self.db, version.kb_id)
        batch = await self._embed(version, after)
        async with versions.locked(self.db, version) as (tx, current):
            if current is None or current.status not in ("embedding", "ready"):
                return
            used, now = batch.space or space_before, await spaces.of_base(tx, version.kb_id)
            if used and now and used.id != now.id:
                # The base has moved to another embedder meanwhile.
                await queues.queue_embedding(tx, version_id, urgency)
                return
            stored, more = await _store(tx, batch), len(batch.rows) == CHUNKS_PER_JOB
            if more:
                await tx.execute(
                    "UPDATE versions SET embedded_count = greatest(embedded_count,"
                    " least(chunk_count - 1, embedded_count + %s)) WHERE id = %s",
                    [stored, version_id],
                )
                # A twin of this job that got here first has queued the rest already.
                if stored:
                    await queues.queue_embedding(tx, version_id, urgency, batch.rows[-1]["position"])
            else:
                await _finish(tx, current, batch)
            milliseconds = 1000 * (time.perf_counter() - began)
            warnings = [] if batch.space else [_NO_EMBEDDER, *filter(None, [batch.failure])]
            await steps.advance(
                tx,
                version_id,
                Step("index", "running" if more else "done", milliseconds, {"embedded": stored}, warnings),
            )

    async def queue_missing(self) -> None:
        """For versions indexed while their embedder was missing, once it answers again."""
        waiting = await self.db.rows(
            "SELECT d.kb_id, array_agg(v.id ORDER BY v.id) AS ids FROM versions v"
            " JOIN documents d ON d.live_version_id = v.id AND d.id = v.document_id"
            " WHERE v.status = 'ready' AND embedded_count < chunk_count AND v.id::text NOT IN"
            " (SELECT args ->> 'version_id' FROM procrastinate_jobs WHERE task_name = %s) GROUP BY 1",
            [queues.EMBED],
        )
        for row in waiting:
            due = [each for each in row["ids"] if self._retries.get(each, (0, 0))[0] <= time.monotonic()]
            if due and await self._answers(row["kb_id"]):
                for version_id in due:
                    # A text that a working server keeps refusing must not be paid for four times a minute.
                    pause = self._retries.get(version_id, (0, _FIRST_RETRY_SECONDS))[1]
                    self._retries[version_id] = (time.monotonic() + pause, min(2 * pause, _LONGEST_RETRY_SECONDS))
                    await queues.queue_embedding(self.db, version_id, queues.Urgency.BULK)

    async def _answers(self, base_id: int) -> bool:
        try:
            chosen = await spaces.for_indexing(self.db, self.models.embedders, base_id)
            if chosen and chosen[0].is_remote:
                await chosen[1].embed_passages(["A short test."])
        except Unavailable:
            return False
        return chosen is not None

    async def _embed(self, version: Version, after: int) -> _Batch:
        try:
            chosen = await spaces.for_indexing(self.db, self.models.embedders, version.kb_id)
            if chosen is None:
                return _Batch()
            space, embedder = chosen
            rows = await self.db.rows(
                f"{INDEXED_TEXTS} WHERE c.version_id = %(version)s AND c.position > %(after)s AND {UNEMBEDDED}"
                " ORDER BY c.position LIMIT %(limit)s",
                {"version": version.id, "after": after, "space": space.id, "limit": CHUNKS_PER_JOB},
            )
            vectors = await embedder.embed_passages([as_indexed(row) for row in rows]) if rows else None
        except Unavailable as error:
            if error.message == DATABASE_DOWN:
                raise
            return _Batch(failure=error.message)
        if len(rows) < CHUNKS_PER_JOB:
            self._retries.pop(version.id, None)
        return _Batch(space, rows, vectors)


async def note_vectors(tx: Database, version_id: int, *, complete: bool, warn: bool = False) -> None:
    """A ready version whose count falls short is taken up by `queue_missing`."""
    await tx.execute(
        """
        UPDATE versions SET embedded_count = CASE WHEN %(complete)s THEN chunk_count ELSE 0 END, warnings = (
            SELECT coalesce(jsonb_agg(kept), '[]') FROM jsonb_array_elements(warnings) kept WHERE kept <> %(warning)s
        ) || %(added)s WHERE id = %(id)s
        """,
        {
            "complete": complete,
            "warning": Jsonb(_AWAITING_VECTORS.to_json()),
            "added": Jsonb([_AWAITING_VECTORS.to_json()] if warn else []),
            "id": version_id,
        },
    )
    if complete:
        await tx.execute(
            "UPDATE ingestion_steps SET warnings = '[]' WHERE version_id = %s AND name = 'index'", [version_id]
        )


async def _store(tx: Database, batch: _Batch) -> int:
    if batch.space is None or batch.vectors is None:
        return 0
    stored = await vector_index.stage(tx, batch.space, {row["id"]: row["text"] for row in batch.rows}, batch.vectors)
    await vector_index.publish(tx, [row["id"] for row in batch.rows])
    return stored


async def _finish(tx: Database, version: Version, batch: _Batch) -> None:
    if not version.is_live:
        await publishing.make_live(tx, version)
    await tx.execute("UPDATE versions SET status = 'ready' WHERE id = %s", [version.id])
    # A chunk before this batch may have been edited while the embedder was away.
    complete = batch.space is not None and not await tx.value(
        f"SELECT 1 FROM chunks c WHERE version_id = %(version)s AND {UNEMBEDDED} LIMIT 1",
        {"version": version.id, "space": batch.space.id},
    )
    await note_vectors(tx, version.id, complete=complete, warn=batch.failure is not None)
    await builds.document_changed(tx, version.kb_id, version.document_id)
    if version.status == "embedding" and (await base_settings.load(tx, version.kb_id)).enhances:
        await queues.queue_enhancing(tx, version.id)

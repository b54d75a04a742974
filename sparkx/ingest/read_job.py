"""The job that turns a stored original into chunks. A new document is found by keywords as soon as it ends."""

import asyncio
import time
from dataclasses import dataclass, field

from psycopg.types.json import Jsonb

from sparkx.core.content import ParsedDocument
from sparkx.core.errors import SparkXError, Unavailable
from sparkx.core.settings import Settings
from sparkx.core.tasks import end
from sparkx.core.text import Text, counted, joined
from sparkx.ingest import queues
from sparkx.ingest.child_process import ChildProcess, Handlers
from sparkx.ingest.chunking import ChunkSettings
from sparkx.ingest.describing import Describer
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.reading import Order, Reading, read
from sparkx.knowledge import base_settings, chunks, publishing, steps, vector_index, versions
from sparkx.knowledge.base_settings import IngestSettings
from sparkx.knowledge.steps import Step
from sparkx.knowledge.versions import Version
from sparkx.models.gateway import Models
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import DATABASE_DOWN, Database

_REPORT_SECONDS = 0.5


@dataclass
class _Progress:
    share: float = 0
    began: float = field(default_factory=time.perf_counter)

    @property
    def milliseconds(self) -> float:
        return 1000 * (time.perf_counter() - self.began)

    def note(self, done: int, total: int) -> None:
        self.share = min(1, done / total) if total else 0


@dataclass(frozen=True)
class ReadJob:
    db: Database
    blobs: Blobs
    models: Models
    settings: Settings
    child: ChildProcess

    async def run(self, version_id: int, urgency: int) -> None:
        version = await versions.get(self.db, version_id)
        if version is None or not await self._begin(version):
            return
        chosen, progress = await base_settings.load(self.db, version.kb_id), _Progress()
        describer = Describer(self.db, self.models, version)
        try:
            reading = await self._while_wanted(
                version, asyncio.create_task(self._read(version, chosen, progress, describer)), progress
            )
            async with versions.locked(self.db, version) as (tx, current):
                if reading and current and current.status == "reading":
                    await _store(tx, current, reading, chosen, describer)
                    await queues.queue_embedding(tx, version_id, urgency)
        except SparkXError as error:
            if isinstance(error, Unavailable) and error.message == DATABASE_DOWN:
                raise
            async with versions.locked(self.db, version) as (tx, current):
                if current and current.status == "reading":
                    await steps.record(tx, version_id, Step("parse", "running", progress.milliseconds))
                    await versions.end_early(tx, version_id, joined([error.message, *describer.warnings]))

    async def _begin(self, version: Version) -> bool:
        """One statement, which spares each document a wait for the base's lock while vectors are being written."""
        return bool(
            await self.db.execute(
                """
                WITH begun AS (
                    UPDATE versions SET status = 'reading' WHERE id = %s AND status IN ('queued', 'reading')
                    RETURNING id
                )
                UPDATE ingestion_steps SET status = 'running' FROM begun WHERE version_id = begun.id AND name = 'parse'
                """,
                [version.id],
            )
        )

    async def _while_wanted(
        self, version: Version, task: "asyncio.Task[Reading]", progress: _Progress
    ) -> Reading | None:
        """Records the progress, and ends the parser when the document is cancelled, replaced or deleted."""
        try:
            while not (await asyncio.wait([task], timeout=_REPORT_SECONDS))[0]:
                if not await self.db.execute(
                    "UPDATE versions v SET read_share = %s FROM documents d"
                    " WHERE v.id = %s AND status = 'reading' AND d.id = document_id AND d.latest_version_id = v.id",
                    [progress.share, version.id],
                ):
                    return None
            return task.result()
        finally:
            await end(task)

    async def _read(
        self, version: Version, chosen: IngestSettings, progress: _Progress, describer: Describer
    ) -> Reading:
        path, limits, embedder = (
            await self.blobs.fetch(version.blob),
            self.settings,
            await self.models.embedders.of_base(version.kb_id),
        )
        parsed = await self._through_mineru(version, progress) if chosen.pdf_parser == "mineru" else None

        async def note_progress(done: int, total: int) -> None:
            progress.note(done, total)

        def all_fit(texts: list[str]) -> bool:
            return embedder is None or all(embedder.count_tokens(text) <= embedder.max_tokens for text in texts)

        async def fits(texts: list[str]) -> bool:
            return await asyncio.to_thread(all_fit, texts)

        options = ParseOptions(chosen.ocr, limits.max_pages, limits.max_rows, limits.max_unpacked_mb * 1024 * 1024)
        order = Order(path, version.name, version.format, options, chunk_settings(chosen), parsed, chosen.pictures)
        handlers: Handlers = {"progress": note_progress, "fits": fits, "describe": describer.describe}
        return await self.child.call(read, order, handlers=handlers)

    async def _through_mineru(self, version: Version, progress: _Progress) -> ParsedDocument | None:
        """None unless the file is really a PDF, whatever its name says."""
        from sparkx.ingest.mineru import original, parse_pdf

        path = await self.blobs.fetch(version.blob)
        if not await self.child.call(original.is_pdf, path, version.format):
            return None
        return await parse_pdf(self.child, path, version.name, self.settings, progress.note)


def chunk_settings(chosen: IngestSettings) -> ChunkSettings:
    """Raises `InvalidInput` when the sizes do not fit together."""
    return ChunkSettings(chosen.chunk_size, chosen.chunk_overlap, chosen.parent_size)


async def _lost_corrections(tx: Database, version: Version) -> list[Text]:
    count = await tx.value(
        "SELECT count(*) FROM chunks WHERE version_id = %s AND (edited OR NOT enabled)", [version.live_version_id]
    )
    lost = Text(
        f"Changes by hand to {counted(count, 'chunk')} stay with the earlier version. /doc versions can restore it.",
        f"对 {count} 个片段的手动修改保留在旧版本中。可用 /doc versions 恢复。",
    )
    return [lost] if count else []


async def _store(
    tx: Database, version: Version, reading: Reading, chosen: IngestSettings, describer: Describer
) -> None:
    began, outline = time.perf_counter(), reading.outline
    warnings, lost = [*outline.warnings, *describer.warnings], await _lost_corrections(tx, version)
    chunk_count = sum(len(parent.chunks) for parent in reading.parents)
    await tx.execute(
        "UPDATE versions SET status = 'embedding', title = %s, markdown = %s, page_count = %s, unread_pages = %s,"
        " warnings = %s, metadata = %s, format = %s, chunk_count = %s, read_share = 1 WHERE id = %s",
        [
            outline.title,
            reading.markdown,
            outline.page_count,
            list(outline.unread_pages),
            Jsonb([warning.to_json() for warning in (*warnings, *lost)]),
            Jsonb(dict(outline.metadata)),
            reading.format,
            chunk_count,
            version.id,
        ],
    )
    await chunks.store(tx, version.id, outline.title, reading.parents)
    if version.format == "qa":
        # The question alone is the closest match for someone who asks it.
        first = await tx.value("SELECT min(id) FROM parents WHERE version_id = %s", [version.id])
        await chunks.add_hint(tx, version.id, first, outline.title)
    reused = (
        await vector_index.stage_unchanged(tx, version.id, version.live_version_id) if version.live_version_id else 0
    )
    if version.live_version_id is None:
        await publishing.make_live(tx, version)
    found = {"pages": outline.page_count or 0, "blocks": reading.block_count, "tables": reading.table_count}
    await steps.record(
        tx,
        version.id,
        Step("parse", "done", reading.parse_milliseconds, found | describer.counts, warnings),
        Step(
            "chunk", "done", reading.chunk_milliseconds, {"parents": len(reading.parents), "chunks": chunk_count}, lost
        ),
        Step("enrich", "done", reading.enrich_milliseconds, {"fields": len(outline.metadata)}),
        Step("enhance", "waiting" if chosen.enhances else "skipped"),
        Step("index", "running", 1000 * (time.perf_counter() - began), {"reused": reused}),
    )

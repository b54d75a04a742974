"""The jobs that turn a stored original into searchable chunks.

A new document is found by keywords as soon as it is read, while its vectors follow. A changed one is swapped in only
when it is complete, and until then the earlier version answers.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import PurePosixPath

from sparkx.core.content import Parent, ParsedDocument
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.ingest.chunking import ChunkSettings, chunk
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers import parse
from sparkx.knowledge import originals, vector_index, versions
from sparkx.knowledge.versions import Version
from sparkx.models.embedder import Embedder
from sparkx.models.gateway import Models
from sparkx.storage import jobs
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

READ_JOB = "ingest.read"
EMBED_JOB = "ingest.embed"

# A job embeds this many chunks and queues another for the rest, so a huge file cannot hold up a small one.
_CHUNKS_PER_JOB = 32
_SWEEP_SECONDS = 60
# The title is indexed with every chunk, so it must leave the embedder room for the chunk.
_LONGEST_TITLE = 100

_GAVE_UP = Text(
    f"Indexing failed {jobs.MAX_ATTEMPTS} times; the server's log has the cause. Add the file again to retry.",
    f"索引已失败 {jobs.MAX_ATTEMPTS} 次，原因见服务器日志。重新添加该文件即可重试。",
)


class Pipeline:
    def __init__(self, db: Database, blobs: Blobs, models: Models) -> None:
        self._db = db
        self._blobs = blobs
        self._models = models

    async def work(self) -> None:
        """Be a worker until cancelled."""
        kinds = [
            jobs.JobKind(READ_JOB, self._read, self._give_up, concurrency=2),
            # More than one, so that the embedder has work while another job writes its vectors.
            jobs.JobKind(EMBED_JOB, self._embed, self._give_up, concurrency=3),
        ]
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(jobs.work(self._db, kinds))
            tasks.create_task(jobs.repeat(lambda: originals.sweep(self._db, self._blobs), _SWEEP_SECONDS))
            tasks.create_task(self._queue_missing_vectors())

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Be a worker in the background."""
        worker = asyncio.create_task(self.work())
        try:
            yield
        finally:
            worker.cancel()
            with suppress(asyncio.CancelledError):
                await worker

    async def _read(self, version_id: int, urgency: int) -> None:
        version = await versions.get(self._db, version_id)
        if version is None or version.status not in ("queued", "reading"):
            return
        await self._db.execute(
            "UPDATE versions SET status = 'reading' WHERE id = %s AND status = 'queued'", [version_id]
        )
        try:
            parsed, title, parents = await asyncio.to_thread(
                self._parse_and_chunk, version, await self._models.embedder()
            )
        except InvalidInput as error:
            await self._fail(version, error.message)
            return
        markdown = await asyncio.to_thread(to_markdown, parsed)
        async with versions.locked(self._db, version) as (tx, current):
            if current and current.status == "reading":
                await versions.store_chunks(tx, current, parsed, title, markdown, parents)
                await versions.set_status(tx, version_id, "embedding")
                if current.live_version_id is None:
                    await versions.make_live(tx, current)
                await jobs.enqueue(tx, EMBED_JOB, priority=urgency, version_id=version_id, urgency=urgency)

    def _parse_and_chunk(self, version: Version, embedder: Embedder | None) -> tuple[ParsedDocument, str, list[Parent]]:
        parsed = parse(self._blobs.path(version.blob), version.format)
        title = _title(version, parsed)[:_LONGEST_TITLE]
        return parsed, title, chunk(parsed, title, ChunkSettings(), _fits(embedder) if embedder else None)

    async def _embed(self, version_id: int, urgency: int) -> None:
        version = await versions.get(self._db, version_id)
        if version is None or version.status not in ("embedding", "ready"):
            return
        embedder = await self._models.embedder()
        space = await vector_index.ensure_space(self._db, embedder) if embedder else None
        texts = await versions.unembedded_texts(self._db, version_id, space, _CHUNKS_PER_JOB) if space else {}
        vectors = await embedder.embed_passages(list(texts.values())) if embedder and texts else None
        async with versions.locked(self._db, version) as (tx, current):
            if current is None or current.status not in ("embedding", "ready"):
                return
            if space and vectors is not None:
                await vector_index.stage(tx, space, list(texts), vectors)
            if current.is_live:
                await vector_index.publish(tx, current.kb_id, current.document_id, version_id)
            if space and await versions.count_embedded(tx, version_id, space):
                await jobs.enqueue(tx, EMBED_JOB, priority=urgency, version_id=version_id, urgency=urgency)
                return
            if not current.is_live:
                await versions.make_live(tx, current)
            await versions.set_status(tx, version_id, "ready")

    async def _give_up(self, version_id: int, urgency: int) -> None:
        if version := await versions.get(self._db, version_id):
            await self._fail(version, _GAVE_UP)

    async def _fail(self, version: Version, reason: Text) -> None:
        async with versions.locked(self._db, version) as (tx, current):
            if current and current.status != "ready":
                await versions.set_status(tx, version.id, "failed", reason)

    async def _queue_missing_vectors(self) -> None:
        if embedder := await self._models.embedder():
            space = await vector_index.ensure_space(self._db, embedder)
            for version_id in await versions.ready_without_vectors(self._db, space):
                await jobs.enqueue(self._db, EMBED_JOB, version_id=version_id, urgency=0)


def _title(version: Version, parsed: ParsedDocument) -> str:
    """People ask by a file's name as well as by its title, but a record's name is only an id."""
    if version.format == "record":
        return parsed.title
    stem = PurePosixPath(version.name).stem
    return parsed.title if stem.casefold() in parsed.title.casefold() else f"{stem} {parsed.title}".strip()


def _fits(embedder: Embedder) -> Callable[[str], bool]:
    return lambda text: embedder.count_tokens(text) <= embedder.max_tokens

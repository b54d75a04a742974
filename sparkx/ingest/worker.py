"""The worker: runs every kind of job, and the rounds that keep anything from waiting for ever."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from sparkx.core.errors import DiskFull
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest import keyword_job, queues
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.embed_job import EmbedJob
from sparkx.ingest.enhance_job import EnhanceJob
from sparkx.ingest.read_job import ReadJob
from sparkx.ingest.reindex_job import ReindexJob
from sparkx.knowledge import originals, spaces, versions
from sparkx.knowledge.documents import IN_PROGRESS
from sparkx.models.gateway import Models
from sparkx.storage import jobs
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

_ROUND_SECONDS = 15

_GAVE_UP = Text(
    f"Indexing failed {jobs.MAX_ATTEMPTS} times; the server's log has the cause. /doc retry tries again.",
    f"索引已失败 {jobs.MAX_ATTEMPTS} 次，原因见服务器日志。可用 /doc retry 重试。",
)


@dataclass(frozen=True)
class Worker:
    """`small_model` names the chat model for summaries. The last two are the work of other parts of SparkX."""

    db: Database
    blobs: Blobs
    models: Models
    settings: Settings
    small_model: Callable[[], Awaitable[str | None]]
    other_kinds: Sequence[jobs.JobKind] = ()
    other_rounds: Sequence[Callable[[], Awaitable[object]]] = ()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Work in the background."""
        working = asyncio.create_task(self._work())
        try:
            yield
        finally:
            working.cancel()
            with suppress(asyncio.CancelledError):
                await working

    async def _work(self) -> None:
        embedding, enhancing = EmbedJob(self.db, self.models), EnhanceJob(self.db, self.models, self.small_model)
        reindexing, keywords = ReindexJob(self.db, self.models), keyword_job.KeywordJob(self.db)
        kinds = [
            # More than one, so that the embedder has work while another job writes its vectors.
            jobs.JobKind(queues.EMBED, partial(self._embed, embedding), self._give_up, concurrency=4),
            jobs.JobKind(queues.ENHANCE, enhancing.run, enhancing.give_up, concurrency=2),
            jobs.JobKind(queues.REINDEX, reindexing.run, reindexing.give_up),
            jobs.JobKind(keyword_job.KIND, keywords.run, keywords.give_up),
            *self.other_kinds,
        ]
        async with AsyncExitStack() as children, asyncio.TaskGroup() as tasks:
            for name in (queues.READ_DROPPED, queues.READ_PAGES, queues.READ_TEXT):
                child = await children.enter_async_context(aclosing(ChildProcess(self.settings)))
                reading = ReadJob(self.db, self.blobs, self.models, self.settings, child)
                kinds.append(jobs.JobKind(name, reading.run, self._give_up))
            tasks.create_task(jobs.repeat(lambda: jobs.work(self.db, kinds), pause_seconds=1))
            for catch_up in (embedding.queue_missing, reindexing.resume, lambda: spaces.build_graphs(self.db)):
                tasks.create_task(jobs.repeat(catch_up, _ROUND_SECONDS))
            tasks.create_task(jobs.repeat(keywords.resume, _ROUND_SECONDS))
            tasks.create_task(jobs.repeat(lambda: asyncio.to_thread(self.blobs.tidy), 20 * _ROUND_SECONDS))
            for step in (lambda: originals.sweep(self.db, self.blobs), self._requeue_orphans, *self.other_rounds):
                tasks.create_task(jobs.repeat(step, _ROUND_SECONDS))

    async def _embed(self, job: EmbedJob, version_id: int, **arguments: int) -> None:
        try:
            await job.run(version_id, **arguments)
        except DiskFull as error:
            await self._fail(version_id, error.message)

    async def _give_up(self, version_id: int, **_: int) -> None:
        await self._fail(version_id, _GAVE_UP)

    async def _fail(self, version_id: int, cause: Text) -> None:
        if version := await versions.get(self.db, version_id):
            async with versions.locked(self.db, version) as (tx, current):
                if current and current.status in IN_PROGRESS:
                    await versions.end_early(tx, version_id, cause)

    async def _requeue_orphans(self) -> None:
        """A job is queued with its data, but can still be lost, say to a database outage on its last attempt."""
        for row in await self.db.rows(
            """
            SELECT id, status, format FROM versions v WHERE status IN ('queued', 'reading', 'embedding')
            AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE args ->> 'version_id' = v.id::text)
            """
        ):
            if row["status"] == "embedding":
                await queues.queue_embedding(self.db, row["id"], queues.Urgency.BULK)
            else:
                await queues.queue_reading(self.db, row["id"], row["format"], queues.Urgency.BULK)

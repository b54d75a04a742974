"""Durable background jobs, on procrastinate. A job runs at least once, so every handler is idempotent."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from psycopg.types.json import Jsonb

from sparkx.core.tasks import cancellable
from sparkx.storage.database import Database

if TYPE_CHECKING:
    import procrastinate

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2
STALLED_SECONDS = 10
MAX_ATTEMPTS = 5


@dataclass(frozen=True)
class JobKind:
    """`run` and `give_up` take the job's arguments. Each kind has a queue of its own, so none starves another."""

    name: str
    run: Callable[..., Awaitable[None]]
    give_up: Callable[..., Awaitable[None]]
    concurrency: int = 1


async def enqueue(db: Database, kind: str, *, priority: int = 0, lane: str | None = None, **arguments: Any) -> None:
    """Given a transaction, the job exists only if that commits. A higher priority goes first.

    The jobs of one `lane` run one at a time, in order.
    """
    from procrastinate import PsycopgConnector
    from procrastinate.jobs import Job
    from procrastinate.manager import JobManager

    job = Job(queue=kind, task_name=kind, priority=priority, task_kwargs=arguments, lock=lane, queueing_lock=None)
    async with db.connection() as connection:
        await JobManager(PsycopgConnector()).defer_job_async(job, connection=connection)


async def exists(db: Database, *kinds: str, unstarted: bool = False, **arguments: int) -> bool:
    """Whether a job of one of these kinds has these arguments, and waits or, unless `unstarted`, runs."""
    return bool(
        await db.value(
            "SELECT 1 FROM procrastinate_jobs WHERE task_name = ANY(%s) AND args @> %s AND (status = 'todo' OR NOT %s)"
            " LIMIT 1",
            [list(kinds), Jsonb(arguments), unstarted],
        )
    )


async def worker_is_alive(db: Database) -> bool:
    return bool(
        await db.value(
            "SELECT 1 FROM procrastinate_workers WHERE last_heartbeat > now() - make_interval(secs => %s) LIMIT 1",
            [STALLED_SECONDS],
        )
    )


async def work(db: Database, kinds: Sequence[JobKind]) -> None:
    """Run jobs until cancelled, outlasting restarts of the database."""
    import procrastinate

    # It warns about apps made outside a module, which matters only to its own command line.
    logging.getLogger("procrastinate.blueprints").setLevel(logging.ERROR)
    connector = procrastinate.PsycopgConnector(conninfo=db.pool.conninfo, min_size=1, max_size=4)
    app = procrastinate.App(connector=connector)
    for kind in kinds:
        _register(app, db, kind)
    async with app.open_async(), asyncio.TaskGroup() as tasks:
        tasks.create_task(repeat(lambda: _rescue_stalled(app, db), HEARTBEAT_SECONDS))
        for kind in kinds:
            tasks.create_task(_serve_queue(app, kind))


async def repeat(step: Callable[[], Awaitable[object]], pause_seconds: float) -> None:
    """Run `step` until cancelled. A failure is logged, and the next round tries again."""
    while True:
        try:
            await cancellable(step())
        except Exception as error:  # noqa: BLE001
            logger.warning("Background work failed and will be tried again: %s", error)
        await asyncio.sleep(pause_seconds)


def _register(app: "procrastinate.App", db: Database, kind: JobKind) -> None:
    import procrastinate

    retry = procrastinate.RetryStrategy(max_attempts=2 * MAX_ATTEMPTS, linear_wait=1, retry_exceptions={Exception})

    @app.task(name=kind.name, queue=kind.name, pass_context=True, retry=retry)
    async def run(context: procrastinate.JobContext, /, **arguments: Any) -> None:
        # Checked before the work, because a job that kills its worker never gets to report a failure.
        if context.job.attempts >= MAX_ATTEMPTS:
            await kind.give_up(**arguments)
            return
        try:
            await kind.run(**arguments)
        except asyncio.CancelledError:
            # A shutdown is not the job's fault, so it goes back as a new job with all its attempts.
            await enqueue(db, kind.name, priority=context.job.priority, **arguments)
            raise
        except Exception:
            logger.exception("The job %s failed on attempt %d", kind.name, context.job.attempts + 1)
            raise


async def _serve_queue(app: "procrastinate.App", kind: JobKind) -> None:
    await repeat(
        lambda: app.run_worker_async(
            queues=[kind.name],
            concurrency=kind.concurrency,
            delete_jobs="always",
            install_signal_handlers=False,
            shutdown_graceful_timeout=0.5,
            fetch_job_polling_interval=1,
            update_heartbeat_interval=HEARTBEAT_SECONDS,
            stalled_worker_timeout=STALLED_SECONDS,
        ),
        pause_seconds=1,
    )


async def _rescue_stalled(app: "procrastinate.App", db: Database) -> None:
    # A worker frozen inside a transaction still holds its locks, and its successor would wait for them for ever.
    await db.execute(
        """
        SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'sparkx' AND wait_event_type = 'Client'
          AND state_change < now() - make_interval(secs => %s)
          AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')
        """,
        [2 * STALLED_SECONDS],
    )
    for job in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=STALLED_SECONDS):
        await app.job_manager.retry_job(job)

"""Queues, latency and cost of the whole install, read from the database, so every process gives the same figures."""

from dataclasses import dataclass

from sparkx.storage.database import Database

RECENT_TURNS = 1000

# A job that waits out a pause before its next attempt is late only from the end of that pause.
_JOBS = """
    SELECT queue_name AS name, count(*) FILTER (WHERE status = 'todo') AS waiting,
           count(*) FILTER (WHERE status = 'doing') AS running,
           greatest(0, extract(epoch FROM now() - min(coalesce(
               scheduled_at, (SELECT min(at) FROM procrastinate_events WHERE job_id = j.id)
           )) FILTER (WHERE status = 'todo')))::float8 AS oldest_seconds
    FROM procrastinate_jobs j WHERE status IN ('todo', 'doing') GROUP BY 1 ORDER BY 1
"""
_RUNS = """
    SELECT 'runs' AS name, count(*) FILTER (WHERE status = 'queued') AS waiting,
           count(*) FILTER (WHERE status = 'running') AS running,
           greatest(0, extract(epoch FROM now() - min(updated_at) FILTER (WHERE status = 'queued')))::float8
           AS oldest_seconds
    FROM runs WHERE status IN ('queued', 'running')
"""
_LATENCY = """
    SELECT count(*) AS turns,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY milliseconds) AS p50_ms,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY milliseconds) AS p95_ms,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY first_token_ms) AS first_token_p50_ms,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY first_token_ms) AS first_token_p95_ms
    FROM (SELECT milliseconds, first_token_ms FROM traces
          WHERE milliseconds IS NOT NULL AND created_at > now() - interval '1 day'
          ORDER BY created_at DESC LIMIT %s) recent
"""


@dataclass(frozen=True, slots=True)
class Queue:
    name: str
    waiting: int
    running: int
    oldest_seconds: float


@dataclass(frozen=True, slots=True)
class Latency:
    turns: int
    p50_ms: float | None
    p95_ms: float | None
    first_token_p50_ms: float | None
    first_token_p95_ms: float | None


async def job_queues(db: Database) -> list[Queue]:
    """Those that are not empty."""
    return await db.records(Queue, _JOBS)


async def all_jobs(db: Database) -> Queue:
    queues = await job_queues(db)
    oldest = max((each.oldest_seconds for each in queues), default=0)
    return Queue("jobs", sum(each.waiting for each in queues), sum(each.running for each in queues), oldest)


async def runs(db: Database) -> Queue:
    return (await db.records(Queue, _RUNS))[0]


async def latency(db: Database) -> Latency:
    """Of the latest turns of the past day."""
    return (await db.records(Latency, _LATENCY, [RECENT_TURNS]))[0]

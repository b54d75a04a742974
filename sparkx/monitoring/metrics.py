"""Prometheus metrics. A label's values are fixed words, or the names that admins gave to models."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

import psutil
import psycopg
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from sparkx import __version__
from sparkx.core.errors import Unavailable
from sparkx.core.metering import ModelCall
from sparkx.core.tracing import STAGES
from sparkx.core.watching import EndedTurn
from sparkx.models.health import HealthReport
from sparkx.monitoring import load
from sparkx.services import Services
from sparkx.storage import jobs

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
# Prometheus gives up on a scrape after ten seconds.
_DATABASE_SECONDS = 5


class Metrics:
    """Counts what this process does while it is a watcher."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._registry = CollectorRegistry()
        self._turns = self._counter("turns", "Turns that have ended.", "route", "status")
        self._whole = self._histogram("turn", "From the start of a turn to its stored answer.", "route")
        self._first = self._histogram("first_token", "From the start of a turn to its first token.", "route")
        self._stages = self._histogram("stage", "Time in each stage of a turn.", "stage")
        self._calls = self._counter("model_calls", "Calls to models.", "model", "outcome")
        self._call_time = self._histogram("model_call", "Time in calls to chat and vision models.", "model")
        self._tokens = self._counter("model_tokens", "Tokens that models read and wrote.", "model", "direction")
        self._cost = self._counter("model_cost", "Cost, in the currency of the models' prices.", "model")

    def turn_ended(self, turn: EndedTurn) -> None:
        self._turns.labels(turn.route, turn.status).inc()
        self._whole.labels(turn.route).observe(turn.milliseconds / 1000)
        if turn.trace.first_token is not None:
            self._first.labels(turn.route).observe(turn.trace.first_token / 1000)
        for span in turn.trace.spans:
            # The nodes of a flow have names that its author chose.
            self._stages.labels(span.name if span.name in STAGES else "node").observe(span.milliseconds / 1000)

    def calls_ended(self, calls: Sequence[ModelCall]) -> None:
        for call in calls:
            self._calls.labels(call.model, "ok" if call.succeeded else "failed").inc()
            self._tokens.labels(call.model, "input").inc(max(call.input_tokens, 0))
            self._tokens.labels(call.model, "output").inc(max(call.output_tokens, 0))
            if call.cost is not None:
                self._cost.labels(call.model).inc(max(call.cost, 0))
            if call.request:
                self._call_time.labels(call.model).observe(call.request.ended - call.request.began)

    async def scrape(self) -> bytes:
        families = [*self._registry.collect(), *_of_process(self._services)]
        try:
            async with asyncio.timeout(_DATABASE_SECONDS):
                shared = await _of_install(self._services)
        except (Unavailable, psycopg.Error, TimeoutError):
            shared = []
        families += [*shared, _gauge("database_up", "Whether the database answers.", bool(shared))]
        return generate_latest(_Collected(families))

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"sparkx_{name}", meaning, labels, registry=self._registry)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(f"sparkx_{name}_seconds", meaning, labels, registry=self._registry, buckets=_SECONDS)


class _Collected:
    def __init__(self, families: Sequence[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _of_process(services: Services) -> Iterator[Metric]:
    process, pool = psutil.Process(), services.db.pool.get_stats()
    yield _gauges("info", "The version of SparkX.", ["version"], [([__version__], 1)])
    yield GaugeMetricFamily("process_resident_memory_bytes", "Resident memory.", process.memory_info().rss)
    yield CounterMetricFamily("process_cpu_seconds", "Processor time.", sum(process.cpu_times()[:2]))
    idle = pool["pool_available"]
    states = [(["busy"], pool["pool_size"] - idle), (["idle"], idle)]
    yield _gauges("pool_connections", "Connections to the database.", ["state"], states)
    yield _gauge("pool_limit", "The most connections in the pool.", pool["pool_max"])
    yield _gauge("pool_waiting", "Queries that wait for a connection.", pool["requests_waiting"])
    gate, peers = services.admission, services.db.peers
    questions = [(["answering"], gate.answering), (["waiting"], gate.waiting)]
    yield _gauges("questions", "Questions in this process.", ["state"], questions)
    yield CounterMetricFamily("sparkx_questions_refused", "Questions that were told it is busy.", gate.refused)
    if peers.is_configured:
        yield _gauge("redis_up", "Whether Redis answers.", peers.is_up)


async def _of_install(services: Services) -> list[Metric]:
    db, models = services.db, services.models
    queues, runs, reports = await load.job_queues(db), await load.runs(db), await models.health.reports()
    depths = [([each.name, state], getattr(each, state)) for each in queues for state in ("waiting", "running")]
    ages = [([each.name], each.oldest_seconds) for each in queues]
    breakers = [
        ([record.name, state], reports.get(record.name, HealthReport()).state == state)
        for record in await models.store.all()
        for state in ("closed", "half-open", "open")
    ]
    return [
        _gauges("jobs", "Jobs in each queue that has any.", ["queue", "state"], depths),
        _gauges("oldest_job_seconds", "How long the oldest job has waited.", ["queue"], ages),
        _gauges("runs", "Runs under way.", ["state"], [(["waiting"], runs.waiting), (["running"], runs.running)]),
        _gauge("oldest_run_seconds", "How long the oldest run has waited to begin.", runs.oldest_seconds),
        _gauge("worker_up", "Whether any worker is alive.", await jobs.worker_is_alive(db)),
        _gauges("model_breaker", "1 for the state that each model's breaker is in.", ["model", "state"], breakers),
    ]


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"sparkx_{name}", meaning, value)


def _gauges(name: str, meaning: str, labels: list[str], samples: Iterable[tuple[list[str], float]]) -> Metric:
    family = GaugeMetricFamily(f"sparkx_{name}", meaning, labels=labels)
    for values, value in samples:
        family.add_metric(values, value)
    return family

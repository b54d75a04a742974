"""The long-lived parts of one SparkX process, built once from its settings and passed to whatever needs them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from sparkx.agents import turn
from sparkx.agents.memory.upkeep import Upkeep
from sparkx.agents.recovery import Recovery
from sparkx.agents.settings import default_small_model
from sparkx.connectors import kept
from sparkx.conversations.retention import Sweeper
from sparkx.core.admission import Admission
from sparkx.core.settings import Settings
from sparkx.graph.communities.refreshing import Refresher
from sparkx.graph.extract_job import ExtractJob
from sparkx.graph.stores.choosing import open_stores
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.intake import Intake
from sparkx.ingest.sync import Sync
from sparkx.ingest.worker import Worker
from sparkx.models.embedder import Embedder
from sparkx.models.gateway import Models
from sparkx.runs import idempotency, journal
from sparkx.runs.store import FLOW
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database, open_database
from sparkx.storage.peers import open_peers
from sparkx.storage.secrets import Secrets
from sparkx.tools.toolbox import Toolbox
from sparkx.workflows import running, sweeping
from sparkx.workflows.as_tools import FlowTools


@dataclass(frozen=True)
class Services:
    settings: Settings
    db: Database
    secrets: Secrets
    blobs: Blobs
    models: Models
    intake: Intake
    sync: Sync
    worker: Worker
    # For parsing that a person is waiting for, such as drawing a page.
    child: ChildProcess
    tools: Toolbox
    admission: Admission


@dataclass(frozen=True)
class _Runtime:
    db: Database
    models: Models
    tools: Toolbox
    secrets: Secrets
    settings: Settings
    admission: Admission


@asynccontextmanager
async def open_services(settings: Settings, conninfo: str, embedder: Embedder | None = None) -> AsyncIterator[Services]:
    """`conninfo` comes from `ready_database`. An `embedder` that is loaded already replaces the configured one."""
    secrets, blobs = Secrets.of(settings), Blobs.of(settings)
    redis_url = settings.redis_url.get_secret_value() if settings.redis_url else None
    admission = Admission(settings.max_answers, settings.max_waiting)
    async with (
        open_peers(redis_url, secrets.derive("peers").hex()[:12] if redis_url else "") as peers,
        open_database(conninfo, peers) as db,
        aclosing(Models(db, settings, secrets, embedder=embedder)) as models,
        aclosing(ChildProcess(settings, background=False)) as child,
        aclosing(Toolbox(db, blobs, secrets, models, child, settings)) as tools,
        open_stores(db, models, settings) as store_rounds,
    ):
        intake = Intake(db, blobs, settings)
        sync = Sync(db, intake, settings)
        runtime = _Runtime(db, models, tools, secrets, settings, admission)
        tools.flows = FlowTools(runtime)
        recovery = Recovery(runtime, {"agent": partial(turn.go_on, runtime), FLOW: partial(running.go_on, runtime)})
        extracting, refresher = ExtractJob(db, models), Refresher(db, models)
        kinds = [*sync.job_kinds, *Upkeep(db, models).job_kinds, *recovery.job_kinds]
        kinds += [*extracting.job_kinds, refresher.job_kind]
        rounds: list[Callable[[], Awaitable[object]]] = [sync.queue_due, recovery.queue_abandoned, Sweeper(db).sweep]
        rounds += [partial(each.sweep, db) for each in (kept, journal, idempotency, sweeping)]
        rounds += [*store_rounds, extracting.queue_due, refresher.queue_due]
        worker = Worker(db, blobs, models, settings, lambda: default_small_model(db), kinds, rounds)
        yield Services(settings, db, secrets, blobs, models, intake, sync, worker, child, tools, admission)

"""Runs as rows. Each belongs to the person who began it, and is hidden from everybody else, admins included."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, NotFound, SparkXError
from sparkx.core.text import Text
from sparkx.runs.budget import Kind
from sparkx.storage.database import Database

RunStatus = Literal["queued", "running", "needs_input", "finished", "stopped", "failed"]

FLOW = "flow"

# A run whose process has died is taken over after this long.
LEASE_SECONDS = 12
LEASE = f"clock_timestamp() + interval '{LEASE_SECONDS} seconds'"
AT_WORK: tuple[RunStatus, ...] = ("queued", "running")
OPEN: tuple[RunStatus, ...] = (*AT_WORK, "needs_input")

_NO_SUCH_RUN = Text("You have no such run. /run lists yours.", "您没有这个运行。可用 /run 查看。")


class NotWaiting(Conflict):
    code = "not_waiting"

    def __init__(self) -> None:
        super().__init__(
            Text(
                "This is no longer waiting for that answer. Reload the page, or see /run.",
                "此项已不再等待该答复。请刷新页面，或用 /run 查看。",
            )
        )


@dataclass(frozen=True, slots=True)
class Run:
    """`epoch` rises whenever somebody takes it up, and shuts out whoever held it before.

    `error` is the code and message with which it was ended from outside.
    """

    id: UUID
    kind: str
    user_id: int
    conversation_id: UUID | None
    agent: str
    title: str
    status: RunStatus
    message_id: UUID | None
    limits: dict[Kind, int]
    spent: dict[Kind, float]
    state: dict[str, Any]
    epoch: int
    recoveries: int
    stop_wanted: bool
    last_event: int
    error: dict[str, Any] | None
    created_at: datetime


_COLUMNS = ", ".join(each.name for each in fields(Run))


async def create(
    db: Database,
    owner: Principal,
    conversation_id: UUID | None,
    message_id: UUID,
    *,
    agent: str,
    title: str,
    limits: Mapping[Kind, int],
    state: Mapping[str, Any],
    status: RunStatus = "running",
    kind: str = "agent",
) -> Run:
    place = uuid4(), kind, owner.id, conversation_id, message_id
    [run] = await db.records(
        Run,
        "INSERT INTO runs"
        " (id, kind, user_id, conversation_id, message_id, agent, title, limits, state, status, lease_until)"
        f" VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, {LEASE}) RETURNING {_COLUMNS}",
        [*place, agent, title, Jsonb(dict(limits)), Jsonb(dict(state)), status],
    )
    return run


async def get(db: Database, owner: Principal, run_id: UUID | str) -> Run:
    run = await by_id(db, id_from(run_id, _NO_SUCH_RUN))
    if run is None or run.user_id != owner.id:
        raise NotFound(_NO_SUCH_RUN)
    return run


async def by_id(db: Database, run_id: UUID) -> Run | None:
    """For the workers. It checks nobody's access."""
    return await db.record(Run, f"SELECT {_COLUMNS} FROM runs WHERE id = %s", [run_id])


async def progress(db: Database, run_id: UUID) -> tuple[RunStatus, int]:
    """Its status and the number of its last event. It checks nobody's access."""
    for status, last_event in await db.tuples("SELECT status, last_event FROM runs WHERE id = %s", [run_id]):
        return status, last_event
    raise NotFound(_NO_SUCH_RUN)


async def recent(db: Database, owner: Principal, limit: int, offset: int = 0) -> list[Run]:
    """Open ones first, then the newest."""
    return await db.records(
        Run,
        f"SELECT {_COLUMNS} FROM runs WHERE user_id = %s AND conversation_id IS NOT NULL"
        " ORDER BY status <> ALL(%s), created_at DESC LIMIT %s OFFSET %s",
        [owner.id, list(OPEN), limit, offset],
    )


async def count(db: Database, owner: Principal) -> int:
    return int(
        await db.value("SELECT count(*) FROM runs WHERE user_id = %s AND conversation_id IS NOT NULL", [owner.id])
    )


async def running_in(db: Database, owner: Principal, conversation_id: UUID) -> Run | None:
    return await db.record(
        Run,
        f"SELECT {_COLUMNS} FROM runs WHERE conversation_id = %s AND user_id = %s"
        f" AND (status = 'running' OR status = 'queued' AND kind = '{FLOW}') ORDER BY created_at LIMIT 1",
        [conversation_id, owner.id],
    )


async def take_up(db: Database, run: Run, message_id: UUID, state: Mapping[str, Any]) -> Run:
    """Succeeds for only one of those who have read the run as it is."""
    taken = await db.record(
        Run,
        f"UPDATE runs SET status = 'running', epoch = epoch + 1, lease_until = {LEASE}, updated_at = now(),"
        " message_id = %s, state = %s, recoveries = CASE status WHEN 'running' THEN recoveries + 1 ELSE 0 END"
        f" WHERE id = %s AND epoch = %s AND status = %s AND status = ANY(%s) RETURNING {_COLUMNS}",
        [message_id, Jsonb(dict(state)), run.id, run.epoch, run.status, list(OPEN)],
    )
    if taken is None:
        raise NotWaiting
    return taken


async def end(db: Database, run: Run, error: SparkXError | None) -> bool:
    """For a run that nobody holds. False if somebody has taken it up since it was read.

    It uses up an event's number, so that a follower who was told that it waits is also told that it has ended.
    """
    cause = error and Jsonb({"code": error.code, "message": error.message.to_json()})
    return bool(
        await db.execute(
            "UPDATE runs SET status = %s, error = %s, state = '{}', epoch = epoch + 1, updated_at = now(),"
            " last_event = last_event + 1 WHERE id = %s AND epoch = %s AND status = %s",
            ["failed" if error else "stopped", cause, run.id, run.epoch, run.status],
        )
    )


async def abandoned(tx: Database) -> list[tuple[UUID, int]]:
    """The id and epoch of each run whose lease has lapsed, or whose job was lost.

    Its holder, who may only be frozen, is shut out.
    """
    await tx.execute("DELETE FROM runs WHERE status = 'running' AND lease_until < now() AND conversation_id IS NULL")
    return await tx.tuples(
        f"UPDATE runs SET epoch = epoch + 1, lease_until = {LEASE}"
        " WHERE lease_until < clock_timestamp() AND (status = 'running' OR status = 'queued' AND id::text NOT IN ("
        " SELECT args ->> 'run_id' FROM procrastinate_jobs WHERE args ->> 'run_id' IS NOT NULL)) RETURNING id, epoch"
    )


async def ask_to_stop(db: Database, run_id: UUID) -> None:
    await db.execute("UPDATE runs SET stop_wanted = true WHERE id = %s AND status = ANY(%s)", [run_id, list(AT_WORK)])
    db.peers.tell(f"stop {run_id}")


async def delete(db: Database, run_id: UUID) -> None:
    await db.execute("DELETE FROM runs WHERE id = %s", [run_id])


def id_from(given: UUID | str, missing: Text) -> UUID:
    try:
        return UUID(str(given).strip())
    except ValueError:
        raise NotFound(missing) from None

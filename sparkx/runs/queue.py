"""Runs that wait for a worker. They need no connection to the person who asked for them."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.core.errors import TooFrequent
from sparkx.core.text import Text
from sparkx.runs.budget import Kind
from sparkx.runs.store import FLOW, LEASE, NotWaiting, Run, by_id
from sparkx.storage import jobs
from sparkx.storage.database import Database

JOB = "work_on_run"
# A queue of its own, since an agent's run may be waiting for the flow that it called.
FLOW_JOB = "work_on_flow"
MOST_QUEUED = 200

_RETRY_SECONDS = 10


async def require_room(db: Database, owner: Principal) -> None:
    """All runs share the workers, so no account may fill their queue, not even through its end users."""
    queued = await db.value(
        "SELECT count(*) FROM runs r JOIN users u ON u.id = r.user_id"
        " WHERE r.status = 'queued' AND coalesce(u.sponsor_id, u.id) = %s",
        [owner.account.id],
    )
    if queued >= MOST_QUEUED:
        cause = Text(f"{queued} of your runs are waiting to begin.", f"您已有 {queued} 个运行在排队。")
        raise TooFrequent(cause, _RETRY_SECONDS)


async def add(tx: Database, run: Run) -> None:
    """For the transaction that creates it. The runs of one conversation begin in the order in which they came."""
    kind = FLOW_JOB if run.kind == FLOW else JOB
    await jobs.enqueue(tx, kind, lane=str(run.conversation_id or run.id), run_id=str(run.id), epoch=run.epoch)


async def again(
    tx: Database, run: Run, message_id: UUID | None, state: Mapping[str, Any], limits: Mapping[Kind, int]
) -> Run:
    """For a run that waits or has ended. Succeeds for only one of those who have read it as it is."""
    changed = await tx.execute(
        f"UPDATE runs SET status = 'queued', epoch = epoch + 1, lease_until = {LEASE}, updated_at = now(),"
        " stop_wanted = false, error = NULL, message_id = %s, state = %s, limits = %s"
        " WHERE id = %s AND epoch = %s AND status = %s",
        [message_id, Jsonb(dict(state)), Jsonb(dict(limits)), run.id, run.epoch, run.status],
    )
    if not (queued := changed and await by_id(tx, run.id)):
        raise NotWaiting
    await add(tx, queued)
    return queued


async def hand_over(db: Database, run_id: UUID, epoch: int) -> None:
    """Shuts out whoever holds the run at this epoch. A worker goes on from what they have stored."""
    async with db.transaction() as tx:
        if await tx.execute(
            f"UPDATE runs SET status = 'queued', epoch = epoch + 1, lease_until = {LEASE}, updated_at = now()"
            " WHERE id = %s AND epoch = %s AND status = 'running'",
            [run_id, epoch],
        ):
            await jobs.enqueue(tx, JOB, run_id=str(run_id), epoch=epoch + 1)

"""The record of a run's nodes. One that has finished is never run again, whatever a checkpoint says."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal
from uuid import UUID

from psycopg.types.json import Json

from sparkx.access.principal import Principal
from sparkx.core.events import ToolStep
from sparkx.core.text import Text
from sparkx.runs import reports
from sparkx.runs.store import OPEN, Run
from sparkx.storage.database import Database

StepStatus = Literal["running", "waiting", "done", "failed", "stopped"]

LABELS: dict[StepStatus, Text] = {
    "running": Text("Running", "运行中"),
    "waiting": Text("Waits for you", "等待您处理"),
    "done": Text("Done", "已完成"),
    "failed": Text("Failed", "失败"),
    "stopped": Text("Stopped", "已停止"),
}


@dataclass(slots=True)
class Step:
    """It has finished once it has a `port`, which a failed one has too if it has an error branch.

    `state` is what it needs to go on after a pause. `message_id` is the answer during which it last ran.
    """

    key: str
    kind: str
    title: str
    message_id: UUID
    status: StepStatus = "running"
    port: str | None = None
    input: Any = None
    output: dict[str, Any] | None = None
    state: dict[str, Any] | None = None
    failures: int = 0
    milliseconds: float = 0.0
    model_calls: int = 0
    tokens: int = 0
    cost: float | None = None

    def as_data(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _NAMES if name not in ("message_id", "state")}


_NAMES = [each.name for each in fields(Step)]
_AS_JSON = ("input", "output", "state")
_SAVE = (
    f"INSERT INTO flow_steps (run_id, {', '.join(_NAMES)}) VALUES (%s{', %s' * len(_NAMES)})"
    f" ON CONFLICT (run_id, key) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _NAMES[1:])}"
)


async def save(tx: Database, run_id: UUID, step: Step) -> None:
    """Only in a transaction of the run's lease."""
    await tx.execute(_SAVE, [run_id, *(Json(getattr(step, n)) if n in _AS_JSON else getattr(step, n) for n in _NAMES)])


async def of_run(db: Database, run_id: UUID) -> list[Step]:
    query = f"SELECT {', '.join(_NAMES)} FROM flow_steps WHERE run_id = %s ORDER BY position"
    return await db.records(Step, query, [run_id])


async def readable(db: Database, owner: Principal, run: Run) -> tuple[list[Step], list[ToolStep], bool]:
    """With the run's calls. Any value may have been copied on, so all are withheld once one source is lost."""
    found = await of_run(db, run.id)
    made, is_whole = await reports.readable_steps(db, owner, run)
    if run.status not in OPEN:
        found = [replace(each, status="stopped") if each.status in ("running", "waiting") else each for each in found]
    return found if is_whole else [replace(each, input=None, output=None) for each in found], made, is_whole

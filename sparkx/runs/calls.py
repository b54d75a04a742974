"""The record of tool calls. The intent is committed before a call and the result after it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any
from uuid import UUID

from psycopg.types.json import Json

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.core.errors import NotFound
from sparkx.core.events import CallStatus, ToolStep
from sparkx.core.text import Text
from sparkx.runs.store import Run, id_from
from sparkx.storage.database import Database

FOR_A_PERSON: tuple[CallStatus, ...] = ("waiting", "needs_checking", "asking")
UNSETTLED: tuple[CallStatus, ...] = (*FOR_A_PERSON, "ready", "running")

_NO_SUCH_CALL = Text("You have no such tool call. /run lists your runs.", "您没有这个工具调用。可用 /run 查看运行。")


@dataclass(slots=True)
class ToolCall:
    """`id` is its idempotency key. `documents` are those that `result` was made from."""

    id: UUID
    run_id: UUID
    message_id: UUID | None
    tool: str
    arguments: dict[str, Any]
    status: CallStatus
    result: str = ""
    files: list[str] = field(default_factory=list)
    documents: list[int] = field(default_factory=list)
    milliseconds: float | None = None
    is_edited: bool = False
    is_uncertain: bool = False

    def repeats(self, other: "ToolCall") -> bool:
        return (self.tool, self.arguments) == (other.tool, other.arguments)

    def as_step(self, *, is_withheld: bool = False) -> ToolStep:
        result = None if is_withheld else self.result
        marks = self.is_edited, self.is_uncertain
        return ToolStep(
            self.id, self.tool, self.arguments, self.status, result, tuple(self.files), self.milliseconds, *marks
        )


_NAMES = [each.name for each in fields(ToolCall)]
_SELECT = f"SELECT {', '.join(_NAMES)} FROM tool_calls"
_SAVE = (
    f"INSERT INTO tool_calls ({', '.join(_NAMES)}) VALUES ({', '.join(['%s'] * len(_NAMES))})"
    f" ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _NAMES[2:])}"
)


async def save(tx: Database, call: ToolCall) -> None:
    """Only in a transaction of the run's lease."""
    await tx.execute(_SAVE, [Json(call.arguments) if name == "arguments" else getattr(call, name) for name in _NAMES])


async def of_run(db: Database, run_id: UUID) -> list[ToolCall]:
    return await db.records(ToolCall, f"{_SELECT} WHERE run_id = %s ORDER BY position", [run_id])


async def get(db: Database, owner: Principal, call_id: UUID | str, run_id: UUID | None = None) -> ToolCall:
    call = await db.record(
        ToolCall,
        f"{_SELECT} WHERE id = %s AND run_id IN (SELECT id FROM runs WHERE user_id = %s)",
        [id_from(call_id, _NO_SUCH_CALL), owner.id],
    )
    if call is None or run_id not in (None, call.run_id):
        raise NotFound(_NO_SUCH_CALL)
    return call


async def awaiting(db: Database, owner: Principal) -> list[ToolCall]:
    """Those that this person has to approve or check."""
    return await db.records(
        ToolCall,
        f"{_SELECT} WHERE status IN ('waiting', 'needs_checking')"
        " AND run_id IN (SELECT id FROM runs WHERE user_id = %s AND status = 'needs_input') ORDER BY position",
        [owner.id],
    )


async def any_for_a_person(db: Database, run_id: UUID) -> bool:
    query = "SELECT 1 FROM tool_calls WHERE run_id = %s AND status = ANY(%s) LIMIT 1"
    return bool(await db.value(query, [run_id, list(FOR_A_PERSON)]))


async def left_open(db: Database, run: Run) -> list[ToolCall]:
    """The calls of the conversation's other runs that wait for approval, or whose outcome nobody knows."""
    return await db.records(
        ToolCall,
        f"{_SELECT} WHERE (is_uncertain OR status IN ('waiting', 'needs_checking'))"
        " AND run_id IN (SELECT id FROM runs WHERE conversation_id = %s AND id <> %s)",
        [run.conversation_id, run.id],
    )


async def abandon(
    tx: Database, run_id: UUID, idempotent: Collection[str] = (), only: Collection[UUID] | None = None
) -> None:
    """For work that ends. A call that had begun may have taken effect, which matters unless it may be repeated."""
    await tx.execute(
        "UPDATE tool_calls SET status = 'stopped',"
        " is_uncertain = status IN ('running', 'needs_checking') AND tool <> ALL(%s::text[])"
        " WHERE run_id = %s AND status = ANY(%s) AND (%s OR id = ANY(%s::uuid[]))",
        [list(idempotent), run_id, list(UNSETTLED), only is None, list(only or ())],
    )


async def steps_by_message(db: Database, scope: Scope, message_ids: Sequence[UUID]) -> Mapping[UUID, list[ToolStep]]:
    found = await db.records(ToolCall, f"{_SELECT} WHERE message_id = ANY(%s) ORDER BY position", [list(message_ids)])
    steps: dict[Any, list[ToolStep]] = defaultdict(list)
    for call, step in zip(found, await as_steps(db, scope, found), strict=True):
        steps[call.message_id].append(step)
    return steps


async def as_steps(db: Database, scope: Scope, calls: Sequence[ToolCall]) -> list[ToolStep]:
    """A result is withheld once a document behind it is deleted, or may no longer be read."""
    lost = await lost_among(db, scope, {document for call in calls for document in call.documents})
    return [call.as_step(is_withheld=not lost.isdisjoint(call.documents)) for call in calls]


def without_words(step: ToolStep) -> ToolStep:
    """A model may copy what it has read into the arguments of any later call, and a tool may echo them."""
    return replace(step, arguments={}, result=None, files=())


async def lost_among(db: Database, scope: Scope, documents: Collection[int]) -> set[int]:
    if not documents:
        return set()
    query = f"SELECT id FROM documents WHERE id = ANY(%(ids)s::int[]) AND {visible('kb_id', 'id')}"
    return set(documents).difference(await db.column(query, {"ids": list(documents), **scope.params}))

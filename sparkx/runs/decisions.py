"""What a person says about a call that waits for them."""

import json
from dataclasses import dataclass
from typing import Any, Literal
from uuid import UUID

from sparkx.access import audit
from sparkx.access.principal import Principal
from sparkx.core.errors import InvalidInput
from sparkx.core.events import CallStatus
from sparkx.core.text import Text, storable
from sparkx.runs import calls
from sparkx.runs.calls import ToolCall
from sparkx.runs.store import NotWaiting
from sparkx.storage.database import Database

Verdict = Literal["approve", "reject", "retry", "done"]

# "approve" never answers "needs_checking", so that a client which repeats its request after a crash repeats no call.
_MOVES: dict[tuple[CallStatus, Verdict], tuple[CallStatus, str]] = {
    ("waiting", "approve"): ("ready", ""),
    ("waiting", "reject"): ("rejected", "The person rejected this call, so it was not run. Do not try it again."),
    ("needs_checking", "retry"): ("ready", ""),
    ("needs_checking", "done"): ("done", "The result was lost, but the person confirms that this call took effect."),
    ("needs_checking", "reject"): ("rejected", "This call was interrupted, and the person does not want it repeated."),
}
_DEEPEST = 32


@dataclass(frozen=True, slots=True)
class Decision:
    """`arguments` replace those of the model. `note` is passed on to it."""

    call_id: UUID
    verdict: Verdict
    door: str
    arguments: dict[str, Any] | None = None
    note: str = ""


def apply(decision: Decision, call: ToolCall) -> None:
    if (call.status, decision.verdict) not in _MOVES:
        raise NotWaiting
    if decision.arguments is not None and decision.arguments != call.arguments:
        if decision.verdict != "approve":
            raise InvalidInput(Text("Arguments can be changed only when approving.", "只有在批准时才能修改参数。"))
        call.arguments, call.is_edited = decision.arguments, True
    call.is_uncertain = call.status == "needs_checking" and decision.verdict == "reject"
    call.status, call.result = _MOVES[call.status, decision.verdict]
    if call.result and (note := storable(decision.note).strip()):
        call.result += f" They say: {note}"


async def record(tx: Database, actor: Principal, decision: Decision, call: ToolCall) -> None:
    """The audit log names the call, and leaves out its arguments, which are part of a private conversation."""
    await calls.save(tx, call)
    named = {"line": f"run {decision.verdict} {call.id}", "tool": call.tool, "edited": call.is_edited}
    await audit.record(tx, actor, door=decision.door, action=f"run {decision.verdict}", arguments=named, outcome="ok")


def arguments_from(text: str) -> dict[str, Any]:
    """A JSON object that can be stored, shown and sent exactly as it is."""
    try:
        arguments = json.loads(text.strip() or "{}", strict=False)
        written = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
        if not isinstance(arguments, dict):
            raise ValueError("not an object")
        if _depth(arguments) > _DEEPEST or storable(written) != written:
            raise ValueError("nested too deeply, or not valid Unicode")
    except (ValueError, RecursionError) as error:
        example = '{"name": "value"}'
        raise InvalidInput(
            Text(
                f"The arguments must be one JSON object, such as {example} ({error}).",
                f"参数须为一个 JSON 对象，例如 {example}（{error}）。",
            )
        ) from None
    return arguments


def _depth(value: object) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + max(map(_depth, inner), default=0)

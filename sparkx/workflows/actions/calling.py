"""Calls with effects, in the record that agents use too: approved where need be, and made once."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid5

from sparkx.agents.acting.offer import offer_for
from sparkx.agents.acting.results import LONGEST_RESULT, with_sources
from sparkx.agents.markup import shortened
from sparkx.conversations import usage
from sparkx.core.errors import Forbidden, NotFound, SparkXError, Unavailable
from sparkx.core.events import CallStatus
from sparkx.core.text import Text, joined, storable
from sparkx.runs import calls
from sparkx.runs.calls import FOR_A_PERSON, ToolCall
from sparkx.tools import arguments as schemas
from sparkx.tools.person import ASK
from sparkx.tools.tool import Context
from sparkx.workflows import kinds, values
from sparkx.workflows.conditions import folded
from sparkx.workflows.execution import Execution, NodeFailed, Outcome, Visit, Waiting
from sparkx.workflows.kinds import NEXT, OTHER

_REJECTED = Text("The person did not allow this call.", "用户没有允许此调用。")
_NOT_IN_A_TRIAL = Text("An evaluation makes only safe calls that can be repeated.", "评测只执行安全且可重复的调用。")
_NOT_FOR_GUESTS = Text("This step needs an approval, which a guest cannot give.", "此步骤需要批准，访客无法批准。")


@dataclass(frozen=True, slots=True)
class Effect:
    """`text` is shown in the call's step. With an `error`, `is_uncertain` says that it may have taken effect."""

    text: str = ""
    output: dict[str, Any] = field(default_factory=dict)
    error: Text | None = None
    is_uncertain: bool = False


async def call_tool(visit: Visit, node: kinds.Tool) -> Outcome:
    turn = visit.turn
    offer = await offer_for(turn.db, turn.tools, turn.scope.principal, turn.agent_id, [node.tool])
    if not (
        tool := next((each for name, each in offer.tools.items() if name.casefold() == node.tool.casefold()), None)
    ):
        raise Unavailable(joined(offer.problems) if offer.problems else _NOT_FOR_GUESTS)
    arguments = schemas.fitted(tool, values.stored({name: visit.value(each) for name, each in node.arguments.items()}))
    schemas.check(tool, arguments)

    async def make(call: ToolCall) -> Effect:
        schemas.check(tool, call.arguments)
        context = Context(turn.scope, turn.project_id or 0, str(call.id), turn.agent)
        with usage.charged_to(turn.scope.principal, turn.agent_name, turn.trace.id):
            async with asyncio.timeout(tool.seconds):
                output = with_sources(turn, await tool.run(context, json.loads(json.dumps(call.arguments))))
        turn.named_documents.update(output.documents)
        call.files, text = list(output.files), storable(output.text)[: values.LONGEST]
        # Its own words may quote a document, so they stay in the call's record, which goes when the document does.
        said = Text(f"{tool.name} reported an error. Its step shows it.", f"{tool.name} 报告了错误，详见其调用记录。")
        found = {"text": text, "json": values.from_json(text)}
        return Effect(text, found, said if output.is_error else None, output.is_uncertain)

    is_safe = tool.safe and not node.approval
    return Outcome(await once(visit, tool.name, arguments, make, is_safe=is_safe, is_idempotent=tool.idempotent))


async def ask_person(visit: Visit, node: kinds.Ask) -> Outcome:
    visit.step.input = asked = {"question": visit.text(node.question).strip(), "choices": list(node.choices)}
    call = await recorded(visit)
    if call is None or call.status == "stopped":
        await save(visit, call := new_call(visit, ASK, asked, "asking"))
    if call.status != "done":
        raise Waiting
    chosen = _choice(call.result, node.choices)
    return Outcome({"text": chosen or call.result}, chosen or (OTHER if node.choices else NEXT))


async def once(
    visit: Visit,
    name: str,
    arguments: dict[str, Any],
    make: Callable[[ToolCall], Awaitable[Effect]],
    *,
    is_safe: bool,
    is_idempotent: bool,
) -> dict[str, Any]:
    """Every attempt has the same id. One whose outcome is unknown is repeated only if that is harmless or allowed."""
    call, budget = await recorded(visit), visit.run.lease.budget
    if call is None or (call.status == "stopped" and not call.is_uncertain):
        if visit.turn.scope.principal.is_guest and not is_safe:
            raise Forbidden(_NOT_FOR_GUESTS)
        call = new_call(visit, name, arguments, "ready" if is_safe else "waiting")
        if visit.run.is_trial and not (is_safe and is_idempotent):
            call.status = "rejected"
            await save(visit, call)
    elif call.status in ("running", "failed", "stopped"):
        is_doubtful = (call.status == "running" or call.is_uncertain) and not is_idempotent
        call.status, call.is_uncertain = "needs_checking" if is_doubtful else "ready", False
    visit.step.input, call.message_id = call.arguments, visit.turn.message_id
    if call.status == "rejected":
        raise NodeFailed(_NOT_IN_A_TRIAL if visit.run.is_trial else _REJECTED)
    if call.status == "done":
        return visit.step.state or {}
    if call.status in FOR_A_PERSON:
        await save(visit, call)
        raise Waiting
    budget.take("tool_calls")
    if is_idempotent:
        visit.turn.idempotent_tools.add(name)
    effect = await _made(visit, call, make)
    call.status, call.is_uncertain = "failed" if effect.error else "done", effect.is_uncertain and not is_idempotent
    call.result, visit.step.state = shortened(effect.text, LONGEST_RESULT), effect.output
    await asyncio.shield(save(visit, call))
    if effect.error:
        raise NodeFailed(effect.error)
    return effect.output


async def withdraw_inside(run: Execution, key: str) -> None:
    """Nobody will read the reply to what a failed loop or sub-flow had asked."""
    waiting = [s for s in run.steps.values() if s.status == "waiting" and s.key.startswith((f"{key}[", f"{key}/"))]
    made = {call.id: call for call in await calls.of_run(run.turn.db, run.lease.run.id)} if waiting else {}
    for step in waiting:
        step.status = "stopped"
        async with run.writing(step) as tx:
            if call := made.get(uuid5(run.lease.run.id, step.key)):
                call.is_uncertain = call.status == "needs_checking"
                call.status = "stopped"
                await calls.save(tx, call)
        if call:
            run.emit(call.as_step())


async def _made(visit: Visit, call: ToolCall, make: Callable[[ToolCall], Awaitable[Effect]]) -> Effect:
    await visit.run.save(visit.step)
    await visit.run.before_acting()
    call.status, began = "running", time.perf_counter()
    await save(visit, call)
    try:
        return await make(call)
    except SparkXError as error:
        return Effect(str(error), error=error.message)
    except TimeoutError:
        said = Text(f"{call.tool} gave no result in time.", f"{call.tool} 没有及时返回结果。")
        return Effect(said.en, error=said, is_uncertain=True)
    finally:
        call.milliseconds = round(1000 * (time.perf_counter() - began), 1)


async def recorded(visit: Visit) -> ToolCall | None:
    try:
        return await calls.get(visit.turn.db, visit.turn.scope.principal, uuid5(visit.run.lease.run.id, visit.step.key))
    except NotFound:
        return None


def new_call(visit: Visit, name: str, arguments: dict[str, Any], status: CallStatus) -> ToolCall:
    run_id = visit.run.lease.run.id
    return ToolCall(uuid5(run_id, visit.step.key), run_id, visit.turn.message_id, name, arguments, status)


async def save(visit: Visit, call: ToolCall) -> None:
    # Its arguments, and so its result, may have come from anything that the run has read.
    call.documents = sorted(visit.turn.documents)
    async with visit.run.writing(visit.step) as tx:
        await calls.save(tx, call)
    visit.run.emit(call.as_step())


def _choice(reply: str, choices: list[str]) -> str | None:
    """The whole choice, or all of it in one language, as "approve" is of "Approve 批准"."""
    said = folded(reply).rstrip(".。!")
    whole = [each for each in choices if folded(each).rstrip(".。!") == said]
    named = whole or [each for each in choices if said and said in _names_of(folded(each))]
    return named[0] if len(named) == 1 else None


def _names_of(choice: str) -> tuple[str, str]:
    """Its English words and its others, for a choice that is written in two languages."""
    words = choice.split()
    return " ".join(filter(str.isascii, words)), " ".join(word for word in words if not word.isascii())

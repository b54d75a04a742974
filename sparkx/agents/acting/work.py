"""The calls of one run. Each is recorded when it is asked for, when it begins and when it ends."""

import asyncio
import json
import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID, uuid4

from sparkx.agents.acting import results, runs
from sparkx.agents.acting.kit import Kit
from sparkx.agents.acting.transcript import Request, Round, Transcript
from sparkx.agents.relaying import EventQueue
from sparkx.agents.turn_state import Turn
from sparkx.conversations import usage
from sparkx.core.errors import InvalidInput, SparkXError
from sparkx.core.events import CallStatus, TurnEvent
from sparkx.core.tasks import to_its_end
from sparkx.core.text import storable
from sparkx.runs import calls, store
from sparkx.runs.budget import Budget, Kind
from sparkx.runs.calls import FOR_A_PERSON, ToolCall
from sparkx.runs.decisions import arguments_from
from sparkx.runs.lease import Lease
from sparkx.tools import arguments as schemas
from sparkx.tools.person import ASK
from sparkx.tools.tool import Context, Output, Tool

logger = logging.getLogger(__name__)

_MAY_HAVE_RUN = " It may have taken effect all the same, so do not repeat it; tell the person."
_NOT_IN_A_TRIAL = "This is an evaluation, in which only safe, idempotent tools run."


@dataclass(frozen=True, slots=True)
class Wanted:
    """A call as the model wrote it. `arguments` is JSON, or should be."""

    model_id: str
    model_name: str
    arguments: str


@dataclass
class Work:
    turn: Turn
    transcript: Transcript
    kit: Kit
    budget: Budget
    calls: dict[UUID, ToolCall] = field(default_factory=dict)
    # From the first call on. Before that, only the turn of a submitted question has one.
    lease: Lease | None = None
    events: EventQueue = field(default_factory=asyncio.Queue)
    _in_order: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def pending(self) -> list[ToolCall]:
        """While any call waits for the person, none of its round begins, so that they run in the order asked for."""
        return [call for call in self.calls.values() if call.status in FOR_A_PERSON]

    def emit(self, event: TurnEvent) -> None:
        self.events.put_nowait(event)

    async def propose(self, wanted: Sequence[Wanted], text: str = "", extras: dict[str, Any] | None = None) -> Round:
        turn, transcript = self.turn, self.transcript
        lease = self.lease = self.lease or await runs.begin(turn, transcript, self.budget)
        proposed, round_ = [], Round(text=text, extras=extras or {})
        earlier = await calls.left_open(turn.db, lease.run)
        for each in wanted:
            tool = self.kit.named(each.model_name)
            call = ToolCall(uuid4(), lease.run.id, turn.message_id, tool.name if tool else each.model_name, {}, "ready")
            call.status, call.result = self._admit(call, tool, each.arguments, earlier)
            # Some servers give every call the same id.
            taken = {request.model_id for one in (*transcript.rounds, round_) for request in one.requests}
            model_id = each.model_id if each.model_id and each.model_id not in taken else f"call_{call.id.hex[:24]}"
            round_.requests.append(Request(id=call.id, model_id=model_id, model_name=self.kit.model_name(call.tool)))
            self.calls[call.id] = call
            proposed.append(call)
        transcript.rounds.append(round_)
        await self.save(*proposed)
        await self._withdraw(
            [each for each in earlier if each.status == "waiting" and any(map(each.repeats, proposed))]
        )
        return round_

    async def perform(self, call: ToolCall) -> None:
        """Does nothing for a call that has ended, so a round can be played again."""
        if call.status != "ready":
            return
        if (tool := self.kit.tools.get(call.tool)) is None:
            call.status, call.result = "failed", "This tool is no longer available, so it was not run."
            await self.save(call)
            return
        async with self._in_order if tool.in_order else nullcontext():
            call.status = "running"
            if tool.idempotent:
                self.turn.idempotent_tools.add(tool.name)
            await self.save(call)
            with self.turn.trace.span("call") as span:
                span.details["tool"] = tool.name
                began = time.perf_counter()
                output = await self._run(tool, call)
                span.exported["failed"] = output.is_error
            call.milliseconds = round(1000 * (time.perf_counter() - began), 1)
            # A Stop that lands now must not lose the result of a call that has taken effect.
            await to_its_end(self._keep(tool, call, output))

    async def save(self, *changed: ToolCall) -> None:
        if lease := self.lease:
            async with lease.writing(lambda: self.transcript.stored(self.turn.prompted)) as tx:
                for call in changed:
                    await calls.save(tx, call)
        for call in changed:
            self.emit(call.as_step())

    async def _withdraw(self, waiting: Sequence[ToolCall]) -> None:
        """Someone who types "yes" under a card is asked again, and two cards for one act could both be approved."""
        for run_id in {each.run_id for each in waiting}:
            if (run := await store.by_id(self.turn.db, run_id)) and run.status == "needs_input":
                await runs.end(self.turn.db, run, None)

    def _admit(
        self, call: ToolCall, tool: Tool | None, written: str, earlier: Sequence[ToolCall]
    ) -> tuple[CallStatus, str]:
        """Fills in the call's arguments, and says how it starts out."""
        fault = None if tool else f"There is no tool named {call.tool}. Use one of those that you were given."
        try:
            call.arguments = arguments_from(written)
            if tool:
                call.arguments = schemas.fitted(tool, call.arguments)
                schemas.check(tool, call.arguments)
        except InvalidInput as error:
            fault = fault or str(error)
        if not self._pay(("tool_calls", "searches") if tool and tool.searches and not fault else ("tool_calls",)):
            return "stopped", "The budget was spent, so this call was not run."
        if fault or tool is None:
            return "failed", storable(fault or "")
        if self.turn.is_trial:
            return ("ready", "") if tool.safe and tool.idempotent else ("rejected", _NOT_IN_A_TRIAL)
        if tool.name == ASK:
            return "asking", ""
        return "ready" if tool.safe and not self._may_have_run(call, earlier) else "waiting", ""

    def _pay(self, kinds: Sequence[Kind]) -> bool:
        if lacking := next((kind for kind in kinds if self.budget.left(kind) < 1), None):
            self.transcript.exhausted = self.transcript.exhausted or lacking
            return False
        for kind in kinds:
            self.budget.spend(kind)
        return True

    def _may_have_run(self, call: ToolCall, earlier: Sequence[ToolCall]) -> bool:
        """Even a safe tool needs a person's word to repeat a call whose outcome nobody knows."""
        same = filter(call.repeats, (*earlier, *self.calls.values()))
        return any(each.is_uncertain or each.status == "needs_checking" for each in same)

    async def _run(self, tool: Tool, call: ToolCall) -> Output:
        turn = self.turn
        context = Context(turn.scope, self.transcript.project_id, str(call.id), turn.agent)
        try:
            with usage.charged_to(turn.scope.principal, turn.agent_name, turn.trace.id):
                async with asyncio.timeout(tool.seconds):
                    # A copy, so that what is recorded stays what was approved.
                    return await tool.run(context, json.loads(json.dumps(call.arguments)))
        except TimeoutError:
            return Output(f"The tool gave no result within {tool.seconds:g} seconds.", is_error=True, is_uncertain=True)
        except SparkXError as error:
            return Output(str(error), is_error=True)
        except Exception:
            logger.exception("The tool %s failed", tool.name)
            return Output("The tool failed inside SparkX.", is_error=True, is_uncertain=True)

    async def _keep(self, tool: Tool, call: ToolCall, output: Output) -> None:
        output = results.with_sources(self.turn, output)
        if not output.hits:
            workspace = self.turn.tools.workspace(self.transcript.project_id)
            text, path = await results.excerpted(workspace, call, output)
            output = replace(output, text=text, files=[*output.files, *filter(None, [path])])
            self.transcript.stored_results += filter(None, [path])
        call.status = "failed" if output.is_error else "done"
        call.is_uncertain = output.is_uncertain and not tool.idempotent
        call.result = (output.text or "The tool gave no output.") + _MAY_HAVE_RUN * call.is_uncertain
        call.files, call.documents = list(output.files), sorted(output.documents)
        await self.save(call)

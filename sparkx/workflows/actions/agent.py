"""The agent node: an agent's whole turn, inside the flow's run. Its calls wait for the person like the flow's own."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any

from sparkx.agents import store as agents
from sparkx.agents.acting import answering, runs
from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.responding import respond
from sparkx.agents.turn_checking import check_turn
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.events import ToolStep
from sparkx.core.text import Text
from sparkx.knowledge import sources
from sparkx.retrieval.found import Hit
from sparkx.retrieval.search import checked_query
from sparkx.runs import calls
from sparkx.runs.budget import Budget, Kind
from sparkx.runs.calls import FOR_A_PERSON, ToolCall
from sparkx.runs.lease import Lease
from sparkx.storage.database import Database
from sparkx.tools import arguments
from sparkx.tools.tool import FLOWS, Tool
from sparkx.workflows import kinds
from sparkx.workflows.actions.searching import renumbered
from sparkx.workflows.execution import NodeFailed, Outcome, Visit, Waiting

_BY_CALLS: tuple[Kind, ...] = ("tool_calls", "searches")


class _Share(Lease):
    """The flow's lease as the agent sees it: its state is kept in the step, and what it spends is the flow's."""

    def __init__(self, visit: Visit, turn: Turn) -> None:
        self.run = visit.run.lease.run
        self.budget = Budget(runs.limits_of(turn.agent), (visit.step.state or {}).get("spent"))
        self._visit, self._turn = visit, turn
        self._charged, self._counted = self.budget.spent, 0

    @asynccontextmanager
    async def writing(self, state: Callable[[], Mapping[str, Any]]) -> AsyncIterator[Database]:
        self.charge()
        self._visit.step.state = {"transcript": state(), "spent": self.budget.spent}
        async with self._visit.run.writing(self._visit.step) as tx:
            yield tx
            read = await tx.column("SELECT unnest(documents) FROM tool_calls WHERE run_id = %s", [self.run.id])
            self._visit.turn.named_documents.update(read)
        await self._visit.run.before_acting()

    def charge(self) -> None:
        budget, spent = self._visit.run.lease.budget, self.budget.spent
        for call in self._turn.calls[self._counted :]:
            self._visit.count(call)
            budget.spend("model_calls")
            budget.spend("tokens", call.input_tokens + call.output_tokens)
        for kind in _BY_CALLS:
            budget.spend(kind, spent[kind] - self._charged[kind])
        self._charged, self._counted = spent, len(self._turn.calls)
        self._visit.turn.named_documents |= self._turn.documents


async def ask_agent(visit: Visit, node: kinds.Agent) -> Outcome:
    visit.step.input = {"agent": node.agent, "question": (question := checked_query(visit.text(node.question)))}
    turn = await turn_of(visit, node.agent, question)
    return Outcome({"text": await run_turn(visit, turn, lambda: respond(turn)), "status": turn.status})


async def run_turn(visit: Visit, turn: Turn, begin: Callable[[], Events]) -> str:
    """Its answer, with the run's markers. One that has paused goes on from the step's state."""
    turn.lease = share = _Share(visit, turn)
    steps: dict[object, ToolStep] = {}
    try:
        async with aclosing(await _resumed(visit, turn, share) if visit.step.state else begin()) as events:
            async for event in events:
                if isinstance(event, ToolStep):
                    steps[event.id] = event
                    visit.run.emit(event)
        checked = await check_turn(turn)
    finally:
        share.charge()
        visit.turn.idempotent_tools |= turn.idempotent_tools
    if any(step.status in FOR_A_PERSON for step in steps.values()):
        raise Waiting
    if turn.status == "stopped":
        await visit.run.before_acting()
        for kind in ("model_calls", "tokens", "tool_calls"):
            visit.run.lease.budget.require(kind)
        raise NodeFailed(turn.notices[-1].text)
    return await renumbered(visit, checked.text, checked.citations)


async def turn_of(visit: Visit, name: str, question: str) -> Turn:
    """It reads what both it and the flow may, and spends no more than the flow has left."""
    flow, budget = visit.turn, visit.run.lease.budget
    agent = await agents.usable(flow.db, flow.scope.principal, name)
    if agent.is_flow:
        raise Forbidden(Text(f"“{name}” is a flow. Use a sub-flow node.", f"“{name}”是流程。请使用子流程节点。"))
    budget.require("model_calls")
    spent = (visit.step.state or {}).get("spent", {})
    limits = {
        setting: min(
            getattr(agent.settings, setting), int(budget.left(kind) + spent.get(kind, 0)) + (kind == "seconds")
        )
        for kind, setting in runs.LIMITS.items()
    }
    # Through such a tool, a flow could run itself without end.
    tools = tuple(each for each in agent.settings.tools if each.partition(".")[0].casefold() != FLOWS)
    settings = agent.settings.model_copy(update=limits | {"tools": tools})
    scope = await agents.scope_of(flow.db, flow.scope, settings)
    turn = Turn(flow.db, flow.models, scope, agent.name, settings, question, flow.language, (), (), False, True)
    turn = replace(turn, filters=flow.filters, agent_id=agent.id, message_id=flow.message_id, is_part=True)
    turn.is_trial = visit.run.is_trial
    turn.tools, turn.stored_in, turn.trace.id = flow.tools, flow.stored_in, flow.trace.id
    return turn


async def _resumed(visit: Visit, turn: Turn, share: _Share) -> Events:
    transcript = Transcript.model_validate((visit.step.state or {})["transcript"])
    work = await answering.new_work(turn, transcript, await answering.offered(turn, transcript.direct), share.budget)
    own = {request.id for round_ in transcript.rounds for request in round_.requests}
    work.calls = {call.id: call for call in await calls.of_run(turn.db, share.run.id) if call.id in own}
    found = await sources.of_chunks(turn.db, visit.turn.scope, transcript.sources)
    turn.prompted, turn.route, work.lease = [Hit(found[each], 1.0, None) for each in transcript.sources], "tool", share
    last = [work.calls[request.id] for round_ in transcript.rounds[-1:] for request in round_.requests]
    for call in last:
        _take_up(call, work.kit.tools.get(call.tool))
        call.message_id = turn.message_id
    await work.save(*last)
    return _with_steps(last, answering.going_on(work))


async def _with_steps(made: list[ToolCall], going: Events) -> Events:
    async with aclosing(going):
        for call in made:
            yield call.as_step()
        async for event in going:
            yield event


def _take_up(call: ToolCall, tool: Tool | None) -> None:
    if call.status == "running" or (call.status == "stopped" and call.is_uncertain):
        call.status, call.is_uncertain = "ready" if tool and tool.idempotent else "needs_checking", False
    elif call.status == "stopped":
        call.result = call.result or "The run was stopped, so this call was not made."
    elif call.status == "ready" and tool:
        try:
            arguments.check(tool, call.arguments)
        except InvalidInput as error:
            call.status, call.result = "failed", str(error)

"""Published flows as an agent's tools. Each call is a run in a conversation of its own, where it can ask its person."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from uuid import NAMESPACE_URL, uuid5

from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.agents import store as agents
from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.agents.turn import Question, prepare, store_question
from sparkx.agents.turn_state import Runtime
from sparkx.core.events import Answer
from sparkx.core.text import Text
from sparkx.knowledge import sources
from sparkx.retrieval.found import Hit
from sparkx.runs import store
from sparkx.runs.store import Run
from sparkx.tools.tool import FLOWS, Arguments, Context, Output, Tool, parameters

_SPARE_SECONDS = 30
_WAITS = "The flow is not finished. It waits for the person in a conversation of its own, which /run leads to. It says:"


@dataclass(frozen=True)
class FlowTools:
    runtime: Runtime

    async def tools(self, principal: Principal) -> Sequence[Tool]:
        return [
            Tool(
                f"{FLOWS}.{flow.name}",
                flow.settings.description or flow.settings.title or f"Runs the flow {flow.name}.",
                parameters({"input": "The request, as the person would type it."}),
                partial(self._run, flow.name),
                idempotent=True,
                seconds=flow.settings.max_seconds + _SPARE_SECONDS,
                summary=Text(f"Run the flow {flow.name}", f"运行流程 {flow.name}"),
            )
            for flow in await agents.held_flows(self.runtime.db, principal)
            if flow.is_published
        ]

    async def _run(self, name: str, context: Context, arguments: Arguments) -> Output:
        db, run = self.runtime.db, await self._begun(name, context, arguments["input"])
        async with aclosing(flows.followed(db, context.scope.principal, run)) as events:
            [answer] = [event async for event in events if isinstance(event, Answer)]
        cited = await sources.of_chunks(db, context.scope, [each.chunk_id for each in answer.citations])
        said = [_WAITS] * (answer.status == "needs_input") + [WRITTEN_MARKER.sub("", answer.text)]
        return Output(
            "\n".join([*said, *(notice.text.en for notice in answer.notices)]).strip(),
            is_error=answer.status == "stopped",
            hits=[Hit(source, 1.0, None) for source in cited.values()],
            documents=await db.value("SELECT documents FROM runs WHERE id = %s", [run.id]),
        )

    async def _begun(self, name: str, context: Context, text: str) -> Run:
        """A call that is made again after a crash finds its run, which is what makes the tool idempotent."""
        db, principal, conversation_id = self.runtime.db, context.scope.principal, uuid5(NAMESPACE_URL, context.key)
        if earlier := await db.value("SELECT id FROM runs WHERE conversation_id = %s LIMIT 1", [conversation_id]):
            return await store.get(db, principal, earlier)
        turn = await prepare(self.runtime, principal, question := Question(text, agent=name), conversation_id)
        async with db.transaction() as tx:
            turn.question_id = await store_question(tx, turn, question)
            return await flows.hand_in(tx, turn, within=context.scope)

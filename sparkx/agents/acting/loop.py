"""LangChain's agent loop, steered by a run's record. Importing this takes seconds, so it is done on a thread.

It has no checkpointer. The record of calls must exist anyway, so that each happens once, and the messages are rebuilt
from it: two stores could disagree after a crash.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, convert_to_messages
from langgraph.prebuilt.tool_node import ToolCallRequest

from sparkx.agents.acting.transcript import Request, Round
from sparkx.agents.acting.work import Wanted, Work
from sparkx.agents.generating import events_of, sampling_of
from sparkx.agents.markers import MarkerFilter
from sparkx.conversations import usage
from sparkx.core.metering import ModelCall
from sparkx.core.text import storable
from sparkx.core.tokens import estimate_tokens
from sparkx.models.chats import ChatModel
from sparkx.models.router.chunks import is_reset, reasoning_of

_EDITED = "The person changed the arguments before approving; the call shows those that were used.\n"


async def run_loop(work: Work, model: ChatModel) -> None:
    """Returns when the model has answered or a call waits for the person."""
    rounds = work.transcript.rounds
    messages: list[BaseMessage] = convert_to_messages(work.transcript.opening)
    for round_ in rounds:
        messages.append(_asking(work, round_))
        # Those of the last round come from the loop, which makes the calls that have not been made.
        messages += [_result(work, request) for request in round_.requests if round_ is not rounds[-1]]
    agent = create_agent(model.llm, middleware=[_Steering(work, model)])
    await agent.ainvoke({"messages": messages})  # type: ignore[call-overload]  # Its list type is invariant.


class _Steering(AgentMiddleware):
    def __init__(self, work: Work, model: ChatModel) -> None:
        self._work, self._turn, self._budget = work, work.turn, work.budget
        self._wanted: dict[int | None, Wanted] = {}
        self._unmetered = 0
        self._is_prepaid = False
        watched = {"watcher": self._watch, "meter": self._meter, "may_reset": work.turn.resettable}
        self._router = model.llm.model_copy(update=watched)

    @hook_config(can_jump_to=["tools"])
    async def abefore_model(self, state: AgentState[Any], runtime: Any) -> dict[str, Any] | None:
        return {"jump_to": "tools"} if isinstance(state["messages"][-1], AIMessage) else None

    @hook_config(can_jump_to=["end"])
    async def aafter_model(self, state: AgentState[Any], runtime: Any) -> dict[str, Any] | None:
        return {"jump_to": "end"} if self._work.pending else None

    async def awrap_model_call(
        self, request: ModelRequest[None], handler: Callable[[ModelRequest[None]], Awaitable[ModelResponse[Any]]]
    ) -> AIMessage:
        tools = self._work.kit.specifications()
        await self._pay_ahead(estimate_tokens(" ".join([str(tools), *(each.text for each in request.messages)])))
        self._begin_reply()
        with self._turn.trace.span("generate"):
            chosen = request.override(model=self._router, tools=[*tools], model_settings=sampling_of(self._turn))
            reply = (await handler(chosen)).result[0]
        if text := self._turn.markers.flush():
            self._work.emit(self._turn.write(text))
        if not self._wanted:
            return AIMessage(reply.text)
        self._turn.route = "tool"
        wanted = list(self._wanted.values())
        return _asking(self._work, await self._work.propose(wanted, reply.text, reply.additional_kwargs))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Any) -> ToolMessage:
        asked = next(
            each for each in self._work.transcript.rounds[-1].requests if each.model_id == request.tool_call["id"]
        )
        await self._work.perform(self._work.calls[asked.id])
        return _result(self._work, asked)

    async def _pay_ahead(self, prompt_tokens: int) -> None:
        """A call is counted before it is made, so that a crash cannot make it free."""
        if exhausted := self._work.transcript.exhausted:
            raise self._budget.error(exhausted)
        self._budget.require("model_calls")
        self._budget.require("tokens", prompt_tokens)
        if self._work.transcript.rounds:
            await self._turn.record_usage()
            await usage.check_quota(self._turn.db, self._turn.scope.principal)
        self._budget.spend("model_calls")
        self._budget.spend("tokens", prompt_tokens)
        self._is_prepaid, self._unmetered = True, prompt_tokens
        await self._work.save()

    def _meter(self, call: ModelCall) -> None:
        """The provider's count replaces the estimate. After a failover, each model that was tried counts."""
        self._turn.calls.append(call)
        self._budget.spend("model_calls", not self._is_prepaid)
        self._budget.spend("tokens", call.input_tokens + call.output_tokens - self._unmetered)
        self._is_prepaid, self._unmetered = False, 0

    def _begin_reply(self) -> None:
        """What the model said on its way to a call gives way to its next reply, where the door can take text back."""
        turn = self._turn
        self._wanted.clear()
        if turn.pieces and turn.resettable:
            self._work.emit(turn.start_over())
        elif turn.pieces and not turn.pieces[-1].endswith("\n\n"):
            self._work.emit(turn.write("\n\n"))
        turn.markers, turn.was_written = MarkerFilter(len(turn.prompted)), True

    def _watch(self, chunk: AIMessageChunk) -> None:
        """The calls are read from the raw chunks, because LangChain would complete arguments that were cut off."""
        if is_reset(chunk):
            self._wanted.clear()
        for piece in chunk.tool_call_chunks:
            so_far = self._wanted.get(piece["index"], Wanted("", "", ""))
            self._wanted[piece["index"]] = Wanted(
                so_far.model_id or storable(piece["id"] or ""),
                so_far.model_name or storable(piece["name"] or "")[:200],
                so_far.arguments + (piece["args"] or ""),
            )
        for event in events_of(self._turn, chunk):
            self._work.emit(event)
        written = [chunk.text, reasoning_of(chunk), *(piece["args"] or "" for piece in chunk.tool_call_chunks)]
        if self._unmetered and (tokens := estimate_tokens("".join(written))):
            self._unmetered += tokens
            self._budget.spend("tokens", tokens)
            self._budget.require("tokens", 0)


def _asking(work: Work, round_: Round) -> AIMessage:
    wanted = [
        {"id": each.model_id, "name": each.model_name, "args": work.calls[each.id].arguments}
        for each in round_.requests
    ]
    return AIMessage(round_.text, tool_calls=wanted, additional_kwargs=round_.extras)


def _result(work: Work, request: Request) -> ToolMessage:
    call = work.calls[request.id]
    text = _EDITED * call.is_edited + "Error: " * (call.status == "failed") + call.result
    return ToolMessage(text, tool_call_id=request.model_id)

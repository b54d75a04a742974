"""Answering with tools, as a turn's events."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from importlib import import_module

from sparkx.agents import fallback
from sparkx.agents.acting import endings, runs
from sparkx.agents.acting.kit import Kit
from sparkx.agents.acting.offer import Offer, offer_for
from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.acting.work import Wanted, Work
from sparkx.agents.memory.briefing import Briefing
from sparkx.agents.prompts import tool_prompt
from sparkx.agents.relaying import relayed
from sparkx.agents.turn_state import Checked, Events, Turn
from sparkx.core.errors import SparkXError, Unavailable
from sparkx.core.events import Notice, Stage
from sparkx.core.text import Text, say
from sparkx.core.tokens import estimate_tokens
from sparkx.retrieval.found import Found, Hit, traced
from sparkx.runs.budget import Budget, BudgetSpent
from sparkx.runs.lease import LeaseLost

_NO_MODEL = Text(
    "There is no chat model to go on with. An admin can add one with /model add.",
    "没有可用于继续的对话模型。管理员可用 /model add 添加。",
)
_NOTHING_RUN = Text("This needs a tool that is not available, so nothing was run.", "所需的工具不可用，因此没有执行。")
_UNFOUNDED = Notice(
    "unfounded", Text("No document or tool was used for this reply.", "这条回复没有使用任何文档或工具。")
)
# Where a model has none of its own, it is taken to be as small as any.
_LEAST_CONTEXT_TOKENS = 4096


async def answer_with_tools(turn: Turn, found: Found | None = None) -> Events:
    """Leaves `turn.was_written` False where the turn has no tool or no model. Raises `Unavailable` if the model
    fails before any call is made."""
    agent = turn.agent
    if not (agent.tools or agent.skills) or turn.pictures_are_new:
        return
    if not (model := await turn.models.chats.get(agent.model)):
        return
    with turn.trace.span("offer") as span:
        offer = await offered(turn)
        work = await new_work(turn, Transcript.of(turn), offer, _budget(turn))
        await work.kit.choose(" ".join([*(each.question for each in turn.history[-1:]), turn.asked]))
        span.details["tools"] = list(work.transcript.offered)
    for problem in offer.problems:
        yield turn.note(Notice("tool_unavailable", problem))
    if not offer.tools:
        return
    is_relevant = found is not None and await fallback.has_evidence(turn, found, has_model=True)
    _open(work, found.hits if found and is_relevant else (), model.context_tokens)
    async with aclosing(going_on(work)) as events:
        async for event in events:
            yield event
    if turn.status == "answered" and not (work.calls or turn.prompted) and agent.knowledge != "none":
        yield turn.note(_UNFOUNDED)


async def call_directly(turn: Turn, name: str, question: str, values: Mapping[str, str]) -> Events:
    """An intent's call. No model chooses it, and one is asked only to put the result into words."""
    turn.route, turn.question = "tool", question
    offer = await offered(turn, name)
    if not offer.tools:
        turn.status, turn.checked = "no_evidence", Checked(say(_NOTHING_RUN, turn.language))
        yield turn.write(turn.checked.text)
        for problem in offer.problems:
            yield turn.note(Notice("tool_unavailable", problem))
        return
    transcript = Transcript.of(turn)
    [transcript.direct] = offer.tools
    work = await new_work(turn, transcript, offer, _budget(turn))
    _open(work, (), _LEAST_CONTEXT_TOKENS)
    await work.propose([Wanted("", transcript.direct, json.dumps(dict(values)))])
    async with aclosing(going_on(work)) as events:
        async for event in events:
            yield event


async def offered(turn: Turn, direct: str = "") -> Offer:
    names = ([direct], ()) if direct else (turn.agent.tools, turn.agent.skills)
    return await offer_for(turn.db, turn.tools, turn.scope.principal, turn.agent_id, *names)


async def new_work(turn: Turn, transcript: Transcript, offer: Offer, budget: Budget) -> Work:
    reader = next((tool for tool in await turn.tools.built_in("files") if tool.name == "files.read"), None)
    return Work(turn, transcript, Kit(turn, transcript, offer.tools, reader), budget)


async def going_on(work: Work) -> Events:
    """The work is a task of its own, which ends when the events are closed or the run is told to stop."""
    turn = work.turn
    yield Stage("act")
    with turn.trace.span("act") as span:
        working, halted = asyncio.create_task(_within_time(work)), asyncio.create_task(turn.halted.wait())
        try:
            async with aclosing(relayed(work.events, halted, working)) as events:
                async for event in events:
                    yield event
        finally:
            turn.tool_results = [call.result for call in work.calls.values() if not call.result.startswith("<source>")]
    yield Stage("act", span.milliseconds)
    error = None if working.cancelled() else working.exception()
    if working.cancelled():
        turn.status = "stopped"
    elif (
        isinstance(error, SparkXError)
        and not isinstance(error, LeaseLost)
        and (work.lease or isinstance(error, BudgetSpent))
    ):
        for event in endings.cut_short(work, error):
            yield event
    elif error:
        raise error
    elif work.pending or not turn.was_written:
        for event in endings.waiting(turn, work.pending) if work.pending else endings.as_it_is(work):
            yield event


async def _within_time(work: Work) -> None:
    if work.pending:
        return
    loop = (
        await asyncio.to_thread(import_module, "sparkx.agents.acting.loop")
        if await work.turn.models.chats.describe()
        else None
    )
    try:
        async with asyncio.timeout(work.budget.left("seconds")) as limit:
            if work.transcript.direct and len(work.transcript.rounds) == 1:
                await work.perform(next(iter(work.calls.values())))
            if loop and (model := await work.turn.models.chats.get(work.turn.agent.model)):
                await loop.run_loop(work, model)
            elif not work.transcript.direct or len(work.calls) > 1:
                raise Unavailable(_NO_MODEL)
    except TimeoutError:
        if not limit.expired():
            raise
        raise work.budget.error("seconds") from None


def _budget(turn: Turn) -> Budget:
    """What the turn spent on understanding the question counts too."""
    used = turn.usage
    spent = used.model_calls, used.input_tokens + used.output_tokens
    return Budget(runs.limits_of(turn.agent), {"model_calls": spent[0], "tokens": spent[1]})


def _open(work: Work, hits: Sequence[Hit], context_tokens: int) -> None:
    turn = work.turn
    with turn.trace.span("pack") as span:
        taken = estimate_tokens(json.dumps(work.kit.specifications(), ensure_ascii=False))
        prompt = tool_prompt(turn.question, turn.history, hits, context_tokens, taken, Briefing.of(turn))
        span.details["hits"] = traced(prompt.hits)
    work.transcript.opening, turn.prompted = prompt.messages, prompt.hits

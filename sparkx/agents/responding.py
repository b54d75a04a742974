"""Which way a message is answered. The cheap ways are tried first, so most messages cost one model call or none."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from sparkx.agents import searching
from sparkx.agents.acting import resuming
from sparkx.agents.acting.endings import AWAITED_RUN
from sparkx.agents.followups import needs_history
from sparkx.agents.from_passages import answer_from, answer_without_documents
from sparkx.agents.intents import routing
from sparkx.agents.intents.routing import Decision
from sparkx.agents.memory import recalling
from sparkx.agents.samples import answering as samples
from sparkx.agents.smalltalk import small_talk_reply
from sparkx.agents.turn_state import Events, Turn
from sparkx.agents.understanding import Understood, as_typed, understood
from sparkx.agents.whole.answering import whole_answer
from sparkx.core import extensions
from sparkx.core.events import Stage
from sparkx.core.tasks import end
from sparkx.core.text import say
from sparkx.extend import TurnStage
from sparkx.knowledge.terms import terms
from sparkx.retrieval.evidence import STRICT, evidence_of
from sparkx.retrieval.found import Found


async def respond(turn: Turn) -> Events:
    if AWAITED_RUN not in turn.awaited and (said := await _reply_of_an_extension(turn)):
        turn.route, turn.awaiting = "system", dict(turn.awaited)
        yield turn.write(said)
        return
    answered = await resuming.after_an_answer(turn) if AWAITED_RUN in turn.awaited else None
    if not (answered or turn.pictures_are_new) and (reply := small_talk_reply(turn.question)):
        with turn.trace.span("smalltalk"):
            turn.route, turn.awaiting = "smalltalk", dict(turn.awaited)
        yield turn.write(say(reply, turn.language))
        return
    async with aclosing(answered or await _without_asking_a_model(turn) or _after_understanding(turn)) as events:
        async for event in events:
            yield event


async def _reply_of_an_extension(turn: Turn) -> str | None:
    for stage in extensions.installed(TurnStage):
        if said := await extensions.called(stage.name, partial(stage.reply, turn.question, turn.language)):
            return str(said)
    return None


async def _without_asking_a_model(turn: Turn) -> Events | None:
    if turn.awaited and (resumed := await routing.resumed(turn)):
        turn.question = turn.asked = resumed[0]
        # The person has chosen, so there is no wrong guess to recover from.
        turn.scope = resumed[1].preferred or turn.scope
        return _by_decision(turn, Understood([turn.question], stand_alone=True), replace(resumed[1], preferred=None))
    if question := samples.without_samples(turn.question):
        # A model would repeat the stored answer from the history.
        turn.question, turn.asked, turn.history = question, question, ()
        turn.agent = turn.agent.model_copy(update={"samples": False})
    # An agent that can read by itself may be asked to do more with a document than to sum it up.
    reads_by_itself = any(name.partition(".")[0] in ("knowledge", "files") for name in turn.agent.tools)
    sample = None if _is_follow_up(turn) else await _sample(turn)
    return sample or (None if reads_by_itself else await whole_answer(turn))


def _is_follow_up(turn: Turn) -> bool:
    """One meets the samples only once it has been resolved."""
    return bool(turn.history) and needs_history(turn.question) and not samples.was_offered(turn)


async def _sample(turn: Turn) -> Events | None:
    match = await samples.lookup(turn, turn.asked) if turn.agent.samples and not turn.pictures_are_new else None
    if match and match.is_hit:
        return samples.respond(turn, match)
    if match:
        samples.offer(turn, match)
    return None


async def _after_understanding(turn: Turn) -> Events:
    asked = await as_typed(turn)
    if (asked.needs_rewriting or asked.is_unsure) and await turn.models.chats.describe():
        yield Stage("understand")
        with turn.trace.span("understand") as span:
            events = await _with_the_models_reading(turn, asked)
        yield Stage("understand", span.milliseconds)
    else:
        events = _by_decision(turn, asked, await _decision(turn, asked))
    async with aclosing(events):
        async for event in events:
            yield event


async def _with_the_models_reading(turn: Turn, typed: Understood) -> Events:
    """The message is searched as typed meanwhile. If the model changes nothing, that search has cost no time."""
    aside = turn.trace.aside()
    early = asyncio.create_task(searching.find(turn, typed, trace=aside))
    try:
        asked = await understood(turn, typed)
        is_rewritten = list(asked.questions) != list(typed.questions)
        if is_rewritten and len(asked.questions) == 1:
            turn.replies.clear()
        if is_rewritten:
            turn.asked = " ".join(asked.questions)
        is_resolved = asked.stand_alone and len(asked.questions) == 1 and (is_rewritten or _is_follow_up(turn))
        if is_resolved and (hit := await _sample(turn)):
            return hit
        decision = await _decision(turn, asked)
        if is_rewritten or (decision and (decision.events or decision.preferred or decision.top_k)):
            return _by_decision(turn, asked, decision)
        found = await early
        turn.trace.spans += aside.spans
        return _by_decision(turn, asked, decision, found)
    finally:
        await end(early)


async def _decision(turn: Turn, asked: Understood) -> Decision | None:
    if asked.guess is None:
        return None
    with turn.trace.span("intent") as span:
        decision = await routing.decide(turn, asked.guess, asked.scores)
        span.details |= {"intent": decision.intent, "confident": asked.guess.confident}
        if decision.events and await _documents_know_better(turn, asked, decision.intent):
            span.details["overruled"] = True
            return None
    return decision


async def _documents_know_better(turn: Turn, asked: Understood, name: str) -> bool:
    """实时汇率怎么入账 looks like a request for a rate, but a passage has the very word that no example has."""
    options = [each for each in asked.guess.shortlist if each.name == name] if asked.guess else []
    known = {term for each in options for example in each.intent.examples for term in terms(example)}
    new = {term for term in terms(turn.asked) if term.isalpha() and term not in known}
    if not (options and new and turn.scope.levels):
        return False
    found = await searching.find(turn, asked, trace=turn.trace.aside())
    if await asyncio.to_thread(evidence_of, found) < STRICT:
        return False
    source = found.hits[0].source
    return new <= set(terms("\n".join([source.title, *source.headings, source.passage])))


def _by_decision(turn: Turn, asked: Understood, decision: Decision | None, found: Found | None = None) -> Events:
    if decision and decision.events:
        return decision.events
    if decision:
        turn.template = decision.template
        turn.agent = turn.agent.model_copy(update={"top_k": decision.top_k or turn.agent.top_k})
    return _from_a_search(turn, asked, decision, found)


async def _from_a_search(turn: Turn, asked: Understood, decision: Decision | None, found: Found | None) -> Events:
    if turn.agent.knowledge == "none":
        await recalling.recall(turn)
        answering = answer_without_documents(turn)
    else:
        yield Stage("retrieve")
        if found is None:
            finding = searching.find(turn, asked, decision.preferred if decision else None)
            found, _ = await asyncio.gather(finding, recalling.recall(turn))
        else:
            await recalling.recall(turn)
        yield Stage("retrieve", turn.trace.last("retrieve").milliseconds)
        answering = answer_from(turn, found)
    async with aclosing(answering):
        async for event in answering:
            yield event

"""One turn: from a question to a stored answer, as one stream of events."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from sparkx.access.principal import Principal
from sparkx.access.scope import load_scope
from sparkx.agents import fallback, notices, quoting
from sparkx.agents.checking import check_turn
from sparkx.agents.generating import write_answer
from sparkx.agents.history import Exchange, recent_exchanges
from sparkx.agents.sentences import sentences_of
from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings, load_agent
from sparkx.agents.turn_state import Events, Turn
from sparkx.agents.whole.answering import whole_answer
from sparkx.conversations import answers, pictures, store, traces, usage
from sparkx.core.errors import Unavailable
from sparkx.core.events import Answer, Notice, Stage, Started
from sparkx.core.text import Language, language_of_text
from sparkx.core.tracing import Span, Trace
from sparkx.knowledge import bases
from sparkx.models.gateway import Models
from sparkx.retrieval.filters import NO_FILTERS, Filters, filtered
from sparkx.retrieval.search import Found, checked_query, search
from sparkx.storage.database import Database


@dataclass(frozen=True)
class Trial:
    """A turn that is only measured: it runs with these settings, and nothing but its usage is stored."""

    settings: AgentSettings
    history: Sequence[Exchange] = ()
    spans: list[Span] = field(default_factory=list)


@dataclass(frozen=True)
class Question:
    """Without `conversation_id`, a new conversation begins. Without `language`, fixed replies follow the question's.

    `pictures` are JPEGs for the vision model. A door that cannot take text back sets `resettable` to False: it gets no
    `Reset`, and an answer that breaks off ends as `stopped` with an error.
    """

    text: str
    conversation_id: UUID | None = None
    language: Language | None = None
    message_id: UUID | None = None
    agent: str = DEFAULT_AGENT
    kbs: Sequence[str] = ()
    pictures: Sequence[bytes] = ()
    resettable: bool = True
    filters: Filters = NO_FILTERS
    trial: Trial | None = None


async def answer(db: Database, models: Models, principal: Principal, question: Question) -> Events:
    """Cancelling the consumer or closing the stream stops the model, and stores what was written as `stopped`."""
    conversation_id = question.conversation_id or uuid4()
    turn = await _prepare(db, models, principal, question, conversation_id)
    question_id = None if question.trial else await _store_question(turn, question, conversation_id)
    started = Started(conversation_id, uuid4(), turn.trace.id)
    try:
        yield started
        async with aclosing(_respond(turn)) as events:
            async for event in events:
                yield event
    except (asyncio.CancelledError, GeneratorExit):
        turn.status = "stopped"
        await asyncio.shield(_finish(turn, started, question_id))
        raise
    finished = await asyncio.shield(_finish(turn, started, question_id))
    for citation in finished.citations:
        yield citation
    yield finished


async def _store_question(turn: Turn, question: Question, conversation_id: UUID) -> UUID:
    principal = turn.scope.principal
    async with turn.db.transaction() as tx:
        await store.ensure(tx, principal, conversation_id, title=turn.question)
        question_id = await store.save_message(
            tx, principal, conversation_id, "question", turn.question, message_id=question.message_id
        )
        await pictures.save(tx, question_id, question.pictures)
    return question_id


async def _prepare(
    db: Database, models: Models, principal: Principal, question: Question, conversation_id: UUID
) -> Turn:
    text = checked_query(question.text)
    agent, scope, _ = await asyncio.gather(
        load_agent(db, question.agent), load_scope(db, principal, conversation_id), usage.check_quota(db, principal)
    )
    history: list[Exchange] = []
    shown = question.pictures
    trace = Trace()
    if question.trial:
        agent, history, trace.spans = question.trial.settings, list(question.trial.history), question.trial.spans
    elif question.conversation_id:
        history, earlier = await asyncio.gather(
            recent_exchanges(db, scope, conversation_id, agent.history_turns),
            pictures.recent(db, principal, conversation_id, agent.history_turns),
        )
        shown = shown or earlier
    scope, language = await bases.narrow(db, scope, question.kbs), question.language or language_of_text(text)
    return Turn(
        db,
        models,
        await filtered(db, scope, question.filters),
        question.agent,
        agent,
        text,
        language,
        history,
        shown,
        bool(question.pictures),
        question.resettable,
        question.filters,
        trace,
        question.conversation_id,
        agent_id=await db.value("SELECT id FROM agents WHERE name = %s", [question.agent]),
        is_trial=question.trial is not None,
        awaited=await answers.awaited(db, principal, conversation_id, question.agent),
    )


async def _respond(turn: Turn) -> Events:
    async with aclosing(await whole_answer(turn) or _from_a_search(turn)) as events:
        async for event in events:
            yield event


async def _from_a_search(turn: Turn) -> Events:
    yield Stage("retrieve")
    with usage.charged_to(turn.scope.principal, turn.agent_name, turn.trace.id):
        found = await search(turn.db, turn.models, turn.scope, turn.question, turn.agent, turn.trace, turn.filters)
    turn.trace.last("retrieve").details["agent"] = turn.agent_name
    yield Stage("retrieve", turn.trace.last("retrieve").milliseconds)
    turn.embedder = found.embedder
    for notice in found.notices:
        yield turn.note(notice)
    try:
        async with aclosing(_with_a_model(turn, found)) as events:
            async for event in events:
                yield event
        if turn.calls or turn.status == "no_evidence":
            return
        reason = notices.quoted(turn.scope.principal)
    except Unavailable as error:
        reason = Notice(error.code, error.message, is_error=True)
    async for event in _without_a_model(turn, found, reason):
        yield event


async def _with_a_model(turn: Turn, found: Found) -> Events:
    # A model can answer from the conversation or its pictures, so those turns go to it whatever was found.
    is_gated = not (turn.pictures or turn.history) and await turn.models.chats.describe()
    is_refused = is_gated and not await fallback.has_evidence(turn, found, has_model=True)
    async with aclosing(fallback.respond(turn, found) if is_refused else write_answer(turn, found.hits)) as events:
        async for event in events:
            yield event
    if turn.calls and not is_refused and (await check_turn(turn)).declined:
        async with aclosing(fallback.after_declining(turn, found)) as events:
            async for event in events:
                yield event


async def _without_a_model(turn: Turn, found: Found, reason: Notice) -> Events:
    if turn.pieces and not turn.resettable:
        turn.status = "stopped"
    else:
        has_shown = bool(turn.pieces or turn.thoughts)
        reset = turn.start_over()
        if has_shown and turn.resettable:
            yield reset
        async for event in _quote(turn, found):
            yield event
    if turn.citations or reason.is_error:
        yield turn.note(reason)


async def _quote(turn: Turn, found: Found) -> Events:
    sentences = await sentences_of(turn.db, turn.scope, found.hits)
    if not sentences or not await fallback.has_evidence(turn, found, has_model=False):
        for event in fallback.refusal(turn, found):
            yield event
        return
    yield Stage("quote")
    with turn.trace.span("quote") as span:
        best = await quoting.best_sentences(found, sentences)
        text, turn.citations = quoting.written_quotes(best, sentences, turn.language)
    yield turn.write(text)
    yield Stage("quote", span.milliseconds)


async def _finish(turn: Turn, started: Started, question_id: UUID | None) -> Answer:
    checked, principal = await check_turn(turn), turn.scope.principal
    finished = Answer(
        conversation_id=started.conversation_id,
        message_id=started.message_id,
        trace_id=started.trace_id,
        text=checked.text,
        status=turn.status,
        route=turn.route,
        citations=tuple(turn.citations),
        notices=tuple(turn.notices),
        stages=tuple(Stage(span.name, span.milliseconds) for span in turn.trace.spans),
        usage=turn.usage,
        reasoning="".join(turn.thoughts),
        unsupported=checked.unsupported,
        checked=checked.checked,
        replies=tuple(turn.replies),
        agent=turn.agent_name,
    )
    # Apart from the answer, so that deleting a conversation in mid-answer does not undo what it used.
    await usage.record(turn.db, turn.calls, principal=principal, agent=turn.agent_name, trace_id=started.trace_id)
    if question_id:
        async with turn.db.transaction() as tx:
            await answers.save(tx, principal, finished, question_id, turn.awaiting)
            await traces.save(tx, principal, turn.trace, turn.question, started.conversation_id)
    return finished

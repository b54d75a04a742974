"""One turn: from a question to a stored answer, as one stream of events."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from sparkx.access.principal import Principal
from sparkx.access.scope import load_scope
from sparkx.agents.checking import check_turn
from sparkx.agents.history import Exchange, recent_exchanges
from sparkx.agents.memory import upkeep
from sparkx.agents.responding import respond
from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings
from sparkx.agents.store import scope_of, usable
from sparkx.agents.turn_state import Events, Turn
from sparkx.conversations import answers, pictures, store, traces, usage
from sparkx.conversations.ordering import own_turn
from sparkx.core.events import Answer, Stage, Started
from sparkx.core.text import Language, language_of_text
from sparkx.core.tracing import Span
from sparkx.knowledge import bases
from sparkx.models.gateway import Models
from sparkx.retrieval.filters import NO_FILTERS, Filters, filtered
from sparkx.retrieval.search import checked_query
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
    """Cancelling the consumer or closing the stream stops the model, and stores what was written as `stopped`.

    The first event comes once the conversation's earlier turns have ended.
    """
    conversation_id = question.conversation_id or uuid4()
    async with nullcontext() if question.trial else own_turn(db, principal, conversation_id):
        turn = await _prepare(db, models, principal, question, conversation_id)
        question_id = None if question.trial else await _store_question(turn, question, conversation_id)
        started = Started(conversation_id, uuid4(), turn.trace.id)
        try:
            yield started
            async with aclosing(respond(turn)) as events:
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
    agent, readable, _ = await asyncio.gather(
        usable(db, principal, question.agent),
        load_scope(db, principal, conversation_id),
        usage.check_quota(db, principal),
    )
    settings = question.trial.settings if question.trial else agent.settings
    scope = await scope_of(db, await bases.narrow(db, readable, question.kbs), settings)
    turn = Turn(
        db,
        models,
        await filtered(db, scope, question.filters),
        agent.name,
        settings,
        text,
        question.language or language_of_text(text),
        history=(),
        pictures=question.pictures,
        pictures_are_new=bool(question.pictures),
        resettable=question.resettable,
        filters=question.filters,
        conversation_id=question.conversation_id,
        agent_id=agent.id,
    )
    if question.trial:
        turn.is_trial, turn.history, turn.trace.spans = True, question.trial.history, question.trial.spans
    elif question.conversation_id:
        turn.history, earlier, turn.awaited = await asyncio.gather(
            recent_exchanges(db, readable, conversation_id, settings.history_turns),
            pictures.recent(db, principal, conversation_id, settings.history_turns),
            answers.awaited(db, principal, conversation_id, agent.name),
        )
        turn.pictures = turn.pictures or earlier
    return turn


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
            await upkeep.after_turn(tx, turn, started.conversation_id)
    return finished

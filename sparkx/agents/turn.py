"""One turn: from a question to a stored answer, as one stream of events."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from sparkx.access import standing
from sparkx.access.principal import Principal
from sparkx.access.scope import load_scope
from sparkx.agents import flows, unattended
from sparkx.agents.acting import resuming
from sparkx.agents.acting.transcript import Transcript
from sparkx.agents.brought import Brought
from sparkx.agents.finishing import stored
from sparkx.agents.history import Exchange, recent_exchanges
from sparkx.agents.responding import respond
from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings
from sparkx.agents.store import scope_of, usable
from sparkx.agents.turn_state import Events, Runtime, Turn
from sparkx.conversations import answers, pictures, store, usage
from sparkx.conversations.ordering import own_turn
from sparkx.core.errors import InvalidInput
from sparkx.core.events import Answer
from sparkx.core.text import Language, Text, language_of_text
from sparkx.core.tracing import Span
from sparkx.knowledge import bases
from sparkx.retrieval.filters import NO_FILTERS, Filters, filtered
from sparkx.retrieval.search import checked_query
from sparkx.runs import calls
from sparkx.runs import store as run_store
from sparkx.runs.decisions import Decision
from sparkx.runs.store import FLOW, NotWaiting, Run
from sparkx.storage.database import Database

_NOT_FOR_A_FLOW = Text("A flow takes no pictures. Choose an agent.", "流程不支持图片。请选择智能体。")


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
    brought: Brought | None = None


def answer(runtime: Runtime, principal: Principal, question: Question) -> Events:
    """Cancelling the consumer or closing the stream stops the model, and stores what was written as `stopped`.

    So does disabling the user or revoking the key, and the stream then raises `Unauthenticated`. The first event comes
    once the conversation's earlier turns have ended.
    """
    return standing.while_valid(runtime.db, principal, _answer(runtime, principal, question))


async def _answer(runtime: Runtime, principal: Principal, question: Question) -> Events:
    conversation_id = question.conversation_id or uuid4()
    in_order = nullcontext() if question.trial else own_turn(runtime.db, principal, conversation_id)
    # Admitted first, so that a refusal costs the database nothing.
    async with runtime.admission.place(), in_order:
        turn = await prepare(runtime, principal, question, conversation_id)
        if turn.is_flow:
            async with turn.db.transaction() as tx:
                turn.question_id = await store_question(tx, turn, question)
                run = await flows.hand_in(tx, turn, history=turn.history if question.brought else None)
            async with aclosing(flows.followed(turn.db, principal, run, resettable=turn.resettable)) as events:
                async for event in events:
                    yield event
            return
        if not question.trial:
            turn.question_id = await store_question(turn.db, turn, question)
        async with aclosing(stored(turn, respond(turn), is_new=True)) as events:
            while not isinstance(event := await anext(events), Answer):
                yield event
    for citation in event.citations:
        yield citation
    yield event


async def decide(runtime: Runtime, principal: Principal, decision: Decision, *, resettable: bool = True) -> Events:
    """Answers a call that waits for this person. The answer that it belongs to then goes on, under the same id."""
    call = await calls.get(runtime.db, principal, decision.call_id)
    run = await run_store.get(runtime.db, principal, call.run_id)
    if run.kind == FLOW:
        await standing.check(runtime.db, principal)
        run = await flows.decide(runtime.db, principal, run, decision)
        going = standing.while_valid(
            runtime.db, principal, flows.followed(runtime.db, principal, run, resettable=resettable)
        )
    else:
        going = go_on(runtime, principal, run, decision, resettable=resettable)
    async with aclosing(going) as events:
        async for event in events:
            yield event


def go_on(
    runtime: Runtime, principal: Principal, run: Run, decision: Decision | None = None, *, resettable: bool = True
) -> Events:
    """Under the person's present rights. Without a `decision`, the run was queued, or its process has died."""
    return standing.while_valid(runtime.db, principal, _go_on(runtime, principal, run, decision, resettable))


async def _go_on(
    runtime: Runtime, principal: Principal, run: Run, decision: Decision | None, resettable: bool
) -> Events:
    assert run.conversation_id, "a trial is never taken up again"
    # Waited for, as the run is claimed and the decision recorded before the first event.
    await standing.check(runtime.db, principal)
    async with own_turn(runtime.db, principal, conversation_id := run.conversation_id):
        if decision and (run := await run_store.get(runtime.db, principal, run.id)).status != "needs_input":
            raise NotWaiting
        was = Transcript.model_validate(run.state)
        filters = Filters.from_data(was.filters)
        question = Question(
            was.question, conversation_id, was.language, None, run.agent, was.kbs, (), resettable, filters
        )
        turn = await prepare(runtime, principal, question, conversation_id)
        turn.question_id, turn.message_id = was.question_id, run.message_id or turn.message_id
        is_new = was.is_only_asked
        going = unattended.from_the_start(turn, run) if is_new else resuming.after_a_pause(turn, run, decision)
        async with aclosing(stored(turn, await going, is_new=is_new)) as events:
            while not isinstance(event := await anext(events), Answer):
                yield event
    for citation in event.citations:
        yield citation
    yield event


async def store_question(db: Database, turn: Turn, question: Question) -> UUID:
    principal = turn.scope.principal
    async with db.transaction() as tx:
        await store.ensure(tx, principal, turn.stored_in, title=turn.question)
        question_id = await store.save_message(
            tx, principal, turn.stored_in, "question", turn.question, message_id=question.message_id
        )
        await pictures.save(tx, question_id, question.pictures)
    return question_id


async def prepare(runtime: Runtime, principal: Principal, question: Question, conversation_id: UUID) -> Turn:
    db, text = runtime.db, checked_query(question.text)
    agent, readable, _ = await asyncio.gather(
        usable(db, principal, question.agent),
        load_scope(db, principal, conversation_id, agent=question.agent),
        usage.check_quota(db, principal),
    )
    if agent.is_flow and question.pictures:
        raise InvalidInput(_NOT_FOR_A_FLOW)
    settings = question.trial.settings if question.trial else agent.settings
    scope = await scope_of(db, await bases.narrow(db, readable, question.kbs), settings)
    turn = Turn(
        db,
        runtime.models,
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
        kbs=question.kbs,
        conversation_id=question.conversation_id,
        stored_in=conversation_id,
        agent_id=agent.id,
        is_flow=agent.is_flow,
    )
    turn.tools = runtime.tools
    if question.trial:
        turn.is_trial, turn.history, turn.trace.spans = True, question.trial.history, question.trial.spans
    elif question.brought:
        turn.history, turn.agent = question.brought.window(settings), question.brought.over(settings)
        if question.conversation_id:
            turn.awaited = await answers.awaited(db, principal, conversation_id, agent.name)
    elif question.conversation_id:
        turn.history, earlier, turn.awaited = await asyncio.gather(
            recent_exchanges(db, readable, conversation_id, settings.history_turns),
            pictures.recent(db, principal, conversation_id, settings.history_turns),
            answers.awaited(db, principal, conversation_id, agent.name),
        )
        turn.pictures = turn.pictures or earlier
    return turn

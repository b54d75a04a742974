"""One turn: from a question to a stored answer, as one stream of events."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast
from uuid import UUID, uuid4

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, load_scope
from sparkx.agents import citations, notices, quoting
from sparkx.agents.history import Exchange, recent_exchanges
from sparkx.agents.markers import MarkerFilter
from sparkx.agents.prompts import build_prompt
from sparkx.agents.sentences import sentences_of
from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings, load_agent
from sparkx.conversations import answers, store, traces
from sparkx.core.errors import Unavailable
from sparkx.core.events import Answer, Citation, Notice, Stage, Started, Status, Token, TurnEvent, Usage
from sparkx.core.text import Language, language_of_text, say, storable
from sparkx.core.tracing import Trace
from sparkx.knowledge import bases
from sparkx.models.chats import ChatModel
from sparkx.models.gateway import Models
from sparkx.retrieval.search import Found, Hit, checked_query, search
from sparkx.storage.database import Database

if TYPE_CHECKING:
    from langchain_core.messages import AIMessageChunk

Events = AsyncGenerator[TurnEvent, None]

# With no word in common, a passage this far from the question is not worth quoting.
_LEAST_COSINE = 0.62


@dataclass(frozen=True)
class Question:
    """Without `conversation_id`, a new conversation begins. Without `language`, fixed replies follow the question's."""

    text: str
    conversation_id: UUID | None = None
    language: Language | None = None
    message_id: UUID | None = None
    agent: str = DEFAULT_AGENT
    kbs: Sequence[str] = ()


@dataclass
class _Turn:
    """What the stages share, and the answer so far."""

    db: Database
    models: Models
    scope: Scope
    agent: AgentSettings
    question: str
    language: Language
    history: Sequence[Exchange]
    trace: Trace = field(default_factory=Trace)
    pieces: list[str] = field(default_factory=list)
    status: Status = "answered"
    citations: list[Citation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    prompted: Sequence[Hit] = ()
    markers: MarkerFilter | None = None

    def write(self, text: str) -> Token:
        self.pieces.append(storable(text))
        return Token(self.pieces[-1])

    def note(self, notice: Notice) -> Notice:
        self.notices.append(notice)
        return notice


async def answer(db: Database, models: Models, principal: Principal, question: Question) -> Events:
    """Cancelling the consumer or closing the stream stops the model, and stores what was written as `stopped`."""
    text, conversation_id = checked_query(question.text), question.conversation_id or uuid4()
    agent, scope = await asyncio.gather(load_agent(db, question.agent), load_scope(db, principal, conversation_id))
    history = (
        await recent_exchanges(db, scope, conversation_id, agent.history_turns) if question.conversation_id else []
    )
    scope = await bases.narrow(db, scope, question.kbs)
    async with db.transaction() as tx:
        await store.ensure(tx, principal, conversation_id, title=text)
        question_id = await store.save_message(
            tx, principal, conversation_id, "question", text, message_id=question.message_id
        )
    turn = _Turn(db, models, scope, agent, text, question.language or language_of_text(text), history)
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


async def _respond(turn: _Turn) -> Events:
    yield Stage("retrieve")
    with turn.trace.span("retrieve") as span:
        found = await search(turn.db, turn.models, turn.scope, turn.question, turn.agent.top_k, turn.trace)
    yield Stage("retrieve", span.milliseconds)
    for notice in found.notices:
        yield turn.note(notice)
    try:
        model = await turn.models.chats.get()
        if model and (found.hits or turn.history):
            async with aclosing(_generate(turn, model, found.hits)) as events:
                async for event in events:
                    yield event
            return
        reason = notices.quoted(turn.scope.principal)
    except Unavailable as error:
        reason = Notice(error.code, error.message, is_error=True)
    if turn.pieces:
        turn.status = "stopped"
    else:
        async for event in _quote(turn, found):
            yield event
    if turn.citations or reason.is_error:
        yield turn.note(reason)


async def _generate(turn: _Turn, model: ChatModel, hits: Sequence[Hit]) -> Events:
    prompt = build_prompt(turn.question, turn.history, hits, model.context_tokens)
    turn.prompted, turn.markers, turn.usage = prompt.hits, MarkerFilter(len(prompt.hits)), Usage(model_calls=1)
    yield Stage("generate")
    with turn.trace.span("generate") as span:
        span.details["model"] = model.name
        stream = cast("AsyncGenerator[AIMessageChunk, None]", model.llm.astream(prompt.messages))
        async with aclosing(stream):
            async for chunk in stream:
                if used := chunk.usage_metadata:
                    turn.usage = Usage(1, used["input_tokens"], used["output_tokens"])
                if text := turn.markers.feed(chunk.text):
                    yield turn.write(text)
        if text := turn.markers.flush():
            yield turn.write(text)
    if not turn.markers.cited:
        sentences = await sentences_of(turn.db, turn.scope, prompt.hits)
        if n := citations.unmarked_source("".join(turn.pieces), sentences):
            turn.markers.cited.append(n)
            yield turn.write(f" [{n}]")
    yield Stage("generate", span.milliseconds)


async def _quote(turn: _Turn, found: Found) -> Events:
    sentences = await sentences_of(turn.db, turn.scope, found.hits)
    related = any(each.overlap(found.term_weights) for each in sentences) or any(
        hit.cosine is None or hit.cosine >= _LEAST_COSINE for hit in found.hits
    )
    if not sentences or not related:
        turn.status = "no_evidence"
        reply = notices.NOTHING_FOUND if turn.scope.levels else notices.nothing_to_search(turn.scope.principal)
        yield turn.write(say(reply, turn.language))
        return
    yield Stage("quote")
    with turn.trace.span("quote") as span:
        best = await quoting.best_sentences(found, sentences, await turn.models.embedders.default())
        text, turn.citations = quoting.written_quotes(best, sentences, turn.language)
    yield turn.write(text)
    yield Stage("quote", span.milliseconds)


async def _finish(turn: _Turn, started: Started, question_id: UUID) -> Answer:
    text = "".join(turn.pieces)
    if turn.markers and turn.markers.cited:
        with turn.trace.span("cite"):
            sentences = await sentences_of(turn.db, turn.scope, turn.prompted)
            turn.citations = citations.cite(text, turn.markers.cited, sentences, turn.question)
    finished = Answer(
        conversation_id=started.conversation_id,
        message_id=started.message_id,
        trace_id=started.trace_id,
        text=text,
        status=turn.status,
        route="knowledge",
        citations=tuple(turn.citations),
        notices=tuple(turn.notices),
        stages=tuple(Stage(span.name, span.milliseconds) for span in turn.trace.spans),
        usage=turn.usage,
    )
    async with turn.db.transaction() as tx:
        await answers.save(tx, turn.scope.principal, finished, question_id)
        await traces.save(tx, turn.scope.principal, turn.trace, turn.question, started.conversation_id)
    return finished

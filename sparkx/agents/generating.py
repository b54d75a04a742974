"""The stage in which a model writes the answer."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from sparkx.agents import citations
from sparkx.agents.prompts import build_prompt
from sparkx.agents.sentences import sentences_of
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.events import Stage, TurnEvent
from sparkx.models.chats import ChatModel
from sparkx.models.router.chunks import is_reset, reasoning_of
from sparkx.retrieval.search import Hit

if TYPE_CHECKING:
    from langchain_core.messages import AIMessageChunk


async def model_for(turn: Turn) -> ChatModel | None:
    if turn.pictures and (seeing := await turn.models.chats.get(kind="vision", meter=turn.calls.append)):
        return seeing
    turn.pictures = ()
    return await turn.models.chats.get(turn.agent.model, meter=turn.calls.append)


async def generate(turn: Turn, model: ChatModel, hits: Sequence[Hit]) -> Events:
    """Raises `Unavailable` when no model could finish."""
    prompt = build_prompt(turn.question, turn.history, hits, model.context_tokens, turn.pictures)
    turn.prompted = prompt.hits
    turn.start_over()
    yield Stage("generate")
    with turn.trace.span("generate") as span:
        stream = model.llm.astream(prompt.messages, resettable=turn.resettable)
        try:
            async with aclosing(stream):
                async for chunk in stream:
                    for event in _events_of(turn, chunk):
                        yield event
        finally:
            span.details["calls"] = [[call.model, call.succeeded] for call in turn.calls]
        if text := turn.markers.flush():
            yield turn.write(text)
    if not turn.markers.cited and not turn.pictures:
        sentences = await sentences_of(turn.db, turn.scope, prompt.hits)
        if n := citations.unmarked_source("".join(turn.pieces), sentences):
            turn.markers.cited.append(n)
            yield turn.write(f" [{n}]")
    yield Stage("generate", span.milliseconds)


def _events_of(turn: Turn, chunk: "AIMessageChunk") -> Iterator[TurnEvent]:
    if is_reset(chunk):
        yield turn.start_over()
    if thought := reasoning_of(chunk):
        yield turn.think(thought)
    if text := turn.markers.feed(chunk.text):
        yield turn.write(text)

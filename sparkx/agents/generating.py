"""The stage in which a model writes the answer."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from sparkx.agents.memory.briefing import Briefing
from sparkx.agents.prompts import Prompt, build_prompt
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import Unavailable
from sparkx.core.events import Notice, Reset, Stage, TurnEvent
from sparkx.core.text import Text
from sparkx.models.chats import ChatModel
from sparkx.models.router.chunks import is_reset, reasoning_of, was_cut_short
from sparkx.retrieval.found import Hit, traced

if TYPE_CHECKING:
    from langchain_core.messages import AIMessageChunk


_CUT_SHORT = Notice(
    "cut_short",
    Text(
        "The model stopped early, at its output limit or its provider's filter. Ask for the rest.",
        "模型因输出上限或服务商的内容过滤而提前结束，可追问其余内容。",
    ),
)
_PICTURES_UNSEEN = Notice(
    "pictures_unseen",
    Text("The vision model failed, so this answer is without the pictures.", "视觉模型调用失败，本次回答未参考图片。"),
)


async def write_answer(turn: Turn, hits: Sequence[Hit]) -> Events:
    """Makes no call when there is no model, or nothing to answer from. Raises `Unavailable` when none could finish."""
    chats = turn.models.chats
    if turn.pictures and (seeing := await chats.get(kind="vision", meter=turn.calls.append)):
        try:
            async with aclosing(_generate(turn, seeing, hits, turn.pictures)) as events:
                async for event in events:
                    yield event
            return
        except Unavailable:
            # A later question may have nothing to do with the pictures, so a chat model gets its chance.
            if turn.pictures_are_new or turn.pieces or turn.thoughts or not await chats.describe():
                raise
            turn.pictures = ()
            yield turn.note(_PICTURES_UNSEEN)
    if (hits or turn.history or turn.was_written or turn.memory.facts) and (
        model := await chats.get(turn.agent.model, meter=turn.calls.append)
    ):
        async with aclosing(_generate(turn, model, hits, ())) as events:
            async for event in events:
                yield event


def _generate(turn: Turn, model: ChatModel, hits: Sequence[Hit], pictures: Sequence[bytes]) -> Events:
    with turn.trace.span("pack") as span:
        prompt = build_prompt(
            turn.question, turn.history, hits, model.context_tokens, pictures, briefing=Briefing.of(turn)
        )
        span.details["hits"] = traced(prompt.hits)
    return stream_answer(turn, model, prompt)


async def stream_answer(turn: Turn, model: ChatModel, prompt: Prompt, lead: str = "") -> Events:
    """Streams the reply to any prompt whose source n is `prompt.hits[n - 1]`. The end of the turn checks it."""
    turn.prompted, turn.was_written = prompt.hits, True
    turn.start_over()
    yield Stage("generate")
    if lead:
        yield turn.write(lead)
    with turn.trace.span("generate") as span:
        stream = model.llm.astream(prompt.messages, resettable=turn.resettable, **sampling_of(turn))
        try:
            async with aclosing(stream):
                async for chunk in stream:
                    for event in events_of(turn, chunk):
                        yield event
                        if lead and isinstance(event, Reset):
                            yield turn.write(lead)
        finally:
            span.details["calls"] = [[call.model, call.succeeded] for call in turn.calls]
        if text := turn.markers.flush():
            yield turn.write(text)
    yield Stage("generate", span.milliseconds)


def sampling_of(turn: Turn) -> dict[str, Any]:
    return turn.agent.model_dump(include={"temperature", "top_p", "max_tokens"}, exclude_none=True)


def events_of(turn: Turn, chunk: "AIMessageChunk") -> Iterator[TurnEvent]:
    if is_reset(chunk):
        yield turn.start_over()
    if thought := reasoning_of(chunk):
        yield turn.think(thought)
    if text := turn.markers.feed(chunk.text):
        yield turn.write(text)
    if was_cut_short(chunk):
        yield turn.note(_CUT_SHORT)

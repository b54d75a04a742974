"""What an agent does when the documents hold too little: say so, give its fixed text, or let the model answer."""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing

from sparkx.agents import notices
from sparkx.agents.generating import stream_answer
from sparkx.agents.memory.briefing import Briefing
from sparkx.agents.prompts import own_knowledge_prompt
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.events import Notice, TurnEvent
from sparkx.core.text import Text, say
from sparkx.retrieval.evidence import LENIENT, STRICT, evidence_of
from sparkx.retrieval.found import Found

_CUTS = {"strict": STRICT, "lenient": LENIENT, "off": 0.0}
_NEAREST_SHOWN = 3
# Part of the text, so that it goes wherever the answer is copied.
_OWN_KNOWLEDGE = Text(
    "**Not from your documents.** They do not cover this, so what follows is the model's own knowledge, unchecked.",
    "**以下内容并非来自您的文档。** 文档中没有相关内容，这是模型依据自身知识的回答，未经核实。",
)


async def has_evidence(turn: Turn, found: Found, *, has_model: bool) -> bool:
    """A model may still decline, so with one the gate stops only what is clearly unanswerable."""
    with turn.trace.span("evidence") as span:
        score = await asyncio.to_thread(evidence_of, found)
        cut = _CUTS.get(turn.agent.evidence, LENIENT if has_model else STRICT)
        enough = bool(found.hits) and score >= cut
        span.details |= {"score": round(score, 3), "cut": cut, "enough": enough}
    return enough


async def respond(turn: Turn, found: Found) -> Events:
    """Raises `Unavailable` if the fallback is the model's own knowledge, and no model could finish."""
    if turn.agent.fallback == "model" and await turn.models.chats.describe():
        turn.status = "no_evidence"
        async with aclosing(from_own_knowledge(turn, f"{say(_OWN_KNOWLEDGE, turn.language)}\n\n")) as events:
            async for event in events:
                yield event
    else:
        for event in refusal(turn, found):
            yield event


async def from_own_knowledge(turn: Turn, lead: str = "") -> Events:
    """Yields nothing when there is no chat model."""
    if model := await turn.models.chats.get(turn.agent.model, meter=turn.calls.append):
        prompt = own_knowledge_prompt(turn.question, turn.history, model.context_tokens, briefing=Briefing.of(turn))
        async with aclosing(stream_answer(turn, model, prompt, lead)) as events:
            async for event in events:
                yield event


async def after_declining(turn: Turn, found: Found) -> Events:
    """The model read the passages and found no answer. Its own words stand, unless the agent has others."""
    if turn.agent.fallback == "say" or not turn.resettable:
        for notice in _nearest(turn, found):
            yield notice
        return
    yield turn.start_over()
    async with aclosing(respond(turn, found)) as events:
        async for event in events:
            yield event


def refusal(turn: Turn, found: Found) -> Iterator[TurnEvent]:
    turn.status = "no_evidence"
    if turn.agent.fallback == "text" and turn.agent.fallback_text:
        yield turn.write(turn.agent.fallback_text)
        return
    reply = notices.NOTHING_FOUND if turn.scope.levels else notices.nothing_to_search(turn.scope.principal)
    yield turn.write(say(notices.NOTHING_FOR_A_GUEST if turn.scope.principal.is_guest else reply, turn.language))
    yield from _nearest(turn, found)


def _nearest(turn: Turn, found: Found) -> Iterator[Notice]:
    if names := list(dict.fromkeys(hit.source.document for hit in found.hits))[:_NEAREST_SHOWN]:
        turn.named_documents.update(hit.source.document_id for hit in found.hits if hit.source.document in names)
        text = Text(f"The nearest documents: {', '.join(names)}.", f"最接近的文档：{'、'.join(names)}。")
        label = Text("See their passages", "查看其中的片段")
        yield turn.note(Notice("nearest", text, command=f"trace {turn.trace.id}", command_label=label))

"""The one small-model call before an answer: it makes a question stand alone, splits it, and scores intents."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from sparkx.agents.followups import MOST_PARTS
from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.agents.turn_state import Turn
from sparkx.core.errors import Unavailable
from sparkx.core.text import language_of_text, storable
from sparkx.knowledge.terms import terms

_ROLE = "You prepare a person's last message for a search of their team's documents. Never answer it. Reply in JSON."
_REWRITE = (
    '"questions": a list with the last message rewritten so that it can be understood without the conversation. Put'
    " the things meant in place of pronouns and omissions. Keep its language, names and figures, and add nothing else."
    f" If it asks several separate things, give one question for each, {MOST_PARTS} at most."
)
_SCORE = (
    '"intents": for each of these topics, a number from 0 to 1 that says how likely the last message belongs to it.'
    " Give all of them a low number if none fits."
)
_SECONDS = 10
_REPLY_TOKENS = 400
_EXCHANGES, _EARLIER_CHARACTERS, _MESSAGE_CHARACTERS = 3, 400, 2000


class _Reply(BaseModel):
    questions: list[Annotated[str, StringConstraints(strip_whitespace=True, max_length=_MESSAGE_CHARACTERS)]] = []
    intents: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}


@dataclass(frozen=True, slots=True)
class Reading:
    """Either part is empty where it was not asked for, or the model's reply could not be used."""

    questions: Sequence[str] = ()
    scores: Mapping[str, float] | None = None


async def read(turn: Turn, *, rewrite: bool, topics: Mapping[str, str]) -> Reading:
    """Never more than one call, and no repairs: the turn does better without a reading than with a late one."""
    from sparkx.models.router.structured import values_in

    with turn.trace.span("rewrite" if rewrite else "classify") as span, suppress(Unavailable, TimeoutError):
        model = await turn.models.chats.get(turn.agent.small_model or turn.agent.model, meter=turn.calls.append)
        if model is None:
            return Reading()
        options: dict[str, Any] = {"temperature": 0, "max_tokens": _REPLY_TOKENS}
        async with asyncio.timeout(_SECONDS):
            reply = await model.llm.ainvoke(
                _messages(turn, rewrite, topics), json_schema=_schema(rewrite, topics), **options
            )
        for value in reversed(list(values_in(reply.text))):
            with suppress(ValidationError):
                parsed = _Reply.model_validate(value)
                scores = {name: parsed.intents[name] for name in topics if name in parsed.intents}
                reading = Reading(_trusted(turn, parsed.questions) if rewrite else (), scores or None)
                span.details |= {"questions": list(reading.questions), "intents": scores}
                return reading
    return Reading()


def _trusted(turn: Turn, questions: Sequence[str]) -> list[str]:
    """Small models translate, repeat an earlier question or make one up. The message as typed is better than those."""
    by_terms = {frozenset(terms(each)): storable(each) for each in questions}
    asked_before = {frozenset(terms(exchange.question)) for exchange in turn.history}
    kept = [each for held, each in by_terms.items() if held and held not in asked_before][:MOST_PARTS]
    earlier = [said for exchange in turn.history for said in exchange]
    typed, written = set(terms(turn.question)), set(terms("\n".join(kept)))
    is_faithful = (
        all(language_of_text(each) == language_of_text(turn.question) for each in kept if typed)
        and (not typed or bool(typed & written))
        and {each for each in typed if any(map(str.isdigit, each))} <= written
        and 2 * len(written & typed.union(*map(terms, earlier))) >= len(written)
    )
    return kept if is_faithful else []


def _messages(turn: Turn, rewrite: bool, topics: Mapping[str, str]) -> list[tuple[str, str]]:
    listed = "".join(f"\n- {json.dumps(name, ensure_ascii=False)}: {about}" for name, about in topics.items())
    fields = [*[_REWRITE] * rewrite, *[_SCORE + listed] * bool(topics)]
    earlier = "".join(
        f"Person: {each.question[:_EARLIER_CHARACTERS]}\n"
        f"Assistant: {WRITTEN_MARKER.sub('', each.answer)[:_EARLIER_CHARACTERS]}\n"
        for each in turn.history[-_EXCHANGES:]
    )
    conversation = f"Conversation:\n{earlier}\n" if earlier else ""
    return [
        ("system", "\n\n".join([_ROLE, *fields])),
        ("user", f"{conversation}Last message: {turn.question[:_MESSAGE_CHARACTERS]}"),
    ]


def _schema(rewrite: bool, topics: Mapping[str, str]) -> dict[str, Any]:
    def record(fields: dict[str, Any]) -> dict[str, Any]:
        return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}

    fields: dict[str, Any] = {"questions": {"type": "array", "items": {"type": "string"}}} if rewrite else {}
    return record(fields | ({"intents": record({name: {"type": "number"} for name in topics})} if topics else {}))

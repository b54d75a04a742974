"""What an agent does when the documents hold too little: say so, give its fixed text, or let the model answer."""

from collections.abc import Iterator

from sparkx.agents import notices
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.events import Notice, TurnEvent
from sparkx.core.text import Text, say
from sparkx.retrieval import evidence
from sparkx.retrieval.found import Found

_NEAREST_SHOWN = 3


def is_needed(turn: Turn, found: Found, *, has_model: bool) -> bool:
    """A model can answer from the conversation or its pictures, so those turns go to it whatever was found."""
    if turn.pictures or not has_model or turn.history:
        return False
    return not has_evidence(turn, found, has_model=True)


def has_evidence(turn: Turn, found: Found, *, has_model: bool) -> bool:
    cuts = {"strict": evidence.STRICT, "lenient": evidence.LENIENT, "off": 0.0}
    cut = cuts.get(turn.agent.evidence, evidence.LENIENT if has_model else evidence.STRICT)
    with turn.trace.span("evidence") as span:
        score = evidence.evidence_of(found)
        enough = bool(found.hits) and score >= cut
        span.details |= {"score": round(score, 3), "cut": cut, "enough": enough}
    return enough


async def respond(turn: Turn, found: Found) -> Events:
    for event in refusal(turn, found):
        yield event


def refusal(turn: Turn, found: Found) -> Iterator[TurnEvent]:
    turn.status = "no_evidence"
    if turn.agent.fallback == "text" and turn.agent.fallback_text:
        yield turn.write(turn.agent.fallback_text)
        return
    reply = notices.NOTHING_FOUND if turn.scope.levels else notices.nothing_to_search(turn.scope.principal)
    yield turn.write(say(reply, turn.language))
    if names := list(dict.fromkeys(hit.source.document for hit in found.hits))[:_NEAREST_SHOWN]:
        text = Text(f"The nearest documents: {', '.join(names)}.", f"最接近的文档：{'、'.join(names)}。")
        yield turn.note(Notice("nearest", text))

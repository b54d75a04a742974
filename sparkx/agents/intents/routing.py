"""From a question to what the turn does about it: search somewhere, reply, or ask back."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.agents.intents import choosing, fitting, reach, replying, store
from sparkx.agents.intents.classifier import Reading, Texts
from sparkx.agents.intents.tree import Intent
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import Unavailable
from sparkx.core.text import say

# A first fit may have thousands of examples to embed. Until it ends, questions are answered without intents.
_PATIENCE_SECONDS = 10
# For a model's scores, from 0 to 1.
_LEAST_SCORE = 0.5
_CLOSE_SCORES = 0.15
_MOST_READINGS = 3
_EXAMPLES_SHOWN = 3
_LONGEST_ABOUT = 300


@dataclass(frozen=True)
class Option:
    intent: Intent

    @property
    def name(self) -> str:
        return self.intent.name

    @property
    def about(self) -> str:
        examples = " | ".join(self.intent.examples[:_EXAMPLES_SHOWN])
        parts = (self.intent.description or self.intent.title, examples and f"For example: {examples}")
        return ". ".join(filter(None, parts))[:_LONGEST_ABOUT]


@dataclass(frozen=True)
class Guess:
    """`shortlist` is best first, and empty when a model's opinion could change nothing. `close` are its rivals."""

    text: str
    confident: bool = False
    shortlist: Sequence[Option] = ()
    close: Sequence[Intent] = ()


@dataclass(frozen=True)
class Decision:
    """`events` is the whole reply. Without it the turn searches, favouring `preferred`."""

    events: Events | None = None
    preferred: Scope | None = None
    top_k: int | None = None
    template: str = ""
    intent: str = ""


async def guess(turn: Turn, text: str) -> Guess | None:
    """None when the agent has no intents, or they cannot be used just now."""
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            fitted = await fitting.current(turn.db, turn.models, turn.agent_id)
        if fitted is None:
            return None
        asked = await turn.models.query_vectors.of(fitted.embedder, text) if fitted.embedder else None
    except (TimeoutError, Unavailable):
        return None
    [reading] = await asyncio.to_thread(fitted.classifier.read, Texts([text], asked.vector[None] if asked else None))
    in_reach = await reach.Reach.of(turn.db, turn.scope, [fitted.intents[label] for label in reading.plausible])
    return guess_from(text, reading, fitted.intents, in_reach)


def guess_from(text: str, reading: Reading, intents: Sequence[Intent], in_reach: reach.Reach) -> Guess:
    seen = {label: intent for label in reading.plausible if (intent := in_reach.seen(intents[label]))}
    if reading.confident:
        # A question that is clearly about something out of reach is not about the runner-up.
        best = seen.get(reading.labels[0])
        return Guess(text, True, [Option(best)]) if best else Guess(text)
    if all(intent.changes_nothing for intent in seen.values()):
        return Guess(text)
    close = [seen[label] for label in reading.close if label in seen]
    return Guess(text, False, [Option(intent) for intent in seen.values()], close)


async def decide(turn: Turn, guess: Guess, scores: Mapping[str, float] | None) -> Decision:
    """`scores` are a model's, by the names of the shortlist, or None if none was asked."""
    if guess.confident:
        return await _follow(turn, guess.shortlist[0].intent, guess.text)
    readings = guess.close if scores is None else _best_scored(guess.shortlist, scores)
    if not readings or (scores is None and len(readings) == 1):
        return Decision()
    if named := choosing.named_in(guess.text, readings):
        return await _follow(turn, named, guess.text)
    by_place = {intent.place: intent for intent in reversed(readings)}
    rivals = [intent for intent in readings if by_place[intent.place] is intent]
    if len(rivals) == 1:
        return await _follow(turn, rivals[0], guess.text)
    return Decision(replying.ask_which(turn, guess.text, rivals[:_MOST_READINGS]))


async def resumed(turn: Turn) -> tuple[str, Decision] | None:
    """The original question and what to do about it, if this message answers what the last reply asked."""
    if asked := turn.awaited.get(replying.CHOICE):
        index = choosing.chosen(turn.question, [*asked["labels"], say(replying.NEITHER, turn.language)])
        if index is None:
            return None
        intent = await _still_there(turn, asked["intents"][index]) if index < len(asked["intents"]) else None
        return asked["question"], await _follow(turn, intent, asked["question"]) if intent else Decision()
    if (asked := turn.awaited.get(replying.ARGUMENT)) and (intent := await _still_there(turn, asked["intent"])):
        events = await replying.after_asking(turn, intent, asked["question"], asked["values"])
        return (asked["question"], Decision(events, intent=intent.name)) if events else None
    return None


def _best_scored(shortlist: Sequence[Option], scores: Mapping[str, float]) -> list[Intent]:
    ranked = sorted(shortlist, key=lambda option: -scores.get(option.name, 0))
    best = scores.get(ranked[0].name, 0) if ranked else 0
    if best < _LEAST_SCORE:
        return []
    return [option.intent for option in ranked if round(best - scores.get(option.name, 0), 6) < _CLOSE_SCORES]


async def _still_there(turn: Turn, name: str) -> Intent | None:
    """The intent, or the right to read where it leads, may have gone since the question was asked."""
    intent = await store.named(turn.db, turn.agent_id, name)
    return next(iter(await reach.within(turn.db, turn.scope, [intent])), None) if intent else None


async def _follow(turn: Turn, intent: Intent, question: str) -> Decision:
    if intent.kind == "system":
        return Decision(replying.system_reply(turn, intent, question), intent=intent.name)
    if intent.kind == "mcp":
        return Decision(replying.tool_reply(turn, intent, question), intent=intent.name)
    preferred = await reach.preferred(turn.db, turn.scope, intent)
    return Decision(None, preferred, intent.top_k, intent.template, intent.name)

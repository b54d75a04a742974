"""What a message asks, worked out before any search. Rules and the local classifier go first, and a model last."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sparkx.agents import followups, rewriting
from sparkx.agents.intents import routing
from sparkx.agents.intents.routing import Guess
from sparkx.agents.turn_state import Turn
from sparkx.knowledge.terms import terms


@dataclass(frozen=True, slots=True)
class Understood:
    """`questions` are searched side by side. Unless they `stand_alone`, they need the conversation's topic."""

    questions: Sequence[str]
    stand_alone: bool
    guess: Guess | None = None
    scores: Mapping[str, float] | None = None

    @property
    def needs_rewriting(self) -> bool:
        return not self.stand_alone or len(self.questions) > 1

    @property
    def is_unsure(self) -> bool:
        return self.guess is not None and not self.guess.confident and bool(self.guess.shortlist)


async def as_typed(turn: Turn) -> Understood:
    """An agent without documents searches nothing, so it has no use for a question that stands alone."""
    searches = turn.agent.knowledge != "none"
    leans = searches and bool(turn.history) and followups.leans_on_history(turn.question)
    questions = followups.questions_in(turn.question) if searches else [turn.question]
    guess = None if turn.pictures_are_new else await routing.guess(turn, turn.question)
    if guess and not guess.confident and turn.history and followups.refers_back(turn.question):
        # "And for managers?" has the intent of what it follows.
        guess = await routing.guess(turn, f"{turn.history[-1].question} {turn.question}")
    return Understood(questions, not leans, guess)


async def understood(turn: Turn, typed: Understood) -> Understood:
    """Makes one model call."""
    topics = {option.name: option.about for option in typed.guess.shortlist} if typed.guess and typed.is_unsure else {}
    reading = await rewriting.read(turn, rewrite=typed.needs_rewriting, topics=topics)
    if not reading.questions:
        return replace(typed, scores=reading.scores)
    # Several questions may have several intents, so they are searched everywhere.
    guess = typed.guess if len(reading.questions) == 1 else None
    if guess and not reading.scores:
        guess = await routing.guess(turn, reading.questions[0])
    # A weak model hands a follow-up back as it was, and the topic must then still be carried over.
    is_resolved = typed.stand_alone or not set(terms(" ".join(reading.questions))) <= set(terms(turn.question))
    return Understood(reading.questions, is_resolved, guess, reading.scores)

"""Fetching what a turn's prompt should remember."""

import asyncio

from sparkx.agents.memory import facts, topics
from sparkx.agents.memory.briefing import Recalled
from sparkx.agents.turn_state import Turn


async def recall(turn: Turn) -> None:
    """Fills `turn.memory`. A trial remembers nothing, so that its figures do not depend on who ran it."""
    if not turn.is_trial:
        turn.memory = Recalled(await _facts(turn), await _topics(turn))


async def _facts(turn: Turn) -> list[tuple[str, str]]:
    if not turn.agent.long_memory:
        return []
    return [(fact.part, fact.text) for fact in await facts.in_use(turn.db, turn.scope.principal.id, turn.agent_id)]


async def _topics(turn: Turn) -> list[str]:
    if not (turn.conversation_id and turn.agent.history_turns):
        return []
    index = await topics.load(turn.db, turn.scope.principal.id, turn.conversation_id, turn.agent.history_turns)
    if not (index.topics or index.waiting):
        return []
    return await asyncio.to_thread(lambda: topics.chosen(index.up_to_date(), turn.asked))

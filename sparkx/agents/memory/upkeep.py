"""The background jobs that keep topics and facts up to date, and when they are queued."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import UUID

from sparkx.access import users
from sparkx.agents.memory import distilling, facts, topics
from sparkx.agents.settings import load_agent
from sparkx.agents.turn_state import Turn
from sparkx.conversations import usage
from sparkx.core.errors import Unauthenticated, Unavailable
from sparkx.core.metering import ModelCall
from sparkx.models.chats import ChatModel
from sparkx.models.gateway import Models
from sparkx.storage import jobs
from sparkx.storage.database import Database

logger = logging.getLogger(__name__)

INDEX_TOPICS = "memory.topics"
LEARN_FACTS = "memory.facts"
LEAST_BATCH = 6

_MOST_IN_A_CALL = 12


async def after_turn(tx: Database, turn: Turn, conversation_id: UUID) -> None:
    """For the transaction that stores the answer, once it is stored. It calls no model."""
    if turn.is_trial or turn.route == "smalltalk":
        return
    user_id, window = turn.scope.principal.id, turn.agent.history_turns
    if turn.agent.long_memory and (due := await facts.hear(tx, user_id, turn.agent_id, conversation_id, turn.question)):
        await jobs.enqueue(tx, LEARN_FACTS, memory_id=due)
    if not (window and turn.conversation_id):
        return
    index = await topics.load(tx, user_id, conversation_id, window)
    if len(index.waiting) >= max(window, LEAST_BATCH) and not await _is_queued(tx, conversation_id):
        await jobs.enqueue(
            tx,
            INDEX_TOPICS,
            conversation=str(conversation_id),
            user_id=user_id,
            window=window,
            agent=turn.agent_name,
            model=turn.agent.small_model or turn.agent.model,
        )


async def _is_queued(tx: Database, conversation_id: UUID) -> bool:
    query = "SELECT 1 FROM procrastinate_jobs WHERE queue_name = %s AND args ->> 'conversation' = %s LIMIT 1"
    return bool(await tx.value(query, [INDEX_TOPICS, str(conversation_id)]))


@dataclass(frozen=True)
class Upkeep:
    """No lock is held while a model works: each job takes it afterwards, and stores only if nothing has moved."""

    db: Database
    models: Models

    @property
    def job_kinds(self) -> list[jobs.JobKind]:
        return [
            jobs.JobKind(INDEX_TOPICS, self.index_topics, _give_up, concurrency=2),
            jobs.JobKind(LEARN_FACTS, self.learn_facts, _give_up),
        ]

    async def index_topics(self, conversation: str, user_id: int, window: int, agent: str, model: str | None) -> None:
        conversation_id = UUID(conversation)
        while len((index := await topics.load(self.db, user_id, conversation_id, window)).waiting) >= LEAST_BATCH:
            batch = dict(list(index.waiting.items())[:_MOST_IN_A_CALL])
            async with self._small_model(user_id, agent, model) as small:
                labels = await distilling.name_topics(small, index.topics, list(batch.values()))
            await topics.advance(self.db, conversation_id, index, labels, max(batch))

    async def learn_facts(self, memory_id: int) -> None:
        """Messages that could not be read stay for the next round."""
        memory = await facts.enabled_memory(self.db, memory_id)
        if memory is None or not (agent := await load_agent(self.db, memory.agent)).long_memory:
            return
        if not (unread := await facts.unread(self.db, memory_id)):
            return
        known = await facts.in_use(self.db, memory.user_id, memory.agent_id)
        async with self._small_model(memory.user_id, memory.agent, agent.small_model or agent.model) as small:
            learned = await distilling.find_facts(small, known, list(unread.values())) if small else None
        if learned is not None:
            await facts.merge(self.db, memory, list(unread), learned)

    @asynccontextmanager
    async def _small_model(self, user_id: int, agent: str, name: str | None) -> AsyncIterator[ChatModel | None]:
        """Its calls count as the person's usage, so there is none for someone past their quota."""
        calls: list[ModelCall] = []
        payer = model = None
        try:
            payer = await users.principal_of(self.db, user_id)
            await usage.check_quota(self.db, payer)
            model = await self.models.chats.get(name, meter=calls.append)
        except (Unauthenticated, usage.QuotaExceeded, Unavailable) as error:
            logger.info("Memory is kept without a model: %s", error)
        try:
            yield model
        finally:
            await usage.record(self.db, calls, principal=payer, agent=agent)


async def _give_up(**arguments: object) -> None:
    logger.warning("Memory was not updated for %s. Its turns wait for the next round.", arguments)

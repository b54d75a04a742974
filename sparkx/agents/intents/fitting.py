"""Keeps each agent's classifier in step with its intents, whichever process changed them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.agents.intents import store
from sparkx.agents.intents.classifier import Classifier, Examples, Reading, Texts, examples_of
from sparkx.agents.intents.tree import Intent
from sparkx.models.embedder import Embedder
from sparkx.models.gateway import Models
from sparkx.storage.database import Database


@dataclass(frozen=True)
class Fitted:
    """The classifier's label n is `intents[n]`. Without an embedder it goes by the wording alone."""

    intents: Sequence[Intent]
    examples: Examples
    embedder: Embedder | None
    classifier: Classifier

    async def read(self, texts: Sequence[str]) -> list[Reading]:
        vectors = await store.embedded(self.embedder, texts) if self.embedder else None
        return await asyncio.to_thread(self.classifier.read, Texts(texts, vectors))


async def current(db: Database, models: Models, agent_id: int) -> Fitted | None:
    """None when the agent has no intents. Callers share one fit, which goes on if they give up."""
    key = ("intents", agent_id)
    if (revision := await store.revision(db, agent_id)) is None:
        models.fitted.pop(key, None)
        return None
    embedder = await models.embedders.built_in() or await models.embedders.default()
    wanted = (revision, embedder and embedder.identity)
    task: asyncio.Task[Fitted | None] | None
    held, task = models.fitted.get(key, (None, None))
    if task is None or held != wanted or (task.done() and (task.cancelled() or task.exception())):
        task = asyncio.create_task(_fit(db, models, agent_id, embedder))
        # A failure reaches whoever still waits, and the next caller tries again.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        models.fitted[key] = wanted, task
    return await asyncio.shield(task)


async def _fit(db: Database, models: Models, agent_id: int, embedder: Embedder | None) -> Fitted | None:
    if not (intents := await store.of_agent(db, agent_id)):
        return None
    examples = await asyncio.to_thread(examples_of, intents)
    if embedder:
        background = (await models.query_vectors.of(embedder, examples.texts[0])).background
        examples = examples.embedded(await store.vectors_of(db, embedder, agent_id, examples.texts), background)
    return Fitted(intents, examples, embedder, await asyncio.to_thread(Classifier, examples))

"""One search's inputs, shared by its channels."""

import asyncio
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sparkx.access.scope import Scope
from sparkx.core.errors import Unavailable
from sparkx.core.events import Edge, Notice
from sparkx.core.text import Text
from sparkx.core.tracing import Trace
from sparkx.knowledge import spaces
from sparkx.knowledge.spaces import Placement
from sparkx.models.embedder import Embedder
from sparkx.models.embedders import Space
from sparkx.models.gateway import Models
from sparkx.models.query_vectors import QueryVector
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.storage.database import Database

Result = TypeVar("Result")

_ALL_BY_KEYWORDS = Text(
    "The embedding model is not available, so only keywords were searched.", "向量模型不可用，本次仅按关键词检索。"
)
_SOME_BY_KEYWORDS = Text(
    "An embedding model is not available, so some knowledge bases were searched by keywords alone.",
    "有向量模型不可用，部分知识库本次仅按关键词检索。",
)
_NOT_SEARCHED = Text(
    "An embedding model is not available, so its knowledge bases were not searched. Use the hybrid or keyword mode.",
    "有向量模型不可用，相应知识库未被检索。请改用混合或关键词模式。",
)


@dataclass(frozen=True, slots=True)
class Meaning:
    """The question as one embedder reads it, and the bases whose vectors come from that embedder."""

    space: Space
    bases: Sequence[Placement]
    embedder: Embedder
    asked: QueryVector

    @property
    def base_ids(self) -> list[int]:
        return [each.base_id for each in self.bases]


@dataclass
class Query:
    """Channels add to `notices` what the reader should know, and to `paths` how the graph led to a chunk."""

    db: Database
    models: Models
    scope: Scope
    text: str
    settings: RetrievalSettings
    trace: Trace
    placements: Sequence[Placement]
    notices: list[Notice] = field(default_factory=list)
    paths: dict[int, tuple[Edge, ...]] = field(default_factory=dict)
    _beside: "list[asyncio.Task[Any]]" = field(default_factory=list)
    _embedding: "asyncio.Task[list[Meaning]] | None" = None

    @property
    def depth(self) -> int:
        """Several chunks can lead to one passage, so a long list of passages needs more candidates."""
        return max(self.settings.depth, 3 * self.settings.top_k)

    async def meanings(self) -> list[Meaning]:
        """Worked out once for all channels. One that runs out of time does not take it from the others."""
        self._embedding = self._embedding or asyncio.create_task(self._embed())
        return await asyncio.shield(self._embedding)

    async def meanings_before(self, deadline: "asyncio.Task[Any]") -> list[Meaning]:
        """None of them, unless they are ready by the time that `deadline` ends."""
        embedding = self._embedding = self._embedding or asyncio.create_task(self._embed())
        if not embedding.done():
            await asyncio.wait([embedding, deadline], return_when=asyncio.FIRST_COMPLETED)
        return embedding.result() if embedding.done() and not embedding.exception() else []

    async def embedder_has_changed(self) -> bool:
        """Whether a base switched during the search, and so is losing the vectors that were read."""
        if not any(each.next_space_id for each in self.placements):
            return False
        now = await spaces.of_bases(self.db, self.scope.levels)
        if changed := [each.space for each in now] != [each.space for each in self.placements]:
            self._embedding, self.placements = None, now
        return changed

    def beside(self, work: Coroutine[Any, Any, Result]) -> "asyncio.Task[Result]":
        """Starts work that ends with the search, whether or not it was waited for."""
        self._beside.append(task := asyncio.create_task(work))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return task

    def close(self) -> None:
        for task in filter(None, [self._embedding, *self._beside]):
            task.cancel()

    async def _embed(self) -> list[Meaning]:
        by_space: dict[Space, list[Placement]] = {}
        for placement in self.placements:
            if placement.space:
                by_space.setdefault(placement.space, []).append(placement)
        each_space = [self._in_space(space, bases) for space, bases in by_space.items()]
        outcomes = [await each_space[0]] if len(each_space) == 1 else await asyncio.gather(*each_space)
        found = [each for each in outcomes if isinstance(each, Meaning)]
        self.notices += [Notice("exact_scan", text) for each in found if (text := spaces.scan_warning(each.space))]
        if any(isinstance(each, Unavailable) for each in outcomes) or await self._default_is_missed():
            text = _SOME_BY_KEYWORDS if found else _ALL_BY_KEYWORDS
            text = _NOT_SEARCHED if self.settings.mode == "vector" else text
            label = Text("See why", "查看原因")
            self.notices.append(Notice("keywords_only", text, command="status", command_label=label))
        return found

    async def _in_space(self, space: Space, bases: Sequence[Placement]) -> Meaning | Unavailable | None:
        try:
            if embedder := await self.models.embedders.of_space(space):
                with self.trace.span("embed") as span:
                    span.exported = {"model": space.label, "remote": space.is_remote}
                    # A space is one version of the vector index: a reindex makes another.
                    shared_as = f"{self.scope.fingerprint} {space.id}" if self.db.peers.is_up else ""
                    asked = await self.models.query_vectors.of(embedder, self.text, shared_as)
                    return Meaning(space, bases, embedder, asked)
        except Unavailable as error:
            return error
        return None

    async def _default_is_missed(self) -> bool:
        """Whether a base has gone without vectors because the default embedder cannot be had."""
        if not any(each.chunk_count and each.space is None for each in self.placements):
            return False
        return await self.models.embedders.default() is None and self.models.embedders.problem is not None

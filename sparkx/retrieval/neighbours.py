"""Search by meaning. Bases that have different embedders are searched side by side, each with its own."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.core.errors import Unavailable
from sparkx.core.events import Notice
from sparkx.core.text import Text
from sparkx.core.tracing import Trace
from sparkx.knowledge import spaces, vector_index
from sparkx.knowledge.spaces import Placement
from sparkx.models.embedder import Embedder, Vectors
from sparkx.models.embedders import Embedders, Space
from sparkx.storage.database import Database

# In a small base the last hit is hardly worse than the first, and scaling would blow that difference up.
_LEAST_COSINE_SPREAD = 0.1

_ALL_BY_KEYWORDS = Text(
    "The embedding model is not available, so only keywords were searched.", "向量模型不可用，本次仅按关键词检索。"
)
_SOME_BY_KEYWORDS = Text(
    "An embedding model is not available, so some knowledge bases were searched by keywords alone.",
    "有向量模型不可用，部分知识库本次仅按关键词检索。",
)


@dataclass(frozen=True, slots=True)
class Neighbours:
    """What one embedder found. `floor` is the cosine that counts as nothing."""

    space: Space
    base_ids: Collection[int]
    embedder: Embedder
    vector: Vectors
    cosines: dict[int, float]
    floor: float


@dataclass(frozen=True)
class VectorSearch:
    db: Database
    embedders: Embedders
    scope: Scope
    query: str
    depth: int
    trace: Trace

    async def run(self) -> tuple[list[Neighbours], list[Notice]]:
        placements = await spaces.of_bases(self.db, self.scope.levels)
        outcome = await self._in_spaces(placements)
        if any(each.next_space_id for each in placements):
            # A base that switched just now is losing the vectors that were searched.
            now = await spaces.of_bases(self.db, self.scope.levels)
            if [each.space for each in now] != [each.space for each in placements]:
                return await self._in_spaces(now)
        return outcome

    async def _in_spaces(self, placements: Sequence[Placement]) -> tuple[list[Neighbours], list[Notice]]:
        by_space: dict[Space, set[int]] = {}
        for placement in placements:
            if placement.space:
                by_space.setdefault(placement.space, set()).add(placement.base_id)
        outcomes = await asyncio.gather(*(self._in_space(space, ids) for space, ids in by_space.items()))
        found = [each for each in outcomes if isinstance(each, Neighbours)]
        notices = [Notice("exact_scan", warning) for each in found if (warning := spaces.scan_warning(each.space))]
        if any(isinstance(each, Unavailable) for each in outcomes) or await self._default_is_missed(placements):
            text = _SOME_BY_KEYWORDS if found else _ALL_BY_KEYWORDS
            notices.append(Notice("keywords_only", text, command="status", command_label=Text("See why", "查看原因")))
        return found, notices

    async def _in_space(self, space: Space, base_ids: set[int]) -> Neighbours | Unavailable | None:
        try:
            embedder = await self.embedders.of_space(space)
            if embedder is None:
                return None
            with self.trace.span("embed"):
                vector = (await embedder.embed_queries([self.query]))[0]
        except Unavailable as error:
            return error
        with self.trace.span("vector"):
            cosines = await vector_index.nearest(self.db, self.scope.narrowed_to(base_ids), space, vector, self.depth)
        floor = min(*cosines.values(), max(cosines.values()) - _LEAST_COSINE_SPREAD) if cosines else 0
        return Neighbours(space, base_ids, embedder, vector, cosines, floor)

    async def _default_is_missed(self, placements: Sequence[Placement]) -> bool:
        """Whether a base has gone without vectors because the default embedder cannot be had."""
        if not any(each.has_chunks and each.space is None for each in placements):
            return False
        return await self.embedders.default() is None and self.embedders.problem is not None


async def cosines_and_leads(
    db: Database, found: Sequence[Neighbours], others: Collection[int]
) -> tuple[dict[int, float], dict[int, float]]:
    """For the neighbours and for `others`: the cosine, and how far it stands above its embedder's floor.

    Each embedder has its own range of cosines, so only the leads can be compared between them.
    """
    cosines: dict[int, float] = {}
    leads: dict[int, float] = {}
    for each in (each for each in found if each.cosines):
        unscored = [chunk_id for chunk_id in others if chunk_id not in each.cosines]
        scored = each.cosines | await vector_index.cosines(db, each.base_ids, each.space, each.vector, unscored)
        cosines |= scored
        leads |= {chunk_id: cosine - each.floor for chunk_id, cosine in scored.items()}
    return cosines, leads

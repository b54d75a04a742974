"""Hybrid search: keywords and vectors side by side, fused, then widened from chunks to their parents."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from sparkx.access.scope import Scope
from sparkx.conversations import traces
from sparkx.core.errors import InvalidInput
from sparkx.core.events import Notice
from sparkx.core.text import Text, storable
from sparkx.core.tracing import Trace
from sparkx.knowledge import keyword_index, sources, vector_index
from sparkx.knowledge.bm25 import KeywordMatches
from sparkx.knowledge.sources import Source
from sparkx.knowledge.terms import terms
from sparkx.knowledge.vector_index import Space
from sparkx.models.embedder import Vectors
from sparkx.models.gateway import Models
from sparkx.retrieval.fusion import ChannelScores, fuse
from sparkx.storage.database import Database

MOST_RESULTS = 100
LONGEST_QUERY = 20_000

_CHANNEL_DEPTH = 50
# In a small base the last hit is hardly worse than the first, and scaling would blow that difference up.
_LEAST_COSINE_SPREAD = 0.1

_KEYWORDS_ONLY = Notice(
    "keywords_only",
    Text(
        "The embedding model is not available, so only keywords were searched.", "向量模型不可用，本次仅按关键词检索。"
    ),
    command="status",
    command_label=Text("See why", "查看原因"),
)


@dataclass(frozen=True, slots=True)
class Hit:
    """`source` is the best chunk of its parent. `score` runs from 0 to 1, relative to the other hits of this search."""

    source: Source
    score: float
    cosine: float | None

    def as_data(self) -> dict[str, Any]:
        source = self.source
        return {
            "kb": source.kb,
            "document": source.document,
            "page": source.page,
            "text": source.passage,
            "score": round(self.score, 4),
        }


@dataclass(frozen=True, slots=True)
class Found:
    """`term_weights` has the IDF of each of the query's terms."""

    hits: Sequence[Hit] = ()
    term_weights: Mapping[str, float] = field(default_factory=dict)
    query_vector: Vectors | None = None
    notices: Sequence[Notice] = ()


@dataclass(frozen=True, slots=True)
class _Neighbours:
    space: Space
    vector: Vectors
    cosines: dict[int, float]


def checked_query(query: str) -> str:
    query = storable(query).strip()
    if not query or len(query) > LONGEST_QUERY:
        raise InvalidInput(
            Text(
                f"A question must have 1 to {LONGEST_QUERY:,} characters. Add a longer text as a file.",
                f"问题须为 1 到 {LONGEST_QUERY} 个字符。更长的内容请作为文件添加。",
            )
        )
    return query


async def traced_search(db: Database, models: Models, scope: Scope, query: str, top_k: int) -> tuple[Found, UUID]:
    """A search on its own, outside a turn. Returns the id of its stored trace too."""
    if not 1 <= top_k <= MOST_RESULTS:
        raise InvalidInput(Text(f"Ask for 1 to {MOST_RESULTS} results.", f"结果数量须在 1 到 {MOST_RESULTS} 之间。"))
    query, trace = checked_query(query), Trace()
    found = await search(db, models, scope, query, top_k, trace)
    await traces.save(db, scope.principal, trace, query)
    return found, trace.id


async def search(db: Database, models: Models, scope: Scope, query: str, top_k: int, trace: Trace) -> Found:
    if not scope.levels:
        return Found()
    depth = max(_CHANNEL_DEPTH, 3 * top_k)
    neighbours, matches = await asyncio.gather(
        _by_vector(db, models, scope, query, depth, trace), _by_keywords(db, scope, query, trace)
    )
    with trace.span("fuse"):
        best_matches = matches.best(depth)
        cosines = dict(neighbours.cosines) if neighbours else {}
        candidates = list(best_matches.keys() | cosines.keys())
        channels = [ChannelScores(matches.scores_of(candidates), _floor(best_matches, depth, 0.0))]
        if neighbours and cosines:
            floor = min(min(cosines.values()), max(cosines.values()) - _LEAST_COSINE_SPREAD)
            unscored = [chunk_id for chunk_id in best_matches if chunk_id not in cosines]
            cosines |= await vector_index.cosines(db, neighbours.space, neighbours.vector, unscored)
            channels.append(ChannelScores(cosines, floor))
        fused = fuse(channels)
    with trace.span("expand") as span:
        hits = [
            Hit(each, fused[each.chunk_id], cosines.get(each.chunk_id))
            for each in await _parents(db, scope, fused, top_k)
        ]
        span.details["hits"] = [[hit.source.chunk_id, round(hit.score, 4)] for hit in hits]
    notices = [_KEYWORDS_ONLY] if models.embedders.problem else []
    return Found(hits, matches.weights, neighbours.vector if neighbours else None, notices)


async def _by_keywords(db: Database, scope: Scope, query: str, trace: Trace) -> KeywordMatches:
    with trace.span("keyword") as span:
        matches = await keyword_index.search(db, scope, terms(query))
        span.details["matches"] = len(matches.chunk_ids)
    return matches


async def _by_vector(
    db: Database, models: Models, scope: Scope, query: str, depth: int, trace: Trace
) -> _Neighbours | None:
    embedder = await models.embedders.default()
    if embedder is None:
        return None
    with trace.span("embed"):
        vectors, space = await asyncio.gather(embedder.embed_queries([query]), vector_index.find_space(db, embedder))
    if space is None:
        return None
    with trace.span("vector"):
        return _Neighbours(space, vectors[0], await vector_index.nearest(db, scope, space, vectors[0], depth))


def _floor(best: Mapping[int, float], depth: int, otherwise: float) -> float:
    """The score of the last hit, if the channel had more than it returned and they were not all alike."""
    scores = list(best.values())
    return scores[-1] if len(scores) == depth and scores[-1] < scores[0] else otherwise


async def _parents(db: Database, scope: Scope, ranking: Mapping[int, float], count: int) -> list[Source]:
    """The best chunk of each of the best parents. A passage that stands in two copies of a file is kept once."""
    ranked = list(ranking)
    chosen: dict[tuple[str, str], Source] = {}
    for start in range(0, len(ranked), 2 * count):
        batch = ranked[start : start + 2 * count]
        found = await sources.of_chunks(db, scope, batch)
        for source in (found[chunk_id] for chunk_id in batch if chunk_id in found):
            if source.is_current and source.is_enabled:
                chosen.setdefault((source.document, source.passage), source)
        if len(chosen) >= count:
            break
    return list(chosen.values())[:count]

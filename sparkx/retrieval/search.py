"""Hybrid search: keywords and vectors side by side, fused, then widened from chunks to their parents."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from sparkx.access.scope import Scope
from sparkx.conversations import traces, usage
from sparkx.core.content import indexed_text
from sparkx.core.errors import InvalidInput, ModelFailure
from sparkx.core.events import Notice
from sparkx.core.text import Text, storable
from sparkx.core.tracing import Trace
from sparkx.knowledge import keyword_index, sources
from sparkx.knowledge.bm25 import KeywordMatches
from sparkx.knowledge.sources import Source
from sparkx.knowledge.terms import terms
from sparkx.models.embedder import Embedder, Vectors
from sparkx.models.gateway import Models
from sparkx.models.rerankers import Reranker
from sparkx.retrieval.fusion import ChannelScores, fuse, with_rerank
from sparkx.retrieval.neighbours import Neighbours, VectorSearch, cosines_and_leads
from sparkx.storage.database import Database

MOST_RESULTS = 100
LONGEST_QUERY = 20_000

_CHANNEL_DEPTH = 50
# Reranking costs more than all the rest of a search, and gains little further down.
_RERANKED = 10

_NOT_RERANKED = Notice(
    "not_reranked",
    Text(
        "The rerank model is not available, so the results keep their usual order.",
        "重排模型不可用，结果保持原有顺序。",
    ),
    command="model",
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
    """`term_weights` has the IDF of each of the query's terms. `embedder` made `query_vector`."""

    hits: Sequence[Hit] = ()
    term_weights: Mapping[str, float] = field(default_factory=dict)
    query_vector: Vectors | None = None
    notices: Sequence[Notice] = ()
    embedder: Embedder | None = None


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
    with usage.charged_to(scope.principal, None, trace.id):
        found = await search(db, models, scope, query, top_k, trace)
    await traces.save(db, scope.principal, trace, query)
    return found, trace.id


async def search(db: Database, models: Models, scope: Scope, query: str, top_k: int, trace: Trace) -> Found:
    if not scope.levels:
        return Found()
    depth = max(_CHANNEL_DEPTH, 3 * top_k)
    (neighbours, notices), matches, reranker = await asyncio.gather(
        VectorSearch(db, models.embedders, scope, query, depth, trace).run(),
        _by_keywords(db, scope, query, trace),
        models.rerankers.get(),
    )
    with trace.span("fuse"):
        best_matches = matches.best(depth)
        cosines, leads = await cosines_and_leads(db, neighbours, best_matches)
        keywords = ChannelScores(matches.scores_of(list(best_matches | cosines)), _floor(best_matches, depth, 0.0))
        fused = fuse([keywords, ChannelScores(leads, 0.0)])
    with trace.span("expand") as span:
        hits = [
            Hit(each, fused[each.chunk_id], cosines.get(each.chunk_id))
            for each in await _parents(db, scope, fused, max(top_k, _RERANKED) if reranker else top_k)
        ]
        span.details["hits"] = _traced(hits)
    if reranker and len(hits) > 1:
        try:
            hits = [*await _reranked(reranker, query, hits[:_RERANKED], trace), *hits[_RERANKED:]]
        except ModelFailure:
            notices.append(_NOT_RERANKED)
    chosen = _for_quoting(neighbours, hits[:top_k])
    vector, embedder = (chosen.vector, chosen.embedder) if chosen else (None, None)
    return Found(hits[:top_k], matches.weights, vector, notices, embedder)


async def _by_keywords(db: Database, scope: Scope, query: str, trace: Trace) -> KeywordMatches:
    with trace.span("keyword") as span:
        matches = await keyword_index.search(db, scope, terms(query))
        span.details["matches"] = len(matches.chunk_ids)
    return matches


async def _reranked(reranker: Reranker, query: str, hits: Sequence[Hit], trace: Trace) -> list[Hit]:
    with trace.span("rerank") as span:
        # The chunk that matched is the part of its parent that is worth the reranker's small window.
        texts = [indexed_text(hit.source.title, tuple(hit.source.headings), hit.source.text) for hit in hits]
        verdicts = await reranker.score(query, texts)
        scores = with_rerank([hit.score for hit in hits], verdicts)
        order = sorted(range(len(hits)), key=lambda index: (-scores[index], -verdicts[index]))
        reranked = [replace(hits[index], score=scores[index]) for index in order]
        span.details["hits"] = _traced(reranked)
    return reranked


def _traced(hits: Sequence[Hit]) -> list[list[float]]:
    return [[hit.source.chunk_id, round(hit.score, 4)] for hit in hits]


def _for_quoting(neighbours: Sequence[Neighbours], hits: Sequence[Hit]) -> Neighbours | None:
    """A local embedder, or a server that has seen all these passages: no base's text goes to another's provider."""
    has_seen_all = len(neighbours) == 1 and all(hit.cosine is not None for hit in hits)
    for each in sorted(neighbours, key=lambda each: each.space.is_remote):
        if not each.space.is_remote or has_seen_all or all(hit.source.chunk_id in each.cosines for hit in hits):
            return each
    return None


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

"""A search: channels side by side, then dedupe, fusion, rerank, parents and MMR."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing
from uuid import UUID

from sparkx.access.scope import Scope
from sparkx.conversations import traces, usage
from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.text import Text, storable
from sparkx.core.tracing import Trace
from sparkx.knowledge import spaces
from sparkx.models.gateway import Models
from sparkx.retrieval import channels, extended, graph, links, outside
from sparkx.retrieval.candidates import Candidate, with_keywords, without_repeats
from sparkx.retrieval.channels import STORED_QUESTIONS, Channel, Gathered
from sparkx.retrieval.diversity import diversified
from sparkx.retrieval.filters import NO_FILTERS, Filters, filtered
from sparkx.retrieval.found import Found, Hit, traced
from sparkx.retrieval.fusion import boosted
from sparkx.retrieval.passages import best_passages, keeping_its_match
from sparkx.retrieval.query import Meaning, Query
from sparkx.retrieval.ranking import missed_threshold, ranked
from sparkx.retrieval.reranking import reranked
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.storage.database import Database

__all__ = ["Found", "Hit", "checked_query", "search", "traced_search"]

LONGEST_QUERY = 20_000

# Passages beyond top_k that are read, so that MMR has something to put in a repeat's place.
_SPARE = 5
_USUAL_RANK = 50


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


async def traced_search(
    db: Database, models: Models, scope: Scope, query: str, settings: RetrievalSettings, filters: Filters = NO_FILTERS
) -> tuple[Found, UUID]:
    """A search on its own, outside a turn. Returns the id of its stored trace too."""
    query, trace = checked_query(query), Trace()
    with usage.charged_to(scope.principal, None, trace.id):
        found = await search(db, models, await filtered(db, scope, filters), query, settings, trace, filters)
    await traces.save(db, scope.principal, trace, query)
    return found, trace.id


async def search(
    db: Database,
    models: Models,
    scope: Scope,
    text: str,
    settings: RetrievalSettings,
    trace: Trace,
    filters: Filters = NO_FILTERS,
    others: Sequence[Channel] = (),
) -> Found:
    """`filters` are only recorded: `scope` has been `filtered` already."""
    with trace.span("retrieve") as span:
        chosen = {name: getattr(settings, name) for name in RetrievalSettings.model_fields}
        span.details |= {"query": text, "settings": chosen, "bases": list(scope.levels), "filters": filters.as_data()}
        if not scope.levels:
            return Found(query=text)
        placements = await spaces.of_bases(db, scope.levels)
        has_pairs = settings.mode != "keyword" and any(each.has_pairs for each in placements)
        with closing(Query(db, models, scope, text, settings, trace, placements)) as query:
            return await _run(query, [*[STORED_QUESTIONS] * has_pairs, *extended.channels(), *others])


async def _run(query: Query, others: Sequence[Channel]) -> Found:
    settings, trace = query.settings, query.trace
    gather = outside.gather if any(each.is_connector for each in query.placements) else channels.gather
    asked = query.beside(links.asked_for(query)) if links.are_wanted(query) else None
    walk = graph.GraphSearch()
    others = [*others, walk.channel] if graph.is_wanted(query) else others
    gathered, reranker = await asyncio.gather(gather(query, others), query.models.rerankers.get())
    reranker = None if settings.rerank == "off" else reranker
    _require_a_channel(query, gathered)
    with trace.span("dedupe") as span:
        scored = with_keywords(gathered.candidates, gathered.keywords.whole if gathered.keywords else None)
        distinct, span.details["dropped"] = without_repeats(scored)
    candidates = {each.chunk_id: each for each in distinct}
    ranking = _fused(query, candidates, gathered)
    if asked:
        ranking = await links.followed(query, asked, gathered, candidates, ranking)
    count = max(settings.top_k + _SPARE * bool(settings.diversity), settings.rerank_depth * bool(reranker))
    hits = await best_passages(query, ranking, candidates, count)
    if reranker and hits:
        hits = await reranked(query, reranker, hits)
    with trace.span("expand") as span:
        hits = [keeping_its_match(hit) for hit in hits]
        span.details["hits"] = traced(hits)
    with trace.span("diversify") as span:
        hits = await extended.post_processed(query.text, diversified(hits, settings.top_k, settings.diversity))
        span.details["hits"] = traced(hits)
    return await walk.completing(query, _found(query, gathered, candidates, hits), candidates)


def _require_a_channel(query: Query, gathered: Gathered) -> None:
    """With every channel down, an empty list would pass for documents that hold nothing."""
    failures = [notice.text for notice in query.notices if notice.code == "channel_failed"]
    if failures and not (gathered.keywords or gathered.meanings or gathered.others):
        raise Unavailable(
            Text(
                "The search failed or took too long. Try again; if it lasts, an admin should check /status.",
                "检索出错或超时。请重试；若持续如此，请管理员查看 /status。",
            )
        )


def _fused(query: Query, candidates: Mapping[int, Candidate], gathered: Gathered) -> dict[int, float]:
    with query.trace.span("fuse") as span:
        ranking = ranked(list(candidates.values()), query.settings, query.depth)
        for channel, hits in gathered.others.items():
            ranking = boosted(ranking, {each: hits[each] for each in hits if each in candidates}, channel.weight)
        span.details["hits"] = list(ranking.items())
        if query.settings.vector_threshold or query.settings.keyword_threshold:
            low = {each: name for each in ranking if (name := missed_threshold(candidates[each], query.settings))}
            span.details["below_threshold"] = [list(pair) for pair in low.items()]
            ranking = {chunk_id: score for chunk_id, score in ranking.items() if chunk_id not in low}
    return ranking


def _found(query: Query, gathered: Gathered, candidates: Mapping[int, Candidate], hits: Sequence[Hit]) -> Found:
    chosen = _for_quoting(gathered, candidates, hits)
    nearest = sorted((each.closeness for each in candidates.values() if each.closeness is not None), reverse=True)
    return Found(
        hits,
        gathered.keywords.whole.weights if gathered.keywords else {},
        chosen.asked.vector if chosen else None,
        list(dict.fromkeys(query.notices)),
        chosen.embedder if chosen else None,
        query.text,
        nearest[_USUAL_RANK - 1] if len(nearest) >= _USUAL_RANK else None,
        known=gathered.keywords.whole.known if gathered.keywords else (),
    )


def _for_quoting(gathered: Gathered, candidates: Mapping[int, Candidate], hits: Sequence[Hit]) -> Meaning | None:
    """A local embedder, or a server that has seen all these passages: no base's text goes to another's provider."""
    meanings = gathered.meanings
    readers = {each.parent_id: each.meaning for each in candidates.values() if each.meaning}
    for meaning in sorted(meanings, key=lambda each: each.space.is_remote):
        if not meaning.space.is_remote or all(readers.get(hit.source.parent_id) is meaning for hit in hits):
            return meaning
    return None

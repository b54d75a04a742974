"""The ways of finding chunks. They run side by side, and one that fails or is late costs only its own hits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sparkx.core.errors import SparkXError
from sparkx.core.events import Notice
from sparkx.core.text import Text
from sparkx.core.tracing import STAGES
from sparkx.knowledge import keyword_index, vector_index
from sparkx.knowledge.bm25 import KeywordMatches
from sparkx.retrieval.candidates import Candidate, compared
from sparkx.retrieval.query import Meaning, Query

logger = logging.getLogger(__name__)

Scores = Mapping[int, float]
Result = TypeVar("Result")

_EXPECTED = (TimeoutError, SparkXError)
_STORED_QUESTIONS = 5
# Below this closeness two questions share a topic at most.
_SAME_QUESTION = 0.6


@dataclass(frozen=True)
class Channel:
    """A channel beside keywords and vectors. `find` scores chunks of the query's scope from 0 to 1, best first.

    It speaks only for its own hits: they rise by `weight` times their score, and no other chunk is marked down. None
    means that the channel has nothing to search here.
    """

    name: str
    find: Callable[[Query], Awaitable[Scores | None]]
    weight: float = 1.0


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """`hits` are raw scores, best first. `whole` is what else the channel learnt."""

    hits: Scores
    whole: Result


@dataclass(frozen=True)
class Gathered:
    """`candidates` has every chunk that a channel found, with its cosine but not yet its keyword score."""

    keywords: Outcome[KeywordMatches] | None
    meanings: Sequence[Meaning]
    others: Mapping[Channel, Scores]
    candidates: dict[int, Candidate]


async def gather(query: Query, others: Sequence[Channel]) -> Gathered:
    mode = query.settings.mode
    async with asyncio.TaskGroup() as group:
        by_meaning = group.create_task(guarded(query, "vector", _by_meaning(query))) if mode != "keyword" else None
        tasks = {each: group.create_task(guarded(query, each.name, _by_other(query, each))) for each in others}
        keywords = await guarded(query, "keyword", _by_keywords(query)) if mode != "vector" else None
        # The graph's walk takes longest, so the keywords' hits are compared with the question meanwhile.
        early = await query.meanings_before(by_meaning) if by_meaning else []
        found = await compared(query, keywords.hits if keywords else (), early)
    vectors = by_meaning.result() if by_meaning else None
    meanings, nearest = vectors.whole if vectors else ([], {})
    found = (found if meanings is early else {}) | nearest
    rest = {channel: outcome.hits for channel, task in tasks.items() if (outcome := task.result())}
    missing = {each for hits in (keywords.hits if keywords else (), *rest.values()) for each in hits} - found.keys()
    return Gathered(keywords, meanings, rest, found | await compared(query, missing, meanings))


async def guarded(query: Query, name: str, finding: Awaitable[Outcome[Result] | None]) -> Outcome[Result] | None:
    with query.trace.span(name) as span:
        try:
            async with asyncio.timeout(query.settings.channel_seconds):
                outcome = await finding
        except Exception as error:  # Whatever a channel does, the others' hits stand.
            is_late = isinstance(error, TimeoutError)
            logger.warning("The %s channel failed: %s", name, error, exc_info=not isinstance(error, _EXPECTED))
            span.details["failed"] = "timeout" if is_late else "error"
            query.notices.append(_left_out(name, is_late))
            return None
    if outcome is None:
        query.trace.spans.remove(span)
    else:
        span.details["hits"] = list(outcome.hits.items())
    return outcome


def _left_out(name: str, is_late: bool) -> Notice:
    label = STAGES.get(name, Text(name, name))
    cause = Text("took too long", "超时") if is_late else Text("failed", "出错")
    text = Text(f"{label.en} {cause.en}, so its results were left out.", f"{label.zh}{cause.zh}，本次未采用其结果。")
    return Notice("channel_failed", text)


async def _by_keywords(query: Query) -> Outcome[KeywordMatches]:
    matches = await keyword_index.find(query.db, query.scope, query.text)
    return Outcome(matches.best(query.depth), matches)


async def _by_meaning(query: Query) -> Outcome[tuple[Sequence[Meaning], dict[int, Candidate]]] | None:
    found = await _nearest(query, meanings := await query.meanings())
    if await query.embedder_has_changed():
        found = await _nearest(query, meanings := await query.meanings())
    best = {each.chunk_id: each for each in sorted(found, key=lambda each: -(each.closeness or 0))[: query.depth]}
    return Outcome({key: each.cosine or 0 for key, each in best.items()}, (meanings, best)) if meanings else None


async def _nearest(query: Query, meanings: Sequence[Meaning]) -> list[Candidate]:
    found = []
    for meaning in meanings:
        scope, size = query.scope.narrowed_to(meaning.base_ids), sum(base.chunk_count for base in meaning.bases)
        rows = await vector_index.nearest(query.db, scope, meaning.space, meaning.asked.vector, query.depth, size)
        found += [Candidate.of(row, meaning) for row in rows]
    return found


async def _by_other(query: Query, channel: Channel) -> Outcome[None] | None:
    hits = await channel.find(query)
    return None if hits is None else Outcome(hits, None)


async def _by_stored_questions(query: Query) -> Scores | None:
    """An editor wrote these answers for these very questions, so a close one should lead whatever else is found."""
    meanings = [each for each in await query.meanings() if any(base.has_pairs for base in each.bases)]
    scores: dict[int, float] = {}
    for meaning in meanings:
        scope = query.scope.narrowed_to(meaning.base_ids)
        found = await vector_index.nearest_questions(
            query.db, scope, meaning.space, meaning.asked.vector, _STORED_QUESTIONS
        )
        for chunk_id, cosine in found.items():
            if (lead := meaning.asked.closeness(cosine) - _SAME_QUESTION) > 0:
                scores[chunk_id] = min(1.0, lead / (1 - _SAME_QUESTION))
    return dict(sorted(scores.items(), key=lambda item: -item[1])) if meanings else None


STORED_QUESTIONS = Channel("qa", _by_stored_questions)

"""From scored candidates to one ranking: how much each channel counts, and which candidates pass the thresholds."""

import math
from collections.abc import Mapping, Sequence

from sparkx.retrieval.candidates import Candidate
from sparkx.retrieval.fusion import ChannelScores, fuse, fuse_ranks
from sparkx.retrieval.settings import RetrievalSettings

# In a small base the last hit is hardly worse than the first, and scaling would blow that difference up.
_LEAST_CLOSENESS_SPREAD = 0.2
# Keywords count in full once some chunk holds this share of the question. Across languages they count for little.
_FULL_COVERAGE = 0.6
# Under 1, so that the chunk which matched best still leads its parent.
_SHARED_WITH_SIBLINGS = 0.9


def ranked(candidates: Sequence[Candidate], settings: RetrievalSettings, depth: int) -> dict[int, float]:
    words = {each.chunk_id: each.bm25 for each in candidates if each.bm25 is not None}
    meaning = {each.chunk_id: each.closeness for each in candidates if each.closeness is not None}
    by_words = by_meaning = 1.0
    if words and meaning:
        trust = min(1.0, max(each.coverage or 0.0 for each in candidates) / _FULL_COVERAGE)
        by_words, by_meaning = (1 - settings.vector_weight) * trust, settings.vector_weight
    best = max(meaning.values(), default=0.0)
    floor = min(last_score(meaning, depth, min(meaning.values(), default=0.0)), best - _LEAST_CLOSENESS_SPREAD)
    parents = {each.chunk_id: each.parent_id for each in candidates}
    channels = [
        ChannelScores(_pooled(words, parents), last_score(words, depth, 0.0), by_words),
        ChannelScores(_pooled(meaning, parents), floor, by_meaning),
    ]
    return fuse(channels) if settings.fusion == "score" else fuse_ranks(channels, settings.rrf_k)


def _pooled(scores: Mapping[int, float], parents: Mapping[int, int]) -> dict[int, float]:
    """A passage is read whole, so one whose words match in one chunk and whose meaning in another has both."""
    best: dict[int, float] = {}
    for chunk_id, score in scores.items():
        if score > best.get(parents[chunk_id], -math.inf):
            best[parents[chunk_id]] = score
    return {each: score + _SHARED_WITH_SIBLINGS * (best[parents[each]] - score) for each, score in scores.items()}


def last_score(scores: Mapping[int, float], depth: int, otherwise: float) -> float:
    """The score of a channel's last hit, if it had as many as were asked for and they were not all alike."""
    best = sorted(scores.values(), reverse=True)[:depth]
    return best[-1] if len(best) == depth and best[-1] < best[0] else otherwise


def missed_threshold(candidate: Candidate, settings: RetrievalSettings) -> str | None:
    """The name of a threshold that it misses, unless it reaches another."""
    tests = {
        name: value >= least
        for name, least, value in (
            ("vector_threshold", settings.vector_threshold, candidate.cosine),
            ("keyword_threshold", settings.keyword_threshold, candidate.coverage),
        )
        if least and value is not None
    }
    return None if any(tests.values()) else next(iter(tests), None)

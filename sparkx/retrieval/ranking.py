"""From scored candidates to one ranking: how much each channel counts, and which candidates pass the thresholds."""

from collections.abc import Mapping, Sequence

from sparkx.retrieval.candidates import Candidate
from sparkx.retrieval.fusion import ChannelScores, fuse, fuse_ranks
from sparkx.retrieval.settings import RetrievalSettings

# In a small base the last hit is hardly worse than the first, and scaling would blow that difference up.
_LEAST_CLOSENESS_SPREAD = 0.2


def ranked(candidates: Sequence[Candidate], settings: RetrievalSettings, depth: int) -> dict[int, float]:
    words = {each.chunk_id: each.bm25 for each in candidates if each.bm25 is not None}
    meaning = {each.chunk_id: each.closeness for each in candidates if each.closeness is not None}
    by_meaning = settings.vector_weight if words and meaning else float(bool(meaning))
    best = max(meaning.values(), default=0.0)
    floor = min(last_score(meaning, depth, min(meaning.values(), default=0.0)), best - _LEAST_CLOSENESS_SPREAD)
    channels = [
        ChannelScores(words, last_score(words, depth, 0.0), 1 - by_meaning),
        ChannelScores(meaning, floor, by_meaning),
    ]
    return fuse(channels) if settings.fusion == "score" else fuse_ranks(channels, settings.rrf_k)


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

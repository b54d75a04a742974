"""Merging scores into one ranking. Every function here is pure, and every result runs from 0 to 1, best first."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_TINY = 1e-9


@dataclass(frozen=True, slots=True)
class ChannelScores:
    """One channel's raw score for each candidate that it can score, including those that other channels found.

    `floor` is the raw score that counts as nothing.
    """

    scores: Mapping[int, float]
    floor: float
    weight: float = 1.0


def fuse(channels: Sequence[ChannelScores]) -> dict[int, float]:
    """The weighted mean of scores scaled from each channel's floor (0) to its best (1).

    Unlike rank fusion, this keeps how far a hit leads. A candidate is judged only by the channels that can score it, so
    a chunk whose vector is still to come is not marked down for that.
    """
    scaled = []
    for channel in channels:
        if (spread := max(channel.scores.values(), default=channel.floor) - channel.floor) > 0:
            floor = channel.floor
            shares = {each: (score - floor) / spread if score > floor else 0 for each, score in channel.scores.items()}
            scaled.append((shares, channel.weight))
    return _weighted_mean(scaled)


def fuse_ranks(channels: Sequence[ChannelScores], k: int) -> dict[int, float]:
    """Weighted reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009), scaled so that first everywhere is 1."""
    scaled = []
    for channel in channels:
        ranked = sorted((score for score in channel.scores.values() if score > channel.floor), reverse=True)
        shares = {score: (k + 1) / (k + rank) for rank, score in reversed(list(enumerate(ranked, start=1)))}
        if shares:
            scaled.append(({each: shares.get(score, 0.0) for each, score in channel.scores.items()}, channel.weight))
    return _weighted_mean(scaled)


def boosted(ranking: Mapping[int, float], boosts: Mapping[int, float], weight: float) -> dict[int, float]:
    """Adds `weight` times each boost. The whole is scaled back if that takes the best above 1."""
    sums = {each: ranking.get(each, 0.0) + weight * boosts.get(each, 0.0) for each in {*ranking, *boosts}}
    top = max(1.0, *sums.values()) if sums else 1.0
    return best_first({each: total / top for each, total in sums.items()})


def best_first(scores: Mapping[int, float]) -> dict[int, float]:
    """The lower id wins a tie."""
    return {each: scores[each] for each in sorted(sorted(scores), key=scores.__getitem__, reverse=True)}


def with_rerank(retrieved: Sequence[float], reranked: Sequence[float]) -> list[float]:
    """New scores from the sum of both z-scores, which ranks better than either. Both are given from 0 to 1.

    The new scores span the range of `retrieved`, so hits that were not reranked stay below them.
    """
    # A reranker's scores crowd at 0 and at 1. Its logits keep them apart.
    logits = [logit(score) for score in reranked]
    sums = [first + second for first, second in zip(_z_scores(retrieved), _z_scores(logits), strict=True)]
    low, high, spread = min(retrieved), max(retrieved), max(sums) - min(sums)
    if spread < _TINY:
        return list(retrieved)
    return [min(high, low + (high - low) * (each - min(sums)) / spread) for each in sums]


def logit(probability: float) -> float:
    return math.log((probability + _TINY) / (1 - probability + _TINY))


def _weighted_mean(channels: Sequence[tuple[Mapping[int, float], float]]) -> dict[int, float]:
    sums: dict[int, float] = {}
    weights: dict[int, float] = {}
    for shares, weight in channels:
        if weight > 0:
            for candidate, share in shares.items():
                sums[candidate] = sums.get(candidate, 0.0) + weight * share
                weights[candidate] = weights.get(candidate, 0.0) + weight
    return best_first({candidate: total / weights[candidate] for candidate, total in sums.items()})


def _z_scores(scores: Sequence[float]) -> list[float]:
    mean, deviation = statistics.fmean(scores), statistics.pstdev(scores)
    return [(score - mean) / deviation if deviation > _TINY else 0.0 for score in scores]

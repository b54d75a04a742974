"""Merging the channels' scores into one ranking."""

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
    """The weighted mean of scores scaled from each channel's floor (0) to its best (1). Best first.

    Unlike rank fusion, this keeps how far a hit leads. A candidate is judged only by the channels that can score it, so
    a chunk whose vector is still to come is not marked down for that.
    """
    sums: dict[int, float] = {}
    weights: dict[int, float] = {}
    for channel in channels:
        spread = max(channel.scores.values(), default=channel.floor) - channel.floor
        if spread <= 0 or channel.weight <= 0:
            continue
        for candidate, score in channel.scores.items():
            sums[candidate] = sums.get(candidate, 0.0) + channel.weight * max(0.0, (score - channel.floor) / spread)
            weights[candidate] = weights.get(candidate, 0.0) + channel.weight
    fused = {candidate: min(1.0, total / weights[candidate]) for candidate, total in sums.items()}
    return dict(sorted(fused.items(), key=lambda item: (-item[1], item[0])))


def with_rerank(retrieved: Sequence[float], reranked: Sequence[float]) -> list[float]:
    """New scores from the sum of both z-scores, which ranks better than either. Both are given from 0 to 1.

    The new scores span the range of `retrieved`, so hits that were not reranked stay below them.
    """
    # A reranker's scores crowd at 0 and at 1. Its logits keep them apart.
    logits = [math.log((score + _TINY) / (1 - score + _TINY)) for score in reranked]
    sums = [first + second for first, second in zip(_z_scores(retrieved), _z_scores(logits), strict=True)]
    low, high, spread = min(retrieved), max(retrieved), max(sums) - min(sums)
    if spread < _TINY:
        return list(retrieved)
    return [min(high, low + (high - low) * (each - min(sums)) / spread) for each in sums]


def _z_scores(scores: Sequence[float]) -> list[float]:
    mean, deviation = statistics.fmean(scores), statistics.pstdev(scores)
    return [(score - mean) / deviation if deviation > _TINY else 0.0 for score in scores]

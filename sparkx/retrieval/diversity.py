"""Maximal marginal relevance (Carbonell and Goldstein, 1998): a passage that repeats a better one gives way."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sparkx.retrieval.found import Hit

_RUN = 6
_SLOTS = 1 << 12
# A quarter of the runs are kept, chosen by their hash, so two texts keep the same ones.
_KEPT_BITS = 2
_MIXER = np.uint32(0x9E3779B1)


def diversified(hits: Sequence[Hit], count: int, diversity: float) -> list[Hit]:
    """The best `count`. A hit loses up to `diversity` of its score, by how much of it a chosen one already says.

    Likeness is shared wording, not cosine: that needs no embedder, and passages that only share a topic are no repeats.
    """
    if not diversity or len(hits) < 2:
        return list(hits[:count])
    repeated = _shares_repeated([hit.source.text for hit in hits]).tolist()
    scores = {index: hit.score for index, hit in enumerate(hits)}
    chosen: list[Hit] = []
    while scores and len(chosen) < count:
        best = max(scores, key=scores.__getitem__)
        chosen.append(replace(hits[best], score=scores.pop(best)))
        for index, score in scores.items():
            scores[index] = min(score, hits[index].score * (1 - diversity * repeated[index][best]))
    return chosen


def _shares_repeated(texts: Sequence[str]) -> NDArray[np.float64]:
    """Row i, column j: the share of the wording of text i that text j has too."""
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    hashes = np.zeros(max(0, len(letters) - _RUN + 1), np.uint32)
    for offset in range(_RUN):
        hashes = (hashes + letters[offset : offset + len(hashes)]) * _MIXER
    starts = np.flatnonzero(hashes >> (32 - _KEPT_BITS) == 0)
    ends = np.cumsum([len(text) for text in texts])
    owners = np.searchsorted(ends, starts, side="right")
    inside = starts + _RUN <= ends[owners]
    marks = np.zeros((len(texts), _SLOTS), np.bool_)
    marks[owners[inside], (hashes[starts[inside]] >> 16) % _SLOTS] = True
    # Counting bits, because a matrix product this small spends its time waking the BLAS threads.
    bits = np.packbits(marks, axis=1).view(np.uint64)
    shared = np.bitwise_count(bits[:, None] & bits).sum(axis=2)
    shares: NDArray[np.float64] = shared / np.maximum(shared.diagonal(), 1)[:, None]
    return shares

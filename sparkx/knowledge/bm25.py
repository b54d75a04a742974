"""BM25 over packed postings: the record format, and scoring it with numpy."""

import math
import struct
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

K1 = 1.2
B = 0.75

RECORD = np.dtype([("chunk", "<u4"), ("frequency", "<u2"), ("length", "<u2")])
_PACK_RECORD = struct.Struct("<IHH").pack
_LARGEST_COUNT = 0xFFFF
# Summing into one slot for each id in range beats sorting, until the range is this many times the postings.
_DENSE_RANGE = 24

Ids = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class KeywordMatches:
    """The score of every chunk that holds a term of the question. `chunk_ids` ascend.

    `weights` has the IDF of each term of the question, found or not.
    """

    chunk_ids: Ids
    scores: NDArray[np.float64]
    weights: Mapping[str, float]

    def best(self, count: int) -> dict[int, float]:
        """Best first; the lower id wins a tie."""
        if len(self.scores) > count:
            contenders = np.flatnonzero(self.scores >= np.partition(self.scores, -count)[-count])
        else:
            contenders = np.arange(len(self.scores))
        chosen = contenders[np.argsort(-self.scores[contenders], kind="stable")[:count]]
        return dict(zip(self.chunk_ids[chosen].tolist(), self.scores[chosen].tolist(), strict=True))

    def scores_of(self, chunk_ids: Sequence[int]) -> dict[int, float]:
        """A chunk with none of the terms scores 0."""
        if not len(self.chunk_ids):
            return dict.fromkeys(chunk_ids, 0.0)
        wanted = np.array(chunk_ids, dtype=np.int64)
        places = np.searchsorted(self.chunk_ids, wanted).clip(max=len(self.chunk_ids) - 1)
        found = np.where(self.chunk_ids[places] == wanted, self.scores[places], 0.0)
        return dict(zip(chunk_ids, found.tolist(), strict=True))


def pack(terms_by_chunk: Mapping[int, Sequence[str]]) -> dict[str, bytes]:
    """The records of each term."""
    records: dict[str, list[bytes]] = defaultdict(list)
    for chunk_id, terms in terms_by_chunk.items():
        length = min(len(terms), _LARGEST_COUNT)
        for term, frequency in Counter(terms).items():
            records[term].append(_PACK_RECORD(chunk_id, min(frequency, _LARGEST_COUNT), length))
    return {term: b"".join(packed) for term, packed in records.items()}


def without(records: bytes, chunk_ids: Ids) -> bytes:
    unpacked = np.frombuffer(records, RECORD)
    return unpacked[~np.isin(unpacked["chunk"], chunk_ids)].tobytes()


def idf(chunk_count: int, holding: int) -> float:
    """Lucene's form, which is never negative."""
    return math.log(1 + (chunk_count - holding + 0.5) / (holding + 0.5))


def score(records_by_term: Mapping[str, bytes], chunk_count: int, total_length: int, hidden: Ids) -> KeywordMatches:
    """`hidden` chunks count towards the statistics, and are never returned."""
    holding = [len(records) // RECORD.itemsize for records in records_by_term.values()]
    weights = {term: idf(chunk_count, count) for term, count in zip(records_by_term, holding, strict=True)}
    if not any(holding):
        return KeywordMatches(np.empty(0, np.int64), np.empty(0), weights)
    records = np.frombuffer(b"".join(records_by_term.values()), RECORD)
    frequency = records["frequency"].astype(np.float64)
    damping = K1 * (1 - B) + records["length"] * (K1 * B * chunk_count / total_length)
    gains = np.repeat(np.array(list(weights.values())) * (K1 + 1), holding) * frequency / (frequency + damping)
    chunk_ids, scores = _sum_by_chunk(records["chunk"].astype(np.int64), gains)
    if len(hidden):
        shown = ~np.isin(chunk_ids, hidden)
        chunk_ids, scores = chunk_ids[shown], scores[shown]
    return KeywordMatches(chunk_ids, scores, weights)


def _sum_by_chunk(ids: Ids, gains: NDArray[np.float64]) -> tuple[Ids, NDArray[np.float64]]:
    lowest = int(ids.min())
    if int(ids.max()) - lowest <= _DENSE_RANGE * len(ids):
        sums = np.asarray(np.bincount(ids - lowest, gains), np.float64)
        present = np.flatnonzero(sums > 0)
        return present + lowest, sums[present]
    distinct, slots = np.unique(ids, return_inverse=True)
    return distinct, np.asarray(np.bincount(slots, gains), np.float64)

"""BM25 over packed postings: the record format, and scoring it with numpy."""

import math
import struct
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

K1 = 1.2
B = 0.75

RECORD = np.dtype([("chunk", "<u4"), ("frequency", "<u2"), ("length", "<u2")])
_PACK_RECORD = struct.Struct("<IHH").pack
_LARGEST_COUNT = 0xFFFF
# Summing into one slot for each id in range beats sorting, until the range is this many times the postings.
_DENSE_RANGE = 2

Ids = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Known:
    """Words of the question that one base's lexicon has. `parts` are their ordinary terms."""

    base_id: int
    term: str
    parts: Sequence[str]
    synonyms: Sequence[str]
    is_indexed: bool


@dataclass(frozen=True, slots=True)
class KeywordMatches:
    """The score of every chunk that holds a term of the question. `chunk_ids` ascend.

    `weights` has the IDF of each term of the question, found or not, and `holders` the chunks that hold it,
    seen or not. When `is_narrowed`, `chunk_ids` are only those that hold the question's quoted phrases.
    """

    chunk_ids: Ids
    scores: NDArray[np.float64]
    weights: Mapping[str, float]
    holders: Mapping[str, Ids] = field(default_factory=dict, repr=False)
    is_narrowed: bool = False
    known: Sequence[Known] = ()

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

    def coverage_of(self, chunk_ids: Sequence[int]) -> dict[int, float]:
        """From 0 to 1: the share of the question's terms that each chunk holds, weighted by IDF."""
        shares = dict.fromkeys(chunk_ids, 0.0)
        if not shares:
            return shares
        # The last slot stays false, and takes every id beyond it.
        is_wanted = np.zeros(max(shares) + 2, np.bool_)
        is_wanted[list(shares)] = True
        for term, ids in self.holders.items():
            weight = self.weights[term]
            for chunk_id in ids[is_wanted.take(ids, mode="clip")].tolist():
                shares[chunk_id] += weight
        total = sum(self.weights.values()) or 1.0
        return {chunk_id: min(held / total, 1.0) for chunk_id, held in shares.items()}

    def held_by(self, chunk_ids: Sequence[int]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """The weights of the terms that any chunk holds, and a row for each that says which of these chunks do."""
        found = {term: ids for term, ids in self.holders.items() if len(ids)}
        # Column 0 takes every other chunk, and so does the last slot for the ids beyond it.
        columns = np.zeros(max(chunk_ids) + 2, np.int32)
        columns[chunk_ids] = np.arange(1, len(chunk_ids) + 1)
        held = np.zeros((len(found), len(chunk_ids) + 1), np.bool_)
        for row, ids in zip(held, found.values(), strict=True):
            row[columns.take(ids, mode="clip")] = True
        return np.array([self.weights[term] for term in found]), held[:, 1:]

    def count_held(self, terms: Collection[str]) -> Ids:
        """How many of these terms each of `chunk_ids` holds."""
        counts = np.zeros(len(self.chunk_ids), np.int64)
        for term in self.holders.keys() & terms:
            counts += np.isin(self.chunk_ids, self.holders[term])
        return counts

    def narrowed_to(self, chunk_ids: Sequence[int]) -> "KeywordMatches":
        kept = np.isin(self.chunk_ids, chunk_ids)
        return replace(self, chunk_ids=self.chunk_ids[kept], scores=self.scores[kept], is_narrowed=True)


def pack(terms_by_chunk: Mapping[int, Sequence[str]], lengths: Mapping[int, int]) -> dict[str, bytes]:
    """The records of each term."""
    records: dict[str, list[bytes]] = defaultdict(list)
    for chunk_id, terms in terms_by_chunk.items():
        length = min(lengths[chunk_id], _LARGEST_COUNT)
        for term, frequency in Counter(terms).items():
            records[term].append(_PACK_RECORD(chunk_id, min(frequency, _LARGEST_COUNT), length))
    return {term: b"".join(packed) for term, packed in records.items()}


def any_of(postings: Sequence[bytes]) -> bytes:
    """Records for the chunks in any of these, each with its highest frequency."""
    present = [records for records in postings if records]
    if len(present) < 2:
        return b"".join(present)
    records, starts, counts = _runs(present)
    return records[starts + counts - 1].tobytes()


def all_of(postings: Sequence[bytes]) -> bytes:
    """Records for the chunks in all of these, each with its lowest frequency."""
    records, starts, counts = _runs(postings)
    return bytes(records[starts[counts == len(postings)]].tobytes())


def _runs(postings: Sequence[bytes]) -> tuple[NDArray[np.void], NDArray[np.intp], NDArray[np.intp]]:
    """The records by chunk and then frequency, with the start and length of each chunk's run."""
    records = np.frombuffer(b"".join(postings), RECORD)
    records = records[np.argsort(records["chunk"].astype(np.int64) << 16 | records["frequency"], kind="stable")]
    _, starts, counts = np.unique(records["chunk"], return_index=True, return_counts=True)
    return records, starts, counts


def without(records: bytes, chunk_ids: Ids) -> bytes:
    unpacked = np.frombuffer(records, RECORD)
    return unpacked[~np.isin(unpacked["chunk"], chunk_ids)].tobytes()


def idf(chunk_count: int, holding: int) -> float:
    """Lucene's form, which is never negative."""
    return math.log(1 + (chunk_count - holding + 0.5) / (holding + 0.5))


def score(
    records_by_term: Mapping[str, bytes], chunk_count: int, total_length: int, listed: Ids, are_shown: bool = False
) -> KeywordMatches:
    """The `listed` chunks are the hidden ones, or if they `are_shown` the only ones. All count in the statistics."""
    holding = [len(records) // RECORD.itemsize for records in records_by_term.values()]
    weights = {term: idf(chunk_count, count) for term, count in zip(records_by_term, holding, strict=True)}
    if not any(holding):
        return KeywordMatches(np.empty(0, np.int64), np.empty(0), weights)
    records = np.frombuffer(b"".join(records_by_term.values()), RECORD)
    ids, gains = records["chunk"].astype(np.int64), records["frequency"].astype(np.float64)
    # In place, because a fresh array of this size costs more in page faults than the arithmetic does.
    damping = records["length"] * (K1 * B * chunk_count / max(total_length, 1))
    damping += K1 * (1 - B)
    damping += gains
    gains /= damping
    holders, start = {}, 0
    for (term, weight), count in zip(weights.items(), holding, strict=True):
        gains[start : start + count] *= weight * (K1 + 1)
        holders[term] = ids[start : start + count]
        start += count
    chunk_ids, scores = _sum_by_chunk(ids, gains)
    if are_shown or len(listed):
        shown = np.isin(chunk_ids, listed, invert=not are_shown)
        chunk_ids, scores = chunk_ids[shown], scores[shown]
    return KeywordMatches(chunk_ids, scores, weights, holders)


def _sum_by_chunk(ids: Ids, gains: NDArray[np.float64]) -> tuple[Ids, NDArray[np.float64]]:
    lowest = int(ids.min())
    if int(ids.max()) - lowest <= _DENSE_RANGE * len(ids):
        sums = np.asarray(np.bincount(ids - lowest, gains), np.float64)
        present = np.flatnonzero(sums > 0)
        return present + lowest, sums[present]
    # Each term's ids are nearly in order already, and a stable sort only merges such runs.
    order = np.argsort(ids, kind="stable")
    ids = ids[order]
    starts = np.flatnonzero(np.concatenate(([True], ids[1:] != ids[:-1])))
    return ids[starts], np.add.reduceat(gains[order], starts)

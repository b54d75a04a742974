"""Pure measures of one case, and statistics over many.

A `ranking` names documents, best first and each once. `grades` maps each relevant document to a grade above zero.
"""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparkx.knowledge.terms import terms

Grades = Mapping[str, int]
Verdict = Literal["better", "worse", "unclear"]

# With fewer cases that differ, even all of them going one way is what a coin does more than 1 time in 20.
FEWEST_DIFFERING = 6

_RESAMPLES = 2000
_LONG_ANSWER_TERMS = 12
_LEAST_SHARED = 0.6
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_UNIT = re.compile(r"\d+(?:\.\d+)*|[a-z\u00e0-\u024f]+|[^\W_]")
_ARTICLES = frozenset(("a", "an", "the"))


def hit(ranking: Sequence[str], grades: Grades, k: int) -> float:
    return float(any(document in grades for document in ranking[:k]))


def recall(ranking: Sequence[str], grades: Grades, k: int) -> float:
    return len(grades.keys() & set(ranking[:k])) / len(grades)


def reciprocal_rank(ranking: Sequence[str], grades: Grades, k: int) -> float:
    return next((1 / rank for rank, document in enumerate(ranking[:k], 1) if document in grades), 0.0)


def ndcg(ranking: Sequence[str], grades: Grades, k: int) -> float:
    """With linear gain, as in trec_eval."""

    def gain(found: Sequence[int]) -> float:
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(found[:k], 1))

    return gain([grades.get(document, 0) for document in ranking]) / gain(sorted(grades.values(), reverse=True))


def contains(text: str, part: str) -> bool:
    """In whole words and numbers, whatever the case, width, punctuation and articles."""
    wanted = _units(part)
    if meaningful := [unit for unit in wanted if unit not in _ARTICLES]:
        return f" {' '.join(meaningful)} " in f" {' '.join(u for u in _units(text) if u not in _ARTICLES)} "
    return bool(wanted) and set(wanted) <= set(_units(text))


def answer_match(answer: str, expected: Sequence[str]) -> float:
    """1 if the answer contains an expected one. Nobody repeats a long one exactly, so most of its terms will do."""

    def covers(wanted: set[str]) -> bool:
        return len(wanted) >= _LONG_ANSWER_TERMS and len(wanted & set(terms(answer))) >= _LEAST_SHARED * len(wanted)

    return float(any(contains(answer, each) or covers(set(terms(each))) for each in expected))


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank, so it is a value that was measured."""
    return sorted(values)[max(math.ceil(share * len(values)), 1) - 1]


@dataclass(frozen=True, slots=True)
class Difference:
    """The means of one measure on the same cases. `low` and `high` bound `after - before` with 95% confidence."""

    before: float
    after: float
    low: float
    high: float
    cases: int
    differing: int

    @property
    def change(self) -> float:
        return self.after - self.before

    def verdict(self, *, lower_is_better: bool = False) -> Verdict:
        if self.differing < FEWEST_DIFFERING or self.low <= 0 <= self.high:
            return "unclear"
        return "better" if (self.low > 0) != lower_is_better else "worse"


def paired_difference(before: Sequence[float], after: Sequence[float], seed: int = 0) -> Difference:
    """A percentile bootstrap that resamples cases, each with both its values."""
    changes = np.subtract(after, before)
    random = np.random.default_rng(seed)
    means = [random.choice(changes, len(changes)).mean() for _ in range(_RESAMPLES)]
    low, high = map(float, np.percentile(means, [2.5, 97.5]))
    differing = int(np.count_nonzero(np.abs(changes) > 1e-9))
    return Difference(float(np.mean(before)), float(np.mean(after)), low, high, len(changes), differing)


def _units(text: str) -> list[str]:
    """Words, numbers, and the single characters of scripts that have no spaces."""
    return _UNIT.findall(_THOUSANDS_COMMA.sub("", unicodedata.normalize("NFKC", text).casefold()))

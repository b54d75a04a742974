"""Kernel ridge regression over the meaning and the wording of examples. Everything here blocks.

It is fitted by one linear solve, and its scores sink towards 0 far from every example, as a softmax's do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import numpy as np
from numpy.typing import NDArray

from sparkx.agents.intents.tree import Intent
from sparkx.agents.intents.wording import Wording
from sparkx.models.embedder import Vectors

# The solve takes the cube of this in time, and its square in memory.
MOST_EXAMPLES = 4000
_SHORTLIST = 5
_READ_AT_ONCE = 256

_SHARPNESS = 3.0
_WORDING_SHARE = 0.2
_RIDGE = 0.1
_CENTRE_SHARE = 0.2
# A few examples have no reliable mean, so it is shrunk as if there were this many more at the origin.
_MEAN_PRIOR = 2
_SOFTMAX_SCALE = 16.0

# The lead is that of the best score over the next. The nearer a question is, the less of one it needs to be sure.
_SURE_EVIDENCE = 0.5
_NEARNESS_SHARE = 0.5
_CLOSE_LEAD = 0.1


@dataclass(frozen=True, slots=True)
class _Nearness:
    """How near to an intent's examples a question must be, from 0 for unrelated to 1 for the same."""

    plausible: float
    fitting: float


_BY_MEANING = _Nearness(plausible=0.35, fitting=0.5)
_BY_WORDING = _Nearness(plausible=0.1, fitting=0.35)


@dataclass(frozen=True)
class Texts:
    texts: Sequence[str]
    vectors: Vectors | None


@dataclass(frozen=True)
class Examples(Texts):
    """An intent's name and description count too, but are not `is_given`. `background` is as in `QueryVector`."""

    labels: NDArray[np.intp]
    is_given: NDArray[np.bool_]
    background: float = 0.0

    def embedded(self, vectors: Vectors, background: float) -> "Examples":
        return replace(self, vectors=vectors, background=background)

    def subset(self, kept: NDArray[np.bool_]) -> "Examples":
        texts = [text for text, is_kept in zip(self.texts, kept, strict=True) if is_kept]
        vectors = None if self.vectors is None else self.vectors[kept]
        return Examples(texts, vectors, self.labels[kept], self.is_given[kept], self.background)


@dataclass(frozen=True, slots=True)
class Reading:
    """`labels` are best first, and `probability` is that of the best, supposing that one of the intents is right.

    Of those, the `plausible` are worth a model's opinion, and the `close` fit well and about as well as the best.
    """

    labels: Sequence[int]
    probability: float
    confident: bool
    plausible: Sequence[int]
    close: Sequence[int]


def examples_of(intents: Sequence[Intent]) -> Examples:
    """The intents take turns, so that where there are too many examples, only the largest lose any."""
    each = [
        [(_heading(intent), label, False), *((text, label, True) for text in intent.examples)]
        for label, intent in enumerate(intents)
    ]
    taken = islice((row for rows in zip_longest(*each) for row in rows if row), MOST_EXAMPLES)
    texts, labels, is_given = zip(*sorted(taken, key=lambda row: row[1]), strict=True)
    return Examples(texts, None, np.array(labels), np.array(is_given))


class Classifier:
    """Every label from 0 up has an example, and the examples are in the order of their labels."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._starts = np.flatnonzero(np.diff(examples.labels, prepend=-1))
        self._wording = Wording(examples.texts)
        self._nearness = _BY_WORDING if examples.vectors is None else _BY_MEANING
        if examples.vectors is not None:
            self._mean = examples.vectors.sum(axis=0) / (len(examples.texts) + _MEAN_PRIOR)
            self._centred = _unit(examples.vectors - self._mean)
            self._centres = _unit(np.add.reduceat(self._centred, self._starts))
        kernel, _ = self._compared(examples)
        kernel[np.diag_indices_from(kernel)] += _RIDGE
        self._weights = np.linalg.solve(kernel, np.eye(len(self._starts), dtype=np.float32)[examples.labels])

    def read(self, asked: Texts) -> list[Reading]:
        readings: list[Reading] = []
        for start in range(0, len(asked.texts), _READ_AT_ONCE):
            part = slice(start, start + _READ_AT_ONCE)
            vectors = None if asked.vectors is None else asked.vectors[part]
            readings += map(self._reading, *self._scored(Texts(asked.texts[part], vectors)))
        return readings

    def _scored(self, asked: Texts) -> tuple[Vectors, Vectors]:
        """For each text and intent: its score, and its nearness to the intent's nearest example."""
        kernel, nearness = self._compared(asked)
        scores = kernel @ self._weights
        if asked.vectors is not None:
            scores += _CENTRE_SHARE * _unit(asked.vectors - self._mean) @ self._centres.T
        return scores, np.maximum.reduceat(nearness, self._starts, axis=1)

    def _compared(self, asked: Texts) -> tuple[Vectors, Vectors]:
        """For each text and example: the kernel, and their nearness, which other examples have no part in."""
        wording, known = self._wording.cosines(asked.texts), self._examples
        if asked.vectors is None or known.vectors is None:
            return wording, wording
        meaning = np.exp(_SHARPNESS * (_unit(asked.vectors - self._mean) @ self._centred.T - 1))
        nearness = asked.vectors @ known.vectors.T
        nearness -= known.background
        nearness /= 1 - known.background
        return (1 - _WORDING_SHARE) * meaning + _WORDING_SHARE * wording, nearness

    def _reading(self, scores: Vectors, nearness: Vectors) -> Reading:
        labels: list[int] = np.argsort(-scores, kind="stable")[:_SHORTLIST].tolist()
        best, least = labels[0], self._nearness
        lead = scores[best] - (scores[labels[1]] if labels[1:] else 0)
        probability = 1 / np.exp(_SOFTMAX_SCALE * (scores - scores[best])).sum()
        plausible = [label for label in labels if nearness[label] >= least.plausible]
        fitting = [label for label in labels if nearness[label] >= least.fitting]
        close = [label for label in fitting if scores[best] - scores[label] < _CLOSE_LEAD] if best in fitting else []
        is_clear = lead >= _CLOSE_LEAD and lead + _NEARNESS_SHARE * nearness[best] >= _SURE_EVIDENCE
        return Reading(labels, float(probability), bool(is_clear and best in fitting), plausible, close)


def _heading(intent: Intent) -> str:
    name = " ".join(intent.path).replace("_", " ")
    return f"{name}: {intent.description}" if intent.description else name


def _unit(vectors: Vectors) -> Vectors:
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    return unit

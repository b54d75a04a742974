"""How well an agent's classifier tells its intents apart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np

from sparkx.agents.intents.classifier import Classifier, Examples, Reading
from sparkx.agents.intents.tree import Intent

_FOLDS = 5
_BAND_EDGES = (0.0, 0.4, 0.6, 0.8, 0.95, 1.0)


@dataclass(frozen=True, slots=True)
class Judged:
    """`truth` is None for a question that belongs to no intent. `guesses` are names, best first."""

    truth: str | None
    guesses: Sequence[str]
    probability: float
    confident: bool

    @classmethod
    def of(cls, truth: str | None, reading: Reading, intents: Sequence[Intent]) -> "Judged":
        return cls(truth, [intents[label].name for label in reading.labels], reading.probability, reading.confident)

    @property
    def is_right(self) -> bool:
        return self.guesses[0] == self.truth


@dataclass(frozen=True, slots=True)
class NodeFigures:
    """A group counts every intent under it. A share of nothing is None."""

    name: str
    questions: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True, slots=True)
class Band:
    """The questions whose best guess had a probability in this range: its mean, and how often it was right."""

    low: float
    high: float
    questions: int
    stated: float
    right: float


@dataclass(frozen=True)
class Report:
    """All but the `outside` figures are of questions that have an intent."""

    questions: int
    top_1: float
    top_3: float
    confident: float
    confident_right: float | None
    outside: int
    outside_confident: float | None
    calibration_error: float
    calibration: Sequence[Band]
    nodes: Sequence[NodeFigures]


def cross_validated(examples: Examples, intents: Sequence[Intent]) -> list[Judged]:
    """Reads each example with a classifier that never saw it. Blocks."""
    folds = np.where(examples.is_given, np.cumsum(examples.is_given) % _FOLDS, -1)
    judged = []
    for fold in set(folds.tolist()) - {-1}:
        held = examples.subset(folds == fold)
        readings = Classifier(examples.subset(folds != fold)).read(held)
        pairs = zip(held.labels, readings, strict=True)
        judged += [Judged.of(intents[label].name, reading, intents) for label, reading in pairs]
    return judged


def report(judged: Sequence[Judged]) -> Report:
    """At least one question must have an intent."""
    inside = [each for each in judged if each.truth is not None]
    outside = [each.confident for each in judged if each.truth is None]
    confident = [each.is_right for each in inside if each.confident]
    bands = _bands(inside)
    return Report(
        questions=len(inside),
        top_1=fmean(each.is_right for each in inside),
        top_3=fmean(each.truth in each.guesses[:3] for each in inside),
        confident=len(confident) / len(inside),
        confident_right=fmean(confident) if confident else None,
        outside=len(outside),
        outside_confident=fmean(outside) if outside else None,
        calibration_error=sum(band.questions * abs(band.stated - band.right) for band in bands) / len(inside),
        calibration=bands,
        nodes=_nodes(inside),
    )


def confusion(judged: Sequence[Judged]) -> Counter[tuple[str, str]]:
    """Counts by the right intent and the best guess."""
    return Counter((each.truth, each.guesses[0]) for each in judged if each.truth is not None)


def _bands(judged: Sequence[Judged]) -> list[Band]:
    bands = []
    for low, high in pairwise(_BAND_EDGES):
        if held := [each for each in judged if low < each.probability <= high]:
            stated, right = fmean(each.probability for each in held), fmean(each.is_right for each in held)
            bands.append(Band(low, high, len(held), stated, right))
    return bands


def _nodes(judged: Sequence[Judged]) -> list[NodeFigures]:
    asked: Counter[str] = Counter()
    guessed: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for (truth, best), count in confusion(judged).items():
        asked.update(dict.fromkeys(_lineage(truth), count))
        guessed.update(dict.fromkeys(_lineage(best), count))
        right.update(dict.fromkeys(_lineage(truth) & _lineage(best), count))
    return [
        NodeFigures(name, asked[name], _share(right[name], guessed[name]), _share(right[name], asked[name]))
        for name in sorted(asked | guessed, key=lambda name: name.casefold().split("/"))
    ]


def _lineage(name: str) -> set[str]:
    parts = name.split("/")
    return {"/".join(parts[:depth]) for depth in range(1, len(parts) + 1)}


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

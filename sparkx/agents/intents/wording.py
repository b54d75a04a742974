"""How alike two short texts are in their words and spelling."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sparkx.core.text import HAN
from sparkx.knowledge.folding import UNSPACED, folded
from sparkx.models.embedder import Vectors

_UNIT = re.compile(rf"[{HAN}{UNSPACED}]|[^\W_{HAN}{UNSPACED}]+")


def units(text: str) -> list[str]:
    """Words, and single characters of the scripts that have no spaces."""
    return _UNIT.findall(folded(text))


def mentions(text: str, phrase: str) -> bool:
    wanted = " ".join(units(phrase))
    return bool(wanted) and f" {wanted} " in f" {' '.join(units(text))} "


class Wording:
    """Cosines over words, pairs of words and pieces of words, each weighted by how rare it is among `texts`."""

    def __init__(self, texts: Sequence[str]) -> None:
        holders: dict[str, list[int]] = defaultdict(list)
        for index, text in enumerate(texts):
            for feature in _features(text):
                holders[feature].append(index)
        self._holders = {feature: np.array(indexes, np.int32) for feature, indexes in holders.items()}
        self._count = len(texts)
        squares = np.zeros(self._count, np.float32)
        for feature, held in self._holders.items():
            squares[held] += self._squared_weight(feature)
        self._lengths = np.sqrt(np.maximum(squares, 1))

    def cosines(self, texts: Sequence[str]) -> Vectors:
        """A row for each of these texts, and a column for each of the known ones."""
        rows = np.zeros((len(texts), self._count), np.float32)
        for row, text in zip(rows, texts, strict=True):
            weights = {feature: self._squared_weight(feature) for feature in _features(text)}
            for feature in weights.keys() & self._holders.keys():
                row[self._holders[feature]] += weights[feature]
            row /= self._lengths * math.sqrt(sum(weights.values()) or 1)
        return rows

    def _squared_weight(self, feature: str) -> float:
        return (1 + math.log((self._count + 1) / (len(self._holders.get(feature, ())) + 1))) ** 2


def _features(text: str) -> set[str]:
    words = units(text)
    padded = [f"<{word}>" for word in words if len(word) > 1]
    pieces = (f"#{word[at : at + size]}" for word in padded for size in (3, 4) for at in range(len(word) - size + 1))
    return {*words, *map(" ".join, pairwise(words)), *pieces}

"""Groups questions by topic, and names each group by the words that tell it from the others."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sparkx.core.errors import SparkXError
from sparkx.core.text import HAN
from sparkx.knowledge.terms import terms
from sparkx.models.embedder import Embedder, Vectors
from sparkx.models.embedders import BUILT_IN
from sparkx.models.gateway import Models
from sparkx.models.query_vectors import QueryVectors

_READ_CHARACTERS = 300
_BATCH = 16
_LABEL_WORDS = 3
_WORD = re.compile(rf"[{HAN}]+|[^\W{HAN}]+(?:[-.][^\W{HAN}]+)*")
_HAN = re.compile(f"[{HAN}]")
# The least mean likeness within a topic: as a share of the way from unrelated to the same, and as a cosine of terms.
_ALIKE_IN_MEANING = 0.4
_ALIKE_IN_TERMS = 0.15


@dataclass(frozen=True, slots=True)
class Topic:
    """`members` are indexes of the questions, in their order."""

    words: Sequence[str]
    members: Sequence[int]


async def local_embedder(models: Models) -> Embedder | None:
    """People's questions are not sent to a provider for this."""
    try:
        return await models.embedders.named(BUILT_IN)
    except SparkXError:
        return None


async def topics_of(questions: Sequence[str], embedder: Embedder | None) -> list[Topic]:
    """Largest first."""
    texts = [question[:_READ_CHARACTERS] for question in questions]
    if not texts:
        return []
    if embedder is None:
        return await asyncio.to_thread(lambda: _topics(texts, _term_vectors(texts), _ALIKE_IN_TERMS))
    floor = (await QueryVectors().of(embedder, texts[0])).background
    batches = [await embedder.embed_queries(texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH)]
    return await asyncio.to_thread(_topics, texts, np.concatenate(batches), floor + _ALIKE_IN_MEANING * (1 - floor))


def _topics(texts: Sequence[str], vectors: Vectors, least: float) -> list[Topic]:
    words = [_words(text) for text in texts]
    everywhere = Counter(term for each in words for term in each)
    groups = sorted(_clusters(vectors, least), key=lambda members: (-len(members), members[0]))
    return [Topic(_telling([words[n] for n in members], everywhere), members) for members in groups]


def _clusters(vectors: Vectors, least: float) -> list[list[int]]:
    """Average linkage: the two most alike groups join, until none are alike enough."""
    likeness = (vectors @ vectors.T).astype(np.float64)
    np.fill_diagonal(likeness, -np.inf)
    groups = {n: [n] for n in range(len(vectors))}
    while True:
        kept, joining = divmod(int(likeness.argmax()), len(likeness))
        if likeness[kept, joining] < least:
            return [sorted(members) for members in groups.values()]
        sizes = [len(groups[kept]), len(groups[joining])]
        likeness[kept] = likeness[:, kept] = np.average(likeness[[kept, joining]], axis=0, weights=sizes)
        likeness[joining] = likeness[:, joining] = -np.inf
        groups[kept] += groups.pop(joining)


def _term_vectors(texts: Sequence[str]) -> Vectors:
    held = [set(terms(text)) or {text} for text in texts]
    counts = Counter(term for each in held for term in each)
    columns = {term: n for n, term in enumerate(term for term, count in counts.items() if count > 1)}
    vectors = np.zeros((len(texts), len(columns)), np.float32)
    for row, each in enumerate(held):
        weights = {term: math.log(2 + len(texts) / counts[term]) for term in each}
        length = math.hypot(*weights.values())
        for term in each & columns.keys():
            vectors[row, columns[term]] = weights[term] / length
    return vectors


def _words(text: str) -> dict[str, str]:
    """Each term of the text, with the word to show for it, since a stem is not for reading."""
    found: dict[str, str] = {}
    for word in _WORD.findall(text):
        its_terms = terms(word)
        if _HAN.match(word):
            found |= {term: term for term in its_terms if len(term) > 1}
        elif its_terms and len(word) > 1:
            found.setdefault(its_terms[0], word if word.isupper() else word.lower())
    return found


def _telling(group: Sequence[dict[str, str]], everywhere: Counter[str]) -> list[str]:
    """Words that most of the group use, and few others do."""
    here = Counter(term for each in group for term in each)
    shared = [term for term, count in here.items() if count > 1] or list(here)
    chosen: list[str] = []
    for term in sorted(shared, key=lambda term: (-(here[term] ** 2) / everywhere[term], -len(term))):
        word = next(each[term] for each in group if term in each)
        if not any(word in other or other in word for other in chosen):
            chosen.append(word)
    return chosen[:_LABEL_WORDS]

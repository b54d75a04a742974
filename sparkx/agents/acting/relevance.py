"""Which of many tools to offer. A long list costs tokens on every call, and models choose worse from it."""

import asyncio
import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparkx.knowledge.terms import terms
from sparkx.models.embedder import Vectors
from sparkx.models.gateway import Models
from sparkx.tools.tool import Tool

_WORDS_WEIGHT = 0.3
_LONGEST_COMPARED = 400
_MOST_REMEMBERED = 10_000
_INSIDE_A_NAME = re.compile(r"[._-]|(?<=[a-z])(?=[A-Z])")


async def most_relevant(models: Models, tools: Sequence[Tool], query: str, count: int) -> list[Tool]:
    """By meaning, which crosses languages, and by words. Without an embedder, words alone decide."""
    if len(tools) <= count:
        return list(tools)
    texts = [f"{_INSIDE_A_NAME.sub(' ', tool.name)}: {tool.description}"[:_LONGEST_COMPARED] for tool in tools]
    scores = _WORDS_WEIGHT * _spread(await asyncio.to_thread(_shared_words, texts, query))
    if embedder := await models.embedders.built_in():
        known: dict[str, Vectors] = models.fitted.setdefault(("tools", embedder.identity), {})
        vectors = {text: known[text] for text in texts if text in known}
        if new := [text for text in texts if text not in vectors]:
            vectors |= zip(new, await embedder.embed_queries(new), strict=True)
            if len(known) > _MOST_REMEMBERED:
                known.clear()
            known |= vectors
        wanted = (await models.query_vectors.of(embedder, query)).vector
        scores = scores + _spread(np.stack([vectors[text] for text in texts]) @ wanted)
    return [tools[index] for index in np.argsort(-scores, kind="stable")[:count]]


def _shared_words(texts: Sequence[str], query: str) -> Vectors:
    wanted = set(terms(query))
    shared = [wanted.intersection(terms(text)) for text in texts]
    holders = Counter(term for each in shared for term in each)
    return np.array([sum(math.log(len(texts) / holders[term]) for term in each) for each in shared], np.float32)


def _spread(scores: Vectors) -> Vectors:
    spread: Vectors = (scores - scores.min()) / (np.ptp(scores) or 1)
    return spread

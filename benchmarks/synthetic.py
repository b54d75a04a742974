"""Made-up chunks at scale: words that follow Zipf's law, and clustered vectors."""

from dataclasses import dataclass

import numpy as np

DIMENSIONS = 384
_VOCABULARY = 200_000
_STOP_WORDS = 50
_WORDS_IN_A_CHUNK = 100
_WORDS_IN_A_QUERY = 6
_TOPICS = 200
# Real embeddings vary along far fewer directions than they have dimensions.
_DIRECTIONS = 48
_SYLLABLES = [first + second for first in "bdfghjklmnprstvz" for second in "aiou"]


@dataclass
class Corpus:
    texts: list
    vectors: np.ndarray
    queries: dict
    """Each query's vector. Its words come from one chunk, and its vector lies near that chunk's."""


def _word(number):
    return "".join(_SYLLABLES[number // 64**place % 64] for place in range(3)) + "k"


def _unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def corpus(size, query_count):
    rng = np.random.default_rng(size)
    words = np.array([_word(number) for number in range(_VOCABULARY)])
    odds = 1 / np.arange(_STOP_WORDS + 1, _STOP_WORDS + 1 + _VOCABULARY)
    drawn = rng.choice(_VOCABULARY, (size, _WORDS_IN_A_CHUNK), p=odds / odds.sum())
    axes, topics = rng.normal(size=(_DIRECTIONS, DIMENSIONS)), rng.normal(size=(_TOPICS, _DIRECTIONS))

    def embedded(points):
        return _unit(_unit(points @ axes) + 0.01 * rng.normal(size=(len(points), DIMENSIONS)))

    points = topics[rng.integers(_TOPICS, size=size)] + rng.normal(size=(size, _DIRECTIONS))
    sources = rng.choice(size, query_count, replace=False)
    asked = [" ".join(words[rng.choice(drawn[source], _WORDS_IN_A_QUERY, replace=False)]) for source in sources]
    near = embedded(points[sources] + rng.normal(size=(query_count, _DIRECTIONS)))
    return Corpus([" ".join(words[row]) for row in drawn], embedded(points), dict(zip(asked, near, strict=True)))


class GivenVectors:
    """An embedder that looks its vectors up, so that no side pays for inference."""

    model = identity = "given"
    dimensions = DIMENSIONS
    max_tokens = 512

    def __init__(self, vectors):
        self._vectors, self._rng = vectors, np.random.default_rng(0)

    async def embed_queries(self, texts):
        known = self._vectors
        return np.array([known[each] if each in known else _unit(self._rng.normal(size=DIMENSIONS)) for each in texts])

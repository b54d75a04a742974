"""The vectors of recent questions, and what a cosine means for each embedder."""

import hashlib
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from sparkx.models.embedder import Embedder, Vectors
from sparkx.storage.peers import Peers

_REMEMBERED = 2048
_SHARED_SECONDS = 600
# No two of these have anything to do with each other.
_UNRELATED = (
    "When does the last ferry leave?",
    "Sourdough needs a long, cool rise before it is baked.",
    "The committee approved the merger by a narrow vote.",
    "Which enzyme breaks down starch?",
    "怎么给吉他换弦？",
    "这座石桥建于明代，共有七个桥孔。",
)


@dataclass(frozen=True, slots=True)
class QueryVector:
    """`background` is the cosine of unrelated texts: near 0 for some embedders, and 0.7 for others."""

    vector: Vectors
    background: float

    def closeness(self, cosine: float) -> float:
        """0 for unrelated texts and 1 for the same text, so that it compares between embedders."""
        return (cosine - self.background) / (1 - self.background)


class QueryVectors:
    def __init__(self, peers: Peers | None = None) -> None:
        self._peers = peers or Peers()
        self._recent: OrderedDict[tuple[str, str], Vectors] = OrderedDict()
        self._backgrounds: dict[str, float] = {}

    async def of(self, embedder: Embedder, text: str, shared_as: str = "") -> QueryVector:
        """With `shared_as`, other processes that give the same words for it are spared the embedding."""
        identity = f"{embedder.identity} {embedder.dimensions}"
        vector = self._recent.pop((identity, text), None)
        if identity not in self._backgrounds:
            vectors = await embedder.embed_queries([text, *_UNRELATED])
            vector, self._backgrounds[identity] = vectors[0], _background(vectors[1:])
        elif vector is None:
            vector = await self._shared(embedder, text, f"{shared_as} {identity}" if shared_as else "")
        assert vector is not None
        self._recent[identity, text] = vector
        if len(self._recent) > _REMEMBERED:
            self._recent.popitem(last=False)
        return QueryVector(vector, self._backgrounds[identity])

    async def _shared(self, embedder: Embedder, text: str, shared_as: str) -> Vectors:
        key = shared_as and self._peers.key(f"vector:{hashlib.sha256(f'{shared_as} {text}'.encode()).hexdigest()}")
        if key and (kept := await self._peers.ask("GET", key)) and len(kept) == 4 * embedder.dimensions:
            return np.frombuffer(kept, np.float32)
        vector: Vectors = (await embedder.embed_queries([text]))[0]
        if key:
            self._peers.send("SET", key, vector.astype(np.float32).tobytes(), "EX", _SHARED_SECONDS)
        return vector


def _background(vectors: Vectors) -> float:
    pairs = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    return min(float(pairs.mean()), 0.95)

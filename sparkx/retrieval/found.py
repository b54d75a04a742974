"""What a search returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sparkx.core.events import Edge, Notice
from sparkx.knowledge.bm25 import Known
from sparkx.knowledge.sources import Source
from sparkx.models.embedder import Embedder, Vectors


@dataclass(frozen=True, slots=True)
class Hit:
    """`source` is the best chunk of its parent. `score` runs from 0 to 1, relative to the other hits of this search.

    The rest do not depend on the other hits: `closeness` is the cosine on a scale that all embedders share, `coverage`
    the share of the question's terms in the chunk, and `relevance` the reranker's verdict from 0 to 1. `path` is
    how the graph led to it, if it did.
    """

    source: Source
    score: float
    cosine: float | None
    closeness: float | None = None
    coverage: float | None = None
    relevance: float | None = None
    path: tuple[Edge, ...] = ()

    def as_data(self) -> dict[str, Any]:
        source = self.source
        return {
            "kb": source.kb,
            "document": source.document,
            "page": source.page,
            "text": source.passage,
            "score": round(self.score, 4),
        }


@dataclass(frozen=True, slots=True)
class Found:
    """`term_weights` has the IDF of each of the query's terms. `embedder` made `query_vector`.

    `usual_closeness` is that of the 50th nearest chunk, where there are so many. `parts` are the searches of a
    message that held several questions, the best supported first. `needed` are the passages of a list, path or
    overview from the graph, however many, and `is_answered` says that they account for the whole question. `known`
    are the question's words that a base's dictionary or synonyms have.
    """

    hits: Sequence[Hit] = ()
    term_weights: Mapping[str, float] = field(default_factory=dict)
    query_vector: Vectors | None = None
    notices: Sequence[Notice] = ()
    embedder: Embedder | None = None
    query: str = ""
    usual_closeness: float | None = None
    parts: Sequence["Found"] = ()
    needed: Sequence[Hit] = ()
    is_answered: bool = False
    known: Sequence[Known] = ()


def traced(hits: Sequence[Hit]) -> list[tuple[int, float]]:
    return [(hit.source.chunk_id, hit.score) for hit in hits]

"""The chunks that any channel found, each scored by both keywords and vectors, without repeats."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sparkx.knowledge import vector_index
from sparkx.knowledge.bm25 import KeywordMatches
from sparkx.knowledge.vector_index import Compared
from sparkx.retrieval.query import Meaning, Query


@dataclass(slots=True)
class Candidate:
    """A score is None when its channel did not run, or when the chunk's vector is still to come."""

    chunk_id: int
    parent_id: int
    digest: bytes
    bm25: float | None = None
    coverage: float | None = None
    cosine: float | None = None
    closeness: float | None = None
    meaning: Meaning | None = None

    @classmethod
    def of(cls, row: Compared, meaning: Meaning | None) -> "Candidate":
        chunk_id, parent_id, digest, cosine = row
        if meaning is None or cosine is None:
            return cls(chunk_id, parent_id, digest)
        return cls(chunk_id, parent_id, digest, None, None, cosine, meaning.asked.closeness(cosine), meaning)


async def compared(query: Query, ids: Collection[int], meanings: Sequence[Meaning]) -> dict[int, Candidate]:
    """Chunks that another channel found, each with its cosine under the embedder of its base."""
    found: dict[int, Candidate] = {}
    readers: Sequence[Meaning | None] = meanings or [None]
    for meaning in readers if ids else ():
        to = (meaning.space, meaning.base_ids, meaning.asked.vector) if meaning else None
        for row in await vector_index.compare(query.db, ids, to):
            if row[3] is not None or row[0] not in found:
                found[row[0]] = Candidate.of(row, meaning)
    return found


def with_keywords(found: Mapping[int, Candidate], matches: KeywordMatches | None) -> list[Candidate]:
    """In the order of their ids. Quoted phrases hold every channel to the chunks that have them."""
    ids = sorted(found)
    if matches is None:
        return [found[chunk_id] for chunk_id in ids]
    score_keywords(found, matches)
    return [found[chunk_id] for chunk_id in ids if found[chunk_id].bm25 or not matches.is_narrowed]


def score_keywords(found: Mapping[int, Candidate], matches: KeywordMatches) -> None:
    scores, coverages = matches.scores_of(list(found)), matches.coverage_of(list(found))
    for chunk_id, candidate in found.items():
        candidate.bm25, candidate.coverage = scores[chunk_id], coverages[chunk_id]


def without_repeats(candidates: Sequence[Candidate]) -> tuple[list[Candidate], list[list[int]]]:
    """Of chunks with the same title, headings and text, the newest stays. Also returns [dropped id, kept id] pairs."""
    kept = {candidate.digest: candidate for candidate in sorted(candidates, key=lambda each: each.cosine is not None)}
    dropped = [[each.chunk_id, kept[each.digest].chunk_id] for each in candidates if kept[each.digest] is not each]
    return list(kept.values()), dropped

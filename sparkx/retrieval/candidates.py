"""The chunks that any channel found, each scored by both keywords and vectors, without repeats."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sparkx.knowledge import vector_index
from sparkx.retrieval.channels import Gathered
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


async def described(query: Query, gathered: Gathered) -> list[Candidate]:
    """In the order of their ids."""
    keywords, vectors = gathered.keywords, gathered.vectors
    ids = {
        chunk_id
        for hits in (keywords.hits if keywords else (), vectors.hits if vectors else (), *gathered.others.values())
        for chunk_id in hits
    }
    if keywords and keywords.whole.is_narrowed:
        ids = {chunk_id for chunk_id, score in keywords.whole.scores_of(list(ids)).items() if score > 0}
    found = await _with_cosines(query, ids, [meaning for meaning, _ in vectors.whole] if vectors else [])
    if keywords:
        scores, coverages = keywords.whole.scores_of(list(found)), keywords.whole.coverage_of(list(found))
        for chunk_id, candidate in found.items():
            candidate.bm25, candidate.coverage = scores[chunk_id], coverages[chunk_id]
    return list(found.values())


async def _with_cosines(query: Query, ids: Collection[int], meanings: Sequence[Meaning]) -> dict[int, Candidate]:
    found: dict[int, Candidate] = {}
    for meaning in meanings or [None]:
        compared = (meaning.space, meaning.base_ids, meaning.asked.vector) if meaning else None
        for chunk_id, parent_id, digest, cosine in await vector_index.compare(query.db, ids, compared):
            candidate = found.get(chunk_id) or Candidate(chunk_id, parent_id, digest)
            if meaning and cosine is not None:
                candidate.cosine, candidate.closeness = cosine, meaning.asked.closeness(cosine)
                candidate.meaning = meaning
            found[chunk_id] = candidate
    return found


def without_repeats(candidates: Sequence[Candidate]) -> tuple[list[Candidate], list[list[int]]]:
    """Of chunks with the same title, headings and text, the newest stays. Also returns [dropped id, kept id] pairs."""
    kept = {candidate.digest: candidate for candidate in sorted(candidates, key=lambda each: each.cosine is not None)}
    dropped = [[each.chunk_id, kept[each.digest].chunk_id] for each in candidates if kept[each.digest] is not each]
    return list(kept.values()), dropped

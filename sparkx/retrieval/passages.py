"""From ranked chunks to the passages that are read: their parents."""

from collections.abc import Mapping
from dataclasses import replace

from sparkx.knowledge import sources
from sparkx.retrieval.candidates import Candidate
from sparkx.retrieval.found import Hit
from sparkx.retrieval.query import Query


async def best_passages(
    query: Query, ranking: Mapping[int, float], candidates: Mapping[int, Candidate], count: int
) -> list[Hit]:
    """The best chunk of each of the best parents, read under the scope, which no channel can widen."""
    best_of_parent: dict[int, Candidate] = {}
    for chunk_id in ranking:
        best_of_parent.setdefault(candidates[chunk_id].parent_id, candidates[chunk_id])
    waiting, hits = list(best_of_parent.values()), list[Hit]()
    while waiting and (missing := count - len(hits)):
        batch, waiting = waiting[:missing], waiting[missing:]
        found = await sources.of_chunks(query.db, query.scope, [each.chunk_id for each in batch])
        hits += [
            Hit(
                source,
                ranking[each.chunk_id],
                each.cosine,
                each.closeness,
                each.coverage,
                path=query.paths.get(each.chunk_id, ()),
            )
            for each in batch
            if (source := found.get(each.chunk_id)) and source.is_current and source.is_enabled
        ]
    return hits


def keeping_its_match(hit: Hit) -> Hit:
    """A chunk can hold more than its parent, such as a table's repeated header or the overlap with the one before."""
    source = hit.source
    if source.text in source.passage:
        return hit
    missing = [line for line in source.text.splitlines() if line.strip() not in source.passage]
    return replace(hit, source=replace(source, passage="\n".join([*missing, source.passage])))

"""Giving each citation the path by which the graph, or a link, led to its passage."""

from dataclasses import replace

from sparkx.agents.turn_state import Turn
from sparkx.core.events import Citation, PathStep
from sparkx.knowledge import sources


async def cited_with_paths(turn: Turn) -> tuple[Citation, ...]:
    """A citation may quote another chunk of the passage than the one that was found, so passages are compared."""
    paths = {hit.source.parent_id: hit.path for hit in (*turn.prompted, *turn.quoted) if hit.path}
    if not (paths and turn.citations):
        return tuple(turn.citations)
    chunk_ids = [each.chunk_id for each in turn.citations] + [edge.chunk_id for way in paths.values() for edge in way]
    found = await sources.of_chunks(turn.db, turn.scope, chunk_ids)

    def path_of(citation: Citation) -> tuple[PathStep, ...]:
        edges = paths.get(cited.parent_id, ()) if (cited := found.get(citation.chunk_id)) else ()
        steps = tuple(
            PathStep(edge.source, edge.label, edge.target, edge.chunk_id, stated.kb, stated.document)
            for edge in edges
            if (stated := found.get(edge.chunk_id))
        )
        return steps if len(steps) == len(edges) else ()

    return tuple(replace(each, path=path_of(each)) for each in turn.citations)

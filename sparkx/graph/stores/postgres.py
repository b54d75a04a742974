"""The default store: a breadth-first walk over the tables, one query for each hop."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from sparkx.access.scope import Scope
from sparkx.core.text import storable
from sparkx.graph.reading import readable
from sparkx.storage.database import Database, id_array

# For each entity, the facts that lead one hop on, and where to.
_Step = Mapping[int, list[tuple[int, int]]]

_TOUCHING = f"""
    SELECT id, source_id, target_id FROM graph_facts f
    WHERE (source_id = ANY(%(ids)s::int[]) OR target_id = ANY(%(ids)s::int[])) AND source_id <> target_id
      AND id <> ALL(%(known)s::int[]) AND {readable("f")} ORDER BY id LIMIT %(limit)s
"""
_BOTH_WAYS = f"""(
    SELECT id, source_id AS here, target_id AS there FROM graph_facts f WHERE {readable("f")}
    UNION ALL SELECT id, target_id, source_id FROM graph_facts f WHERE {readable("f")}
) ways"""
_NEIGHBOURS = f"SELECT DISTINCT there FROM {_BOTH_WAYS} WHERE here = ANY(%(here)s::int[])"
_BETWEEN = f"""
    SELECT id, here, there FROM {_BOTH_WAYS} WHERE here = ANY(%(here)s::int[]) AND there = ANY(%(there)s::int[])
    ORDER BY id
"""
_OF_TYPE = f"""
    SELECT DISTINCT entity_id FROM graph_mentions m WHERE type = %(type)s AND {readable("m")} ORDER BY 1 LIMIT %(limit)s
"""


@dataclass(frozen=True)
class PostgresStore:
    db: Database

    async def around(self, scope: Scope, entity_ids: Sequence[int], hops: int, limit: int) -> list[int]:
        found: list[int] = []
        reached = set(entity_ids)
        for _ in range(hops):
            if not reached or len(found) >= limit:
                break
            asked = {"ids": id_array(reached), "known": id_array(found), "limit": limit - len(found)}
            rows = await self.db.tuples(_TOUCHING, asked | scope.params)
            found += [fact_id for fact_id, _, _ in rows]
            reached = {end for _, *ends in rows for end in ends} - reached
        return found

    async def paths(self, scope: Scope, start: int, end: int, most_hops: int, limit: int) -> list[list[int]]:
        layers = await self._layers(scope, start, end, most_hops) if start != end else []
        steps: list[_Step] = []
        # Backwards, so that only the entities that lead to the end are kept, and listing paths meets no dead end.
        onward: Collection[int] = {end}
        for layer in reversed(layers[:-1]):
            step: dict[int, list[tuple[int, int]]] = {}
            asked = {"here": id_array(layer), "there": id_array(onward)}
            for fact_id, here, there in await self.db.tuples(_BETWEEN, asked | scope.params):
                step.setdefault(here, []).append((fact_id, there))
            steps.insert(0, step)
            onward = step
        return list(islice(_ways(start, steps), limit)) if steps else []

    async def of_type(self, scope: Scope, entity_type: str, limit: int) -> list[int]:
        if storable(entity_type) != entity_type:
            return []
        return await self.db.column(_OF_TYPE, {"type": entity_type, "limit": limit, **scope.params})

    async def _layers(self, scope: Scope, start: int, end: int, most_hops: int) -> list[set[int]]:
        """The entities at each hop from `start` to `end`. Walking from the narrower side keeps hubs cheap."""
        forward, backward = [{start}], [{end}]
        for _ in range(most_hops):
            side = min(forward, backward, key=lambda layers: len(layers[-1]))
            neighbours = await self.db.column(_NEIGHBOURS, {"here": id_array(side[-1]), **scope.params})
            side.append(set(neighbours).difference(*side))
            if meeting := forward[-1] & backward[-1]:
                return [*forward[:-1], meeting, *reversed(backward[:-1])]
            if not side[-1]:
                break
        return []


def _ways(here: int, steps: Sequence[_Step]) -> Iterator[list[int]]:
    if not steps:
        yield []
        return
    for fact_id, there in steps[0].get(here, ()):
        for rest in _ways(there, steps[1:]):
            yield [fact_id, *rest]

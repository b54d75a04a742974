"""The default store: a breadth-first walk over the tables, one query for each hop."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.graph.reading import readable
from sparkx.storage.database import Database, id_array

_WIDEST_HOP = 20_000

_TOUCHING = f"""
    SELECT id, source_id, target_id FROM graph_facts f
    WHERE (source_id = ANY(%(ids)s::int[]) OR target_id = ANY(%(ids)s::int[])) AND source_id <> target_id
      AND id <> ALL(%(known)s::int[]) AND {readable("f")} ORDER BY id LIMIT %(limit)s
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
            rows = await self._touching(scope, reached, found, limit - len(found))
            found += [fact_id for fact_id, _, _ in rows]
            reached = {end for _, *ends in rows for end in ends} - reached
        return found

    async def paths(self, scope: Scope, start: int, end: int, most_hops: int, limit: int) -> list[list[int]]:
        ways: dict[int, list[list[int]]] = {start: [[]]}
        seen = {start}
        for _ in range(most_hops):
            further: dict[int, list[list[int]]] = {}
            for fact_id, source, target in await self._touching(scope, ways, (), _WIDEST_HOP):
                for here, there in ((source, target), (target, source)):
                    if here in ways and there not in seen:
                        further.setdefault(there, []).extend([*way, fact_id] for way in ways[here])
            ways = {entity: sorted(found)[:limit] for entity, found in further.items()}
            if end in ways:
                return ways[end]
            seen |= ways.keys()
        return []

    async def of_type(self, scope: Scope, entity_type: str, limit: int) -> list[int]:
        return await self.db.column(_OF_TYPE, {"type": entity_type, "limit": limit, **scope.params})

    async def _touching(
        self, scope: Scope, ids: Collection[int], known: Collection[int], limit: int
    ) -> list[tuple[int, ...]]:
        asked = {"ids": id_array(ids), "known": id_array(known), "limit": limit}
        return await self.db.tuples(_TOUCHING, asked | scope.params) if ids and limit else []

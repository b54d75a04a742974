"""The store that walks in Neo4j. Each relationship names its base and document, so the scope applies at every hop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.access.scope import Scope
from sparkx.core.errors import Unavailable
from sparkx.graph.stores import feed, neo4j_copy
from sparkx.graph.stores.mirror import Mirror
from sparkx.graph.stores.store import GraphStore
from sparkx.storage.database import Database

# Lists travel inside one map. Neo4j plans a query anew for each size of a list that is a parameter of its own.
_VISIBLE = """
    r.base IN $lists.scope_bases AND NOT r.document IN $lists.scope_hidden
    AND ($lists.scope_only IS NULL OR r.document IN $lists.scope_only)
"""
_AROUND = f"""
    MATCH (seed:SparkXEntity {{install: $install}})-[r:SPARKX_FACT]-() WHERE seed.id IN $lists.ids AND {_VISIBLE}
    WITH DISTINCT r ORDER BY r.id LIMIT $limit
    WITH collect(r.id) AS near, collect(startNode(r)) + collect(endNode(r)) AS ends
    UNWIND near + COLLECT {{
        UNWIND ends AS reached
        WITH DISTINCT reached WHERE $hops > 1 AND size(near) < $limit AND NOT reached.id IN $lists.ids
        MATCH (reached)-[r:SPARKX_FACT]-(beyond) WHERE NOT beyond.id IN $lists.ids AND {_VISIBLE}
        RETURN DISTINCT r.id AS id ORDER BY id LIMIT $limit
    }} AS fact
    RETURN fact LIMIT $limit
"""
# Cypher takes no parameter for a path's length, so that number alone is written into the text.
_PATHS = f"""
    MATCH (a:SparkXEntity {{install: $install, id: $start}}) MATCH (b:SparkXEntity {{install: $install, id: $end}})
    MATCH path = allShortestPaths((a)-[:SPARKX_FACT*..%d]-(b)) WHERE all(r IN relationships(path) WHERE {_VISIBLE})
    RETURN [r IN relationships(path) | r.id] AS facts ORDER BY facts LIMIT $limit
"""
_OF_TYPE = f"""
    MATCH ()-[r:SPARKX_MENTIONS {{type: $type}}]->(entity:SparkXEntity {{install: $install}}) WHERE {_VISIBLE}
    RETURN DISTINCT entity.id AS id ORDER BY id LIMIT $limit
"""


@dataclass(frozen=True)
class Neo4jStore:
    """`fallback` answers while Neo4j is down, or lacks a change to the bases asked about."""

    db: Database
    mirror: Mirror
    fallback: GraphStore

    async def around(self, scope: Scope, entity_ids: Sequence[int], hops: int, limit: int) -> list[int]:
        if hops < 1:
            return []
        found = await self._ask(_AROUND, scope, ids=entity_ids, hops=hops, limit=limit)
        return await self.fallback.around(scope, entity_ids, hops, limit) if found is None else found

    async def paths(self, scope: Scope, start: int, end: int, most_hops: int, limit: int) -> list[list[int]]:
        if start == end or most_hops < 1:
            return []
        found = await self._ask(_PATHS % most_hops, scope, start=start, end=end, limit=limit)
        return await self.fallback.paths(scope, start, end, most_hops, limit) if found is None else found

    async def of_type(self, scope: Scope, entity_type: str, limit: int) -> list[int]:
        found = await self._ask(_OF_TYPE, scope, entity_type=entity_type, limit=limit)
        return await self.fallback.of_type(scope, entity_type, limit) if found is None else found

    async def _ask(
        self, cypher: str, scope: Scope, *, ids: Sequence[int] = (), entity_type: str = "", **parameters: Any
    ) -> list[Any] | None:
        if not self.mirror.is_worth_asking() or not (position := await feed.position_if_current(self.db, scope)):
            return None
        parameters |= {"install": position.install, "type": neo4j_copy.type_digest(position.install, entity_type)}
        try:
            async with self.mirror.reading() as run:
                found = await run(cypher, **parameters, lists={"ids": list(ids), **scope.params})
                # Checked last, so that a write that landed during the walk is noticed too.
                return found if await neo4j_copy.is_at(run, position) else None
        except Unavailable:
            return None

"""Browsing the entities and facts that a chat model has extracted."""

from collections.abc import Collection

from sparkx.access.scope import Scope
from sparkx.graph import reading
from sparkx.graph.stores.store import GraphStore
from sparkx.graph.view.picture import MOST_EDGES, Neighbourhood, Node, Tie
from sparkx.storage.database import Database

_ANY = f"SELECT 1 FROM graph_mentions m WHERE {reading.readable('m')} LIMIT 1"
_ALIKE = f"""
    SELECT key, min(entity_id) FROM graph_mentions m
    WHERE (left(key, 1) = left(%(key)s, 1) OR strpos(key, %(key)s) > 0
           OR string_to_array(key, ' ') && string_to_array(%(key)s, ' ')) AND {reading.readable("m")}
    GROUP BY key ORDER BY strpos(key, %(key)s) = 0, abs(length(key) - length(%(key)s)), key LIMIT 2000
"""


async def exist(db: Database, scope: Scope) -> bool:
    return bool(await db.value(_ANY, scope.params))


async def alike(db: Database, scope: Scope, key: str) -> dict[str, int]:
    """Keys that start like this one or share a word with it, each with an entity that goes by it."""
    return dict(await db.tuples(_ALIKE, {"key": key, **scope.params}))


async def nodes(db: Database, scope: Scope, ids: Collection[int]) -> dict[int, Node]:
    found = await reading.entities(db, scope, list(ids))
    kbs = dict(await db.tuples("SELECT id, name FROM knowledge_bases WHERE id = ANY(%(scope_bases)s)", scope.params))
    return {
        key: Node("entity", str(key), one.name, one.type, one.description, kbs.get(one.kb_id) or "", one.chunk_ids[0])
        for key, one in found.items()
    }


async def around(db: Database, store: GraphStore, scope: Scope, entity_id: int) -> Neighbourhood | None:
    fact_ids = await store.around(scope, [entity_id], 1, MOST_EDGES + 1)
    facts = (await reading.facts(db, scope, fact_ids[:MOST_EDGES])).values()
    ends = await nodes(db, scope, {entity_id, *(end for fact in facts for end in (fact.source_id, fact.target_id))})
    if entity_id not in ends:
        return None
    ties = [
        Tie(ends[fact.source_id], fact.label, ends[fact.target_id], fact.chunk_id)
        for fact in facts
        if fact.source_id in ends and fact.target_id in ends
    ]
    return Neighbourhood(ends[entity_id], ties, len(fact_ids) > MOST_EDGES)

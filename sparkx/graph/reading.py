"""Entities and facts as one reader sees them. All of the graph's text is read here, from chunks that answer now."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope, visible
from sparkx.core.events import Edge
from sparkx.storage.database import Database, id_array


def readable(row: str) -> str:
    """The SQL condition for a mention or a fact. The keyword index holds exactly the chunks that answer."""
    is_live = f"EXISTS (SELECT FROM keyword_entries live WHERE live.chunk_id = {row}.chunk_id)"
    return f"({visible(f'{row}.kb_id', f'{row}.document_id')} AND {is_live})"


_ENTITIES = f"""
    SELECT entity_id AS id, kb_id, mode() WITHIN GROUP (ORDER BY name) FILTER (WHERE NOT is_alias) AS name,
           mode() WITHIN GROUP (ORDER BY type) AS type, array_agg(DISTINCT name) AS names,
           coalesce((array_agg(description ORDER BY id) FILTER (WHERE description <> ''))[1], '') AS description,
           (array_agg(chunk_id ORDER BY id) FILTER (WHERE NOT is_alias))[:100] AS chunk_ids
    FROM graph_mentions m WHERE entity_id = ANY(%(ids)s::int[]) AND {readable("m")}
    GROUP BY entity_id, kb_id HAVING NOT bool_and(is_alias)
"""
_FACTS = f"""
    SELECT f.id, source_id, s.name AS source, label, target_id, t.name AS target, f.chunk_id, f.document_id
    FROM graph_facts f JOIN graph_mentions s ON s.id = source_mention JOIN graph_mentions t ON t.id = target_mention
    WHERE f.id = ANY(%(ids)s::int[]) AND source_id <> target_id AND {readable("f")}
"""
_NAMED = f"""
    SELECT key, array_agg(DISTINCT entity_id) FROM graph_mentions m
    WHERE key = ANY(%(keys)b::text[]) AND {readable("m")} GROUP BY key
"""


@dataclass(frozen=True, slots=True)
class Entity:
    """`name` is the most used of its `names`, and `chunk_ids` are the first that mention it."""

    id: int
    kb_id: int
    name: str
    type: str
    names: Sequence[str]
    description: str
    chunk_ids: Sequence[int]


@dataclass(frozen=True, slots=True)
class Fact:
    """What one chunk states, with the names that it uses."""

    id: int
    source_id: int
    source: str
    label: str
    target_id: int
    target: str
    chunk_id: int
    document_id: int

    @property
    def edge(self) -> Edge:
        return Edge(self.source, self.label, self.target, self.chunk_id)


async def entities(db: Database, scope: Scope, ids: Sequence[int]) -> dict[int, Entity]:
    """In the order given, less those that the scope may not see."""
    found = {each.id: each for each in await db.records(Entity, _ENTITIES, {"ids": id_array(ids), **scope.params})}
    return {each: found[each] for each in ids if each in found}


async def facts(db: Database, scope: Scope, ids: Sequence[int]) -> dict[int, Fact]:
    """In the order given, less those that the scope may not see."""
    found = {each.id: each for each in await db.records(Fact, _FACTS, {"ids": id_array(ids), **scope.params})}
    return {each: found[each] for each in ids if each in found}


async def named(db: Database, scope: Scope, keys: Collection[str]) -> dict[str, list[int]]:
    """The entities that go by each of these keys, which come from `names.key_of`."""
    return dict(await db.tuples(_NAMED, {"keys": list(keys), **scope.params}))

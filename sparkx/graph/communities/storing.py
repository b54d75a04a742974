"""Bringing a base's stored communities into line with its facts. It calls no model."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sparkx.graph.communities.grouping import Earlier, Group, Stated, grouped
from sparkx.knowledge import bases
from sparkx.knowledge.terms import terms
from sparkx.storage.database import Database, id_array

_FACTS = """
    SELECT f.id, CASE WHEN d.restricted THEN d.id ELSE 0 END AS layer, f.chunk_id, f.document_id, label,
           source_id, s.name AS source, s.description AS source_description,
           target_id, t.name AS target, t.description AS target_description
    FROM graph_facts f JOIN documents d ON d.id = f.document_id JOIN keyword_entries live ON live.chunk_id = f.chunk_id
         JOIN graph_mentions s ON s.id = source_mention JOIN graph_mentions t ON t.id = target_mention
    WHERE f.kb_id = %s AND source_id <> target_id ORDER BY f.id
"""
_EARLIER = "SELECT layer, entity_ids, surroundings FROM graph_communities WHERE kb_id = %s ORDER BY id"
# One that has the same material keeps its summary, though its chunks may now be those of a new version.
_STORE = """
    INSERT INTO graph_communities AS c
        (kb_id, layer, entity_ids, surroundings, digest, chunk_ids, document_ids, members, material, terms)
    VALUES (%s, %s, %s::int[], %s, %s, %s::int[], %s::int[], %s, %s, %s::text[])
    ON CONFLICT (kb_id, digest) DO UPDATE
    SET entity_ids = excluded.entity_ids, surroundings = excluded.surroundings, chunk_ids = excluded.chunk_ids,
        document_ids = excluded.document_ids
    WHERE (c.surroundings, c.entity_ids, c.chunk_ids)
       <> (excluded.surroundings, excluded.entity_ids, excluded.chunk_ids)
"""


async def regroup(db: Database, base_id: int) -> None:
    """The lock is taken only to store. A group that lost a fact meanwhile waits for the next round."""
    facts, earlier = await db.records(Stated, _FACTS, [base_id]), await db.records(Earlier, _EARLIER, [base_id])
    rows = await asyncio.to_thread(lambda: [(group, _row(base_id, group)) for group in grouped(facts, earlier)])
    async with db.transaction() as tx:
        if not await bases.lock(tx, base_id):
            return
        used = id_array(fact.id for group, _ in rows for fact in group.facts)
        left = set(await tx.column("SELECT id FROM graph_facts WHERE id = ANY(%s::int[])", [used]))
        sound = [(group, row) for group, row in rows if all(fact.id in left for fact in group.facts)]
        await tx.execute(
            "DELETE FROM graph_communities WHERE kb_id = %s AND digest <> ALL(%s::bytea[])",
            [base_id, [group.digest for group, _ in sound]],
        )
        for _, row in sound:
            await tx.execute(_STORE, row)
        if len(sound) < len(rows):
            await tx.execute("INSERT INTO graph_outdated VALUES (%s)", [base_id])


def _row(base_id: int, group: Group) -> Sequence[Any]:
    material = "\n".join(group.lines)
    documents = sorted({fact.document_id for fact in group.facts})
    identity = [base_id, group.layer, id_array(group.entity_ids), group.surroundings, group.digest]
    return [*identity, id_array(group.chunk_ids), id_array(documents), group.members, material, [*set(terms(material))]]

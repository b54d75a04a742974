"""Storing what was extracted from one chunk. Writers hold `bases.lock`."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sparkx.graph import merging
from sparkx.graph.nodes import core_of, namesake_of, node_of
from sparkx.knowledge.names import key_of
from sparkx.storage.database import Database

_MENTION = f"""
    INSERT INTO graph_mentions (kb_id, document_id, chunk_id, entity_id, name, key, type, description, node, of_node,
                                core, is_alias, standing)
    SELECT m.*, %s, %s, %s, %s, %s, %s, %s, %s, %s, CASE WHEN %s THEN {merging.STANDING} END
    FROM (VALUES (%s::int, %s::int, %s::int)) m (kb_id, document_id, chunk_id) RETURNING id
"""
_KNOWN = """
    SELECT entity_id FROM graph_mentions m JOIN documents d ON d.id = document_id
    WHERE node = %s AND NOT is_alias AND (NOT restricted OR %s) LIMIT 1
"""


@dataclass(frozen=True, slots=True)
class Mention:
    name: str
    type: str
    description: str = ""
    aliases: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Relation:
    """Its ends are names of the chunk's mentions."""

    source: str
    label: str
    target: str


async def record(
    tx: Database, base_id: int, document_id: int, chunk_id: int, found: Sequence[Mention], relations: Sequence[Relation]
) -> set[UUID]:
    """Replaces what the chunk had. Returns the nodes that are new to the base."""
    await tx.execute("DELETE FROM graph_mentions WHERE chunk_id = %s", [chunk_id])
    namesakes = set(await tx.column("SELECT node FROM graph_namesakes WHERE document_id = %s", [document_id]))

    def node_and_core(name: str, entity_type: str) -> tuple[UUID, UUID | None]:
        if (node := node_of(base_id, name, entity_type)) in namesakes:
            return namesake_of(node, document_id), None
        return node, core_of(base_id, name, entity_type)

    place, ends = [base_id, document_id, chunk_id], {}
    new: set[UUID] = set()
    unsettled: set[UUID] = set()
    for mention in found:
        node, core = node_and_core(mention.name, mention.type)
        # One more mention of a name that is in the open already changes no grouping, and that is the common case.
        entity_id = await tx.value(_KNOWN, [node, False])
        if entity_id is None:
            unsettled.add(node)
            entity_id = await tx.value(_KNOWN, [node, True])
        if entity_id is None:
            new.add(node)
            entity_id = await merging.new_entity(tx, base_id)
        for name in (*mention.aliases, mention.name):
            is_alias, own = name != mention.name, node_and_core(name, mention.type)[0]
            unsettled |= {node, own} if is_alias else set()
            texts = [name, key_of(name), mention.type, mention.description]
            grouping = [own, node, None if is_alias else core, is_alias, is_alias]
            mention_id = await tx.value(_MENTION, [entity_id, *texts, *grouping, *place])
        ends[mention.name] = mention_id, entity_id
    for each in relations:
        await tx.execute(
            "INSERT INTO graph_facts (kb_id, document_id, chunk_id, source_mention, source_id, label, target_mention,"
            " target_id) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            [*place, *ends[each.source], each.label, *ends[each.target]],
        )
    await tx.execute(
        "INSERT INTO graph_extracted (chunk_id, kb_id) VALUES (%s, %s) ON CONFLICT DO NOTHING", [chunk_id, base_id]
    )
    await merging.regroup(tx, base_id, unsettled)
    return new

"""Storing what was extracted from one chunk. Writers hold `bases.lock`."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.knowledge.names import key_of
from sparkx.storage.database import Database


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
) -> None:
    """Replaces what the chunk had."""
    await tx.execute("DELETE FROM graph_mentions WHERE chunk_id = %s", [chunk_id])
    place, ends = [base_id, document_id, chunk_id], {}
    for mention in found:
        entity_id = await _entity_for(tx, base_id, mention)
        for name in (*mention.aliases, mention.name):
            mention_id = await tx.value(
                "INSERT INTO graph_mentions (kb_id, document_id, chunk_id, entity_id, name, key, is_alias, type,"
                " description) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING id",
                [*place, entity_id, name, key_of(name), name != mention.name, mention.type, mention.description],
            )
        ends[mention.name] = mention_id, entity_id
    for each in relations:
        await tx.execute(
            "INSERT INTO graph_facts (kb_id, document_id, chunk_id, source_mention, source_id, label, target_mention,"
            " target_id) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            [*place, *ends[each.source], each.label, *ends[each.target]],
        )


async def _entity_for(tx: Database, base_id: int, mention: Mention) -> int:
    keys = [key_of(name) for name in (mention.name, *mention.aliases)]
    known = "SELECT min(entity_id) FROM graph_mentions WHERE kb_id = %s AND key = ANY(%s)"
    new = "INSERT INTO graph_entities (kb_id) VALUES (%s) RETURNING id"
    return int(await tx.value(known, [base_id, keys]) or await tx.value(new, [base_id]))

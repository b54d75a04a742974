"""An editor's merges and splits by name. The tables know them by hashes, which hold this install's ids."""

from uuid import UUID

from sparkx.graph.nodes import namesake_of, node_of
from sparkx.operations.archive.records import Namesake, Record, Tie
from sparkx.operations.archive.streaming import in_batches
from sparkx.storage.database import Database

_NAMESAKES = """
    SELECT node, document_id FROM graph_namesakes JOIN documents ON id = document_id WHERE kb_id = %s ORDER BY 2, 1
"""
# An alias that was split off has no mention left, but the model's reply still has it.
_NAMES = """
    SELECT name, type FROM graph_mentions WHERE kb_id = %(base)s
    UNION SELECT spelling, entity ->> 'type' FROM graph_replies JOIN documents d ON d.id = document_id,
        jsonb_array_elements(reply -> 'entities') entity,
        jsonb_array_elements_text((entity -> 'aliases') || (entity -> 'name')) spelling
    WHERE d.kb_id = %(base)s ORDER BY 1, 2
"""


async def of_base(tx: Database, base_id: int) -> list[Record]:
    """A correction of a name that no document has any longer cannot be spelled, and is left out."""
    namesakes = await tx.tuples(_NAMESAKES, [base_id])
    ties = await tx.tuples("SELECT kind, one, other FROM graph_ties WHERE kb_id = %s", [base_id])
    wanted = {node for node, _ in namesakes} | {node for _, *ends in ties for node in ends}
    if not wanted:
        return []
    named: dict[UUID, tuple[str, str, int | None]] = {}
    async for rows in in_batches(tx, _NAMES, {"base": base_id}):
        for name, entity_type in rows:
            if (node := node_of(base_id, name, entity_type)) in wanted:
                named.setdefault(node, (name, entity_type, None))
    found: list[Record] = []
    for node, document_id in namesakes:
        if node in named:
            name, entity_type, _ = named[node]
            named[namesake_of(node, document_id)] = name, entity_type, document_id
            found.append(Namesake(document=document_id, name=name, type=entity_type))
    for kind, *ends in ties:
        if all(end in named for end in ends):
            one, other = sorted((named[end] for end in ends), key=lambda end: (*end[:2], end[2] or 0))
            found.append(Tie.model_validate(dict(zip(Tie.model_fields, (kind, *one, *other), strict=True))))
    return found

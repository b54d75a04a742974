"""Keeps each mention with the entity that `grouping` gives it. Callers that pass a transaction hold `bases.lock`."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from uuid import UUID

from sparkx.core.errors import Unavailable
from sparkx.graph import communities
from sparkx.graph.grouping import Tie, TieKind, Use, grouped
from sparkx.knowledge import bases
from sparkx.models.gateway import Models
from sparkx.storage.database import Database

_LEAST_LIKENESS = 0.85

STANDING = """
    CASE WHEN NOT EXISTS (SELECT FROM keyword_entries WHERE chunk_id = m.chunk_id) THEN 'dormant'
         WHEN EXISTS (SELECT FROM documents WHERE id = m.document_id AND restricted) THEN 'restricted' ELSE 'open' END
"""
_OUTDATED = f"kb_id = %(base)s AND is_alias AND standing <> {STANDING}"
_USES = """
    SELECT entity_id, node, of_node, standing, count(*), min(document_id) AS first_document,
           max(document_id) AS last_document
    FROM graph_mentions WHERE entity_id IN (SELECT entity_id FROM graph_mentions WHERE node = ANY(%s))
    GROUP BY 1, 2, 3, 4, CASE WHEN is_alias THEN document_id END
"""
_TIES = "SELECT one, other, kind FROM graph_ties WHERE one = ANY(%(nodes)s) OR other = ANY(%(nodes)s)"
_DROP_DENIED_ALIASES = """
    DELETE FROM graph_mentions USING graph_ties WHERE node = ANY(%s) AND is_alias AND kind = 'split'
    AND one = least(node, of_node) AND other = greatest(node, of_node)
"""
_LOOK_ALIKE = """
    SELECT DISTINCT ON (m.node, rival.node) m.node, rival.node, m.name, rival.name
    FROM graph_mentions m JOIN graph_mentions rival ON rival.core = m.core AND rival.entity_id <> m.entity_id
    WHERE m.node = ANY(%s) LIMIT 50
"""


async def new_entity(tx: Database, base_id: int) -> int:
    return int(await tx.value("INSERT INTO graph_entities (kb_id) VALUES (%s) RETURNING id", [base_id]))


async def tie(tx: Database, base_id: int, pairs: Iterable[tuple[UUID, UUID]], kind: TieKind) -> None:
    """An editor's word replaces what was there, and a vector's does not."""
    for one, other in {(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]}:
        await tx.execute(
            "INSERT INTO graph_ties (kb_id, one, other, kind) VALUES (%s, %s, %s, %s)"
            " ON CONFLICT (one, other) DO UPDATE SET kind = excluded.kind WHERE excluded.kind <> 'alike'",
            [base_id, one, other, kind],
        )


async def regroup(tx: Database, base_id: int, nodes: Collection[UUID]) -> bool:
    """Groups these nodes afresh, with all that they are connected to. Returns whether any mention moved."""
    if not nodes:
        return False
    await tx.execute(_DROP_DENIED_ALIASES, [list(nodes)])
    uses, ties = await _evidence(tx, set(nodes))
    sizes: list[tuple[set[UUID], Counter[int]]] = []
    for group in grouped(uses, ties):
        held = Counter[int]()
        for use in uses:
            if use.of_node in group:
                held[use.entity_id] += use.count
        if held:
            sizes.append((group, held))
    kept: set[int] = set()
    moved = 0
    # The largest part keeps its id, so that little changes for the stores and the communities.
    for group, held in sorted(sizes, key=lambda each: -each[1].total()):
        free = sorted(held.keys() - kept, key=lambda each: (-held[each], each))
        kept.add(entity_id := free[0] if free else await new_entity(tx, base_id))
        if others := list(held.keys() - {entity_id}):
            move = "UPDATE graph_mentions SET entity_id = %s WHERE entity_id = ANY(%s) AND of_node = ANY(%s)"
            moved += await tx.execute(move, [entity_id, others, list(group)])
    if emptied := list({use.entity_id for use in uses} - kept):
        await tx.execute("DELETE FROM graph_entities WHERE id = ANY(%s)", [emptied])
    return bool(moved)


async def _evidence(tx: Database, nodes: set[UUID]) -> tuple[list[Use], list[Tie]]:
    while True:
        uses = await tx.records(Use, _USES, [list(nodes)])
        ties = await tx.records(Tie, _TIES, {"nodes": list(nodes)})
        reached = {use.node for use in uses} | {end for each in ties for end in (each.one, each.other)}
        if reached <= nodes:
            return uses, ties
        nodes |= reached


async def follow(db: Database, base_id: int, document_id: int | None = None) -> None:
    """After a document is restricted, changed or deleted: undoes the merges that rested on it, or makes them again."""
    outdated = _OUTDATED if document_id is None else f"document_id = %(document)s AND {_OUTDATED}"
    params = {"base": base_id, "document": document_id}
    loosened = "graph_loosened WHERE kb_id = %(base)s"
    if not await db.value(
        f"SELECT EXISTS (SELECT FROM {loosened}) OR EXISTS (SELECT FROM graph_mentions m WHERE {outdated})", params
    ):
        return
    async with db.transaction() as tx:
        await bases.lock(tx, base_id)
        changed = await tx.tuples(
            f"UPDATE graph_mentions m SET standing = {STANDING} WHERE {outdated} RETURNING node, of_node", params
        )
        nodes = {
            *await tx.column(f"DELETE FROM {loosened} RETURNING node", params),
            *(node for pair in changed for node in pair),
        }
        if await regroup(tx, base_id, nodes):
            await communities.queue_refresh(tx, base_id)


async def merge_alike(db: Database, models: Models, base_id: int, new_nodes: Collection[UUID]) -> None:
    """Most names have no rival with their core, so few are ever embedded. With no embedder they stay apart."""
    rivals = await db.tuples(_LOOK_ALIKE, [list(new_nodes)]) if new_nodes else []
    pairs = []
    if rivals and (embedder := await models.embedders.of_base(base_id)):
        with suppress(Unavailable):
            vectors = await embedder.embed_passages([name for row in rivals for name in row[2:]])
            likeness = (vectors[::2] * vectors[1::2]).sum(axis=1)
            pairs = [row[:2] for row, each in zip(rivals, likeness, strict=True) if each >= _LEAST_LIKENESS]
    if pairs:
        async with db.transaction() as tx:
            if await bases.lock(tx, base_id):
                await tie(tx, base_id, pairs, "alike")
                await regroup(tx, base_id, {node for pair in pairs for node in pair})

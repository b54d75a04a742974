"""An editor's merges and splits. They are kept as ties between nodes, so later extraction respects them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from uuid import UUID

from sparkx.access.scope import Scope
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.graph import communities, merging
from sparkx.graph.nodes import namesake_of, signed_key
from sparkx.graph.reading import readable
from sparkx.knowledge import bases
from sparkx.knowledge.names import key_of
from sparkx.storage.database import Database

_SEEN = f"""
    SELECT DISTINCT entity_id, node, of_node, name, document_id FROM graph_mentions m WHERE {readable("m")}
    AND entity_id IN (
        SELECT entity_id FROM graph_mentions m WHERE kb_id = %(base)s AND key = %(key)s AND {readable("m")}
    )
"""
_NEAR = f"""
    SELECT DISTINCT name FROM graph_mentions m
    WHERE kb_id = %(base)s AND starts_with(key, left(%(key)s, 1)) AND {readable("m")} LIMIT 2000
"""
_FORGET_SPLITS = """
    WITH whole AS (SELECT node FROM graph_mentions WHERE entity_id = ANY(%s))
    DELETE FROM graph_ties WHERE kind = 'split' AND one IN (TABLE whole) AND other IN (TABLE whole)
"""


@dataclass(frozen=True, slots=True)
class _Seen:
    entity_id: int
    node: UUID
    of_node: UUID
    name: str
    document_id: int

    def goes_by(self, name: str) -> bool:
        return signed_key(self.name) == signed_key(name)


async def merge(db: Database, scope: Scope, base_id: int, names: Sequence[str]) -> int:
    """Makes one of all the entities that go by these names, whatever their types. Returns how many they were."""
    async with db.transaction() as tx:
        await bases.lock(tx, base_id)
        named = [each for name in names for each in await _seen(tx, scope, base_id, name) if each.goes_by(name)]
        entity_ids, nodes = {each.entity_id for each in named}, sorted({each.of_node for each in named})
        if len(entity_ids) < 2:
            raise Conflict(
                Text(
                    "That is one entity already. Name another to merge it with.", "这已是同一个实体。请再指定一个实体。"
                )
            )
        await tx.execute(_FORGET_SPLITS, [list(entity_ids)])
        await merging.tie(tx, base_id, pairwise(nodes), "merged")
        await merging.regroup(tx, base_id, nodes)
        await communities.queue_refresh(tx, base_id)
    return len(entity_ids)


async def split(db: Database, scope: Scope, base_id: int, name: str, document_ids: Sequence[int] = ()) -> None:
    """Parts the name from its entity's other names; or, in these documents, from the same name elsewhere."""
    async with db.transaction() as tx:
        await bases.lock(tx, base_id)
        seen = await _seen(tx, scope, base_id, name)
        leaving = {e for e in seen if e.goes_by(name) and (not document_ids or e.document_id in document_ids)}
        entity_ids = {each.entity_id for each in leaving}
        staying = {each.node for each in seen if each.entity_id in entity_ids and each not in leaving}
        if not staying:
            raise _nothing_to_split(name, by_document=bool(document_ids))
        nodes = await _as_namesakes(tx, base_id, leaving) if document_ids else {each.node for each in leaving}
        await merging.tie(tx, base_id, product(nodes, staying), "split")
        await merging.regroup(tx, base_id, nodes | staying)
        await communities.queue_refresh(tx, base_id)


async def _as_namesakes(tx: Database, base_id: int, leaving: set[_Seen]) -> set[UUID]:
    nodes = set()
    for node, document_id in {(each.node, each.document_id) for each in leaving}:
        known = await tx.column("SELECT node FROM graph_namesakes WHERE document_id = %s", [document_id])
        if node in {namesake_of(each, document_id) for each in known}:
            nodes.add(node)
            continue
        change = {"document": document_id, "old": node, "new": namesake_of(node, document_id)}
        await tx.execute("INSERT INTO graph_namesakes VALUES (%(document)s, %(old)s) ON CONFLICT DO NOTHING", change)
        for column in ("node", "of_node"):
            await tx.execute(
                f"UPDATE graph_mentions SET {column} = %(new)s, core = NULL"
                f" WHERE kb_id = %(base)s AND document_id = %(document)s AND {column} = %(old)s",
                change | {"base": base_id},
            )
        nodes.add(namesake_of(node, document_id))
    await merging.tie(tx, base_id, pairwise(sorted(nodes)), "merged")
    return nodes


async def _seen(db: Database, scope: Scope, base_id: int, name: str) -> list[_Seen]:
    """What the scope may see of the entities that go by this name."""
    params = {"base": base_id, "key": key_of(name), **scope.params}
    found = await db.records(_Seen, _SEEN, params)
    if any(each.goes_by(name) for each in found):
        return found
    missing = Text(f"This graph has no entity named “{name}”.", f"此图谱中没有名为“{name}”的实体。")
    otherwise = Text("Put a name that has spaces in quotes.", "含空格的名称请加上引号。")
    raise NotFound(joined([missing, did_you_mean(name, await db.column(_NEAR, params), otherwise)]))


def _nothing_to_split(name: str, *, by_document: bool) -> Conflict:
    if by_document:
        return Conflict(
            Text(
                f"Choose some of the documents that mention “{name}” as this entity, and not all of them.",
                f"请从提到该实体“{name}”的文档中选择一部分，不能全选。",
            )
        )
    return Conflict(
        Text(
            f"“{name}” is its entity's only name. If it means something else in some document, add --document.",
            f"“{name}”是该实体唯一的名称。若它在某个文档中另有所指，请加上 --document。",
        )
    )

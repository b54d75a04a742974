"""The paths of stored answers. One is read back whole or not at all, and only through chunks that answer now."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from sparkx.access.scope import Scope, visible
from sparkx.core.events import Citation, PathStep
from sparkx.storage.database import Database

# Either document may have been deleted while the answer was being written.
_ADD = """
    INSERT INTO path_steps
    SELECT message_id, n, %(position)s, %(length)s, %(source)s, %(label)s, %(target)s, c.id FROM citations, chunks c
    WHERE message_id = %(message)s AND n = %(n)s AND c.id = %(chunk)s FOR KEY SHARE OF c
"""
_READABLE = f"""
    SELECT message_id, n, path_length, s.source, s.label, s.target, chunk_id, coalesce(b.name, ''), d.name
    FROM path_steps s JOIN keyword_entries live USING (chunk_id)
    JOIN documents d ON d.id = live.document_id JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE message_id = ANY(%(messages)s) AND {visible("d.kb_id", "d.id")} ORDER BY s.position
"""


async def save(tx: Database, message_id: UUID, citation: Citation) -> None:
    whole = {"message": message_id, "n": citation.n, "length": len(citation.path)}
    for position, step in enumerate(citation.path):
        words = {"source": step.source, "label": step.label, "target": step.target}
        await tx.execute(_ADD, whole | words | {"position": position, "chunk": step.chunk_id})


async def readable(
    db: Database, scope: Scope, message_ids: Sequence[UUID]
) -> dict[tuple[UUID, int], tuple[PathStep, ...]]:
    """By the answer's id and the citation's number."""
    found: dict[tuple[UUID, int, int], list[PathStep]] = defaultdict(list)
    for message_id, n, length, *step in await db.tuples(_READABLE, {"messages": list(message_ids), **scope.params}):
        found[message_id, n, length].append(PathStep(*step))
    return {(message_id, n): tuple(steps) for (message_id, n, length), steps in found.items() if len(steps) == length}

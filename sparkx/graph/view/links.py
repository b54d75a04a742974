"""Browsing the link index, which needs no model: from a name to its documents, and from a document to its names."""

from sparkx.access.scope import Scope, visible
from sparkx.core.text import Text
from sparkx.graph.view.picture import MOST_EDGES, Neighbourhood, Node, Tie
from sparkx.knowledge import link_index, names
from sparkx.storage.database import Database

MENTIONS, IS_ABOUT = "mentions", "is about"
LABELS = {MENTIONS: Text("mentions", "提到"), IS_ABOUT: Text("is about", "主题为")}

_MOST_CHUNKS_READ = 200

# A title has no chunk of its own, so its document's first one stands for it.
_LINKS = f"""
    WITH links AS NOT MATERIALIZED (
        SELECT * FROM (
            SELECT kb_id, name, document_id, chunk_id, false AS is_about FROM link_mentions
            UNION ALL SELECT kb_id, name, document_id, coalesce(
                chunk_id, (SELECT min(chunk_id) FROM keyword_entries e WHERE e.document_id = s.document_id)
            ), true FROM link_subjects s
        ) both_kinds WHERE chunk_id IS NOT NULL AND {visible("kb_id", "document_id")}
    )
"""
_FIRST = "(array_agg(chunk_id ORDER BY NOT is_about, chunk_id))[1]"
_DOCUMENTS_OF_A_NAME = f"""
    {_LINKS} SELECT d.id, d.name, coalesce(b.name, ''), bool_or(is_about), {_FIRST}
    FROM links JOIN documents d ON d.id = document_id JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE links.name = %(key)s GROUP BY d.id, b.id ORDER BY 4 DESC, count(*) DESC, d.name LIMIT %(limit)s
"""
_DOCUMENT = f"""
    SELECT d.name, coalesce(b.name, ''), array_agg(chunk_id ORDER BY chunk_id)
    FROM documents d JOIN keyword_entries ON document_id = d.id JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE d.id = %(id)s AND {visible("d.kb_id", "d.id")} GROUP BY d.id, b.id
"""
_NAMES_OF_A_DOCUMENT = f"""
    {_LINKS} SELECT name, bool_or(is_about), {_FIRST} FROM links own
    WHERE document_id = %(id)s AND (is_about OR chunk_id = ANY(%(chunks)s::int[])) GROUP BY name
    HAVING EXISTS (SELECT FROM links other WHERE other.name = own.name AND other.document_id <> %(id)s)
    ORDER BY 2 DESC, count(*) DESC, name LIMIT %(limit)s
"""
_ALIKE = f"{_LINKS} SELECT DISTINCT name FROM links WHERE name ^@ %(start)s ORDER BY name LIMIT 5000"


async def alike(db: Database, scope: Scope, key: str) -> list[str]:
    """The keys that start like this one. The index is too large to be read for other likenesses."""
    return await db.column(_ALIKE, {"start": key[:2], **scope.params})


async def around_name(db: Database, scope: Scope, key: str) -> Neighbourhood | None:
    rows = await db.tuples(_DOCUMENTS_OF_A_NAME, {"key": key, "limit": MOST_EDGES + 1, **scope.params})
    if not rows:
        return None
    read = await link_index.readings(db, [row[-1] for row in rows[:3]])
    written = next((each.written[key] for each in read.values() if key in each.written), names.shown(key))
    centre = Node("name", key, written)
    ties = [
        Tie(Node("document", str(document_id), name, kb=kb, chunk_id=chunk_id), _label(is_about), centre, chunk_id)
        for document_id, name, kb, is_about, chunk_id in rows[:MOST_EDGES]
    ]
    return Neighbourhood(centre, ties, len(rows) > MOST_EDGES)


async def around_document(db: Database, scope: Scope, document_id: int) -> Neighbourhood | None:
    """Only the names that lead on to another document."""
    asked = {"id": document_id, **scope.params}
    if not (found := await db.tuples(_DOCUMENT, asked)):
        return None
    [(name, kb, chunk_ids)] = found
    centre = Node("document", str(document_id), name, kb=kb, chunk_id=chunk_ids[0])
    rows = await db.tuples(_NAMES_OF_A_DOCUMENT, asked | {"chunks": chunk_ids, "limit": MOST_EDGES + 1})
    read = await link_index.readings(db, list(dict.fromkeys(row[-1] for row in rows))[:_MOST_CHUNKS_READ])
    written = {key: spelling for each in read.values() for key, spelling in each.written.items()}
    ties = [
        Tie(centre, _label(is_about), Node("name", key, written.get(key) or names.shown(key)), chunk_id)
        for key, is_about, chunk_id in rows[:MOST_EDGES]
    ]
    return Neighbourhood(centre, ties, len(rows) > MOST_EDGES)


def _label(is_about: bool) -> str:
    return IS_ABOUT if is_about else MENTIONS

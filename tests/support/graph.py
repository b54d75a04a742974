"""A graph put straight into the tables, for tests that are not about extraction."""

from sparkx.graph.recording import Mention, Relation, record
from sparkx.knowledge import bases


async def plant(db, kb, types, facts, aliases=None):
    """`types` maps each entity's name to its type, and `facts` a document's name to (source, label, target) triples.

    A chunk gets the entities that its text names, and those of its document's facts whose ends it has.
    """
    async with db.transaction() as tx:
        base_id = await tx.value("SELECT id FROM knowledge_bases WHERE name = %s", [kb])
        await bases.lock(tx, base_id)
        for chunk_id, text, document_id, document in await tx.tuples(
            "SELECT c.id, c.text, d.id, d.name FROM documents d JOIN chunks c ON c.version_id = d.live_version_id"
            " WHERE kb_id = %s ORDER BY d.name, c.id",
            [base_id],
        ):
            mentions = [
                Mention(name, kind, aliases=[each for each in (aliases or {}).get(name, ()) if each in text])
                for name, kind in types.items()
                if name in text
            ]
            relations = [Relation(*each) for each in facts.get(document, ()) if each[0] in text and each[2] in text]
            await record(tx, base_id, document_id, chunk_id, mentions, relations)

"""Keeps both indexes holding exactly the enabled chunks of each enabled document's live version.

Callers hold `bases.lock`. A vector that leaves the index is staged, not deleted, so a rollback embeds nothing.
"""

from sparkx.knowledge import keyword_index, keyword_upkeep, vector_index, versions
from sparkx.knowledge.versions import Version
from sparkx.storage.database import Database

_CHUNKS_PER_SEGMENT = 2000

_WANTED = """
    SELECT c.id FROM documents d JOIN chunks c ON c.version_id = d.live_version_id
    WHERE d.id = %s AND d.enabled AND c.enabled
"""


async def make_live(tx: Database, version: Version) -> None:
    """The earlier version keeps its chunks, for the citations that quote it."""
    if earlier := version.live_version_id:
        await tx.execute("UPDATE versions SET status = 'replaced' WHERE id = %s AND status = 'ready'", [earlier])
    await tx.execute("UPDATE documents SET live_version_id = %s WHERE id = %s", [version.id, version.document_id])
    await reconcile(tx, version.kb_id, version.document_id)


async def withdraw(tx: Database, version: Version) -> None:
    """Cancel a version that is being indexed. If it was already found by keywords, it no longer is."""
    await versions.end_early(tx, version.id, None)
    if version.is_live:
        await tx.execute("UPDATE documents SET live_version_id = NULL WHERE id = %s", [version.document_id])
        await reconcile(tx, version.kb_id, version.document_id)


async def reconcile(tx: Database, base_id: int, document_id: int) -> None:
    wanted = set(await tx.column(_WANTED, [document_id]))
    indexed = set(await tx.column("SELECT chunk_id FROM keyword_entries WHERE document_id = %s", [document_id]))
    if unwanted := sorted(indexed - wanted):
        await keyword_index.remove(tx, base_id, unwanted)
        await vector_index.unpublish(tx, unwanted)
    missing = sorted(wanted - indexed)
    for start in range(0, len(missing), _CHUNKS_PER_SEGMENT):
        batch = missing[start : start + _CHUNKS_PER_SEGMENT]
        await keyword_upkeep.index(tx, base_id, dict.fromkeys(batch, document_id))
        await vector_index.publish(tx, batch)

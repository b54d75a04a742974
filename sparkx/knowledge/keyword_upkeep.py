"""Derives chunks' postings, and brings them up to date with the lexicon and the segmenter in short steps.

Each step is one transaction and the progress is in the data, so searches go on and a step may be repeated or lost.
"""

import asyncio
from collections.abc import Sequence

from sparkx.knowledge import bases, keyword_index, lexicon, link_index
from sparkx.knowledge.chunks import INDEXED_TEXTS, as_indexed
from sparkx.knowledge.terms import SEGMENTER, terms
from sparkx.storage.database import Database

CHUNKS_PER_STEP = 2000

_BEHIND = """
    SELECT kb_id FROM keyword_entries WHERE segmenter < %(segmenter)s
    UNION SELECT kb_id FROM lexicon_terms WHERE segmenter < %(segmenter)s
    UNION SELECT kb_id FROM lexicon_terms WHERE scanned_to IS NOT NULL
"""


async def index(tx: Database, base_id: int, document_by_chunk: dict[int, int]) -> None:
    """Add chunks to the keyword index and the link index. The caller holds `bases.lock`."""
    texts = await _texts(tx, list(document_by_chunk))
    words = await lexicon.words_in(tx, base_id, texts)
    held = await asyncio.to_thread(lambda: {chunk_id: terms(text) for chunk_id, text in texts.items()})
    entries = [keyword_index.Entry(id_, document_by_chunk[id_], held[id_], words.get(id_, ())) for id_ in texts]
    await keyword_index.add_entries(tx, base_id, entries)
    await link_index.add(tx, base_id, texts)


async def bases_behind(db: Database) -> list[int]:
    return await db.column(_BEHIND, {"segmenter": SEGMENTER})


async def advance(db: Database, base_id: int) -> bool:
    """Take one step. Returns False if there was nothing to do."""
    async with db.transaction() as tx:
        if not await bases.lock(tx, base_id):
            return False
        if await tx.value("SELECT 1 FROM lexicon_terms WHERE segmenter < %s AND kb_id = %s", [SEGMENTER, base_id]):
            await lexicon.derive(tx, base_id)
        return await _segment_again(tx, base_id) or await _post_new_words(tx, base_id)


async def _segment_again(tx: Database, base_id: int) -> bool:
    stale = await tx.rows(
        "SELECT chunk_id, document_id FROM keyword_entries WHERE segmenter < %s AND kb_id = %s LIMIT %s",
        [SEGMENTER, base_id, CHUNKS_PER_STEP],
    )
    if stale:
        await keyword_index.remove(tx, base_id, [row["chunk_id"] for row in stale])
        await index(tx, base_id, {row["chunk_id"]: row["document_id"] for row in stale})
    return bool(stale)


async def _post_new_words(tx: Database, base_id: int) -> bool:
    pending = await tx.rows(
        "SELECT term, scanned_to FROM lexicon_terms WHERE kb_id = %s AND scanned_to IS NOT NULL", [base_id]
    )
    if not pending:
        return False
    chunk_ids = await tx.column(
        "SELECT chunk_id FROM keyword_entries WHERE kb_id = %s AND chunk_id > %s ORDER BY chunk_id LIMIT %s",
        [base_id, min(row["scanned_to"] for row in pending), CHUNKS_PER_STEP],
    )
    new = {row["term"] for row in pending}
    found = await lexicon.words_in(tx, base_id, await _texts(tx, chunk_ids))
    affected = {id_: own for id_, words in found.items() if (own := [word for word in words if word in new])}
    await keyword_index.add_words(tx, base_id, affected)
    await tx.execute(
        "UPDATE lexicon_terms SET scanned_to = CASE WHEN %s THEN greatest(scanned_to, %s) END"
        " WHERE kb_id = %s AND scanned_to IS NOT NULL",
        [len(chunk_ids) == CHUNKS_PER_STEP, max(chunk_ids, default=0), base_id],
    )
    return True


async def _texts(tx: Database, chunk_ids: Sequence[int]) -> dict[int, str]:
    rows = await tx.rows(f"{INDEXED_TEXTS} WHERE c.id = ANY(%b::int[]) ORDER BY c.id", [list(chunk_ids)])
    return {row["id"]: as_indexed(row) for row in rows}

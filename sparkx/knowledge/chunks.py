"""The stored chunks of a version. Writers hold `bases.lock`, and call `publishing.reconcile` for a live version."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.core.content import Parent, Place, indexed_text
from sparkx.knowledge import keyword_index
from sparkx.storage.database import Database

_ROWS_PER_COPY = 2000
# A repeat shorter than this between two chunks is chance, not their overlap.
_SHORTEST_OVERLAP = 8

INDEXED_TEXTS = """
    SELECT c.id, c.position, v.title, p.headings, c.text
    FROM chunks c JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id
"""


@dataclass(frozen=True, slots=True)
class StoredChunk:
    """`number` counts from 1 within the document."""

    id: int
    number: int
    parent_id: int
    title: str
    headings: list[str]
    text: str
    places: list[dict[str, Any]]
    enabled: bool
    edited: bool

    @property
    def place(self) -> Place:
        return Place.from_json(self.places[0]) if self.places else Place()


def as_indexed(row: dict[str, Any]) -> str:
    """For a row of `INDEXED_TEXTS`."""
    return indexed_text(row["title"], tuple(row["headings"]), row["text"])


async def store(tx: Database, version_id: int, title: str, parents: Sequence[Parent]) -> None:
    for batch in _batches([(version_id, n, list(parent.headings), parent.text) for n, parent in enumerate(parents)]):
        await tx.copy("COPY parents (version_id, position, headings, text) FROM STDIN", batch)
    ids = await tx.column("SELECT id FROM parents WHERE version_id = %s ORDER BY position", [version_id])
    chunks = [(id_, parent, chunk) for id_, parent in zip(ids, parents, strict=True) for chunk in parent.chunks]
    for batch in _batches(list(enumerate(chunks))):
        await tx.copy(
            "COPY chunks (version_id, parent_id, position, text, places, digest) FROM STDIN",
            (
                (
                    version_id,
                    parent_id,
                    position,
                    chunk.text,
                    Jsonb([place.to_json() for place in chunk.places]),
                    digest_of(indexed_text(title, parent.headings, chunk.text)),
                )
                for position, (parent_id, parent, chunk) in batch
            ),
        )


async def listed(db: Database, version_id: int, first: int, count: int) -> list[StoredChunk]:
    """`count` of the document's own chunks, from number `first`."""
    return await db.records(
        StoredChunk,
        "SELECT c.id, c.position + 1 AS number, parent_id, title, headings, c.text, places, enabled, edited"
        " FROM chunks c JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id"
        " WHERE c.version_id = %s AND NOT is_hint AND c.position >= %s ORDER BY c.position LIMIT %s",
        [version_id, first - 1, count],
    )


async def add_hint(tx: Database, version_id: int, parent_id: int, text: str) -> None:
    await tx.execute(
        "INSERT INTO chunks (version_id, parent_id, position, text, places, digest, is_hint)"
        " SELECT %(version)s, %(parent)s, max(position) + 1, %(text)s, '[]', %(digest)s, true"
        " FROM chunks WHERE version_id = %(version)s",
        {"version": version_id, "parent": parent_id, "text": text, "digest": hint_digest(parent_id, text)},
    )


async def set_enabled(tx: Database, base_id: int, chunk: StoredChunk, enabled: bool) -> None:
    await tx.execute("UPDATE chunks SET enabled = %s WHERE id = %s", [enabled, chunk.id])
    await _rewrite_parent(tx, base_id, chunk.parent_id)


async def edit(tx: Database, base_id: int, chunk: StoredChunk, text: str) -> None:
    await keyword_index.remove(tx, base_id, [chunk.id])
    for table in ("vectors", "staged_vectors"):
        await tx.execute(f"DELETE FROM {table} WHERE chunk_id = %s", [chunk.id])
    digest = digest_of(indexed_text(chunk.title, tuple(chunk.headings), text))
    await tx.execute("UPDATE chunks SET text = %s, digest = %s, edited = true WHERE id = %s", [text, digest, chunk.id])
    await _rewrite_parent(tx, base_id, chunk.parent_id)


async def _rewrite_parent(tx: Database, base_id: int, parent_id: int) -> None:
    """Otherwise a neighbour's hit would still bring up the old text. What a model wrote about that text goes too."""
    hints = await tx.column(
        "SELECT c.id FROM chunks c JOIN versions v ON v.id = c.version_id"
        " WHERE parent_id = %s AND is_hint AND v.format <> 'qa'",
        [parent_id],
    )
    await keyword_index.remove(tx, base_id, hints)
    await tx.execute("DELETE FROM chunks WHERE id = ANY(%s)", [hints])
    texts = await tx.column(
        "SELECT text FROM chunks WHERE parent_id = %s AND enabled AND NOT is_hint ORDER BY position", [parent_id]
    )
    await tx.execute(
        "UPDATE parents SET text = %s, enhanced = false WHERE id = %s", [reduce(_joined, texts, ""), parent_id]
    )


def _joined(before: str, after: str) -> str:
    sizes = range(min(len(before), len(after)), _SHORTEST_OVERLAP - 1, -1)
    overlap = next((size for size in sizes if before.endswith(after[:size])), 0)
    return before + after[overlap:] if overlap or not before else f"{before}\n\n{after}"


def hint_digest(parent_id: int, text: str) -> bytes:
    return digest_of(f"{parent_id} {text}")


def digest_of(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def _batches(rows: list[Any]) -> list[list[Any]]:
    return [rows[start : start + _ROWS_PER_COPY] for start in range(0, len(rows), _ROWS_PER_COPY)]

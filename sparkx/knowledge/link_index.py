"""The link index: the names that each chunk mentions, and the names that a document or a chunk is about.

A link is the two meeting at the time of a search, so the order of upload does not matter. Rows hang on the keyword
index's entries, and leave with them. Writers hold `bases.lock`.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.access.scope import Scope, visible
from sparkx.knowledge import names
from sparkx.storage.database import Database, id_array

COMMON = 40
"""Mentions are counted up to this many, so a name in 10,000 chunks costs what one in 40 does."""

_MOST_SUBJECTS = 8
_MOST_CHUNKS_OF_A_SUBJECT = 1000
_NAMED_BY_ID = ("record", "qa")

_CHUNKS = """
    SELECT c.id, v.document_id, c.position = 0 AS is_first, d.name, v.format, v.title, p.headings, c.text
    FROM chunks c JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id
    JOIN documents d ON d.id = v.document_id WHERE c.id = ANY(%b::int[]) AND NOT c.is_hint
"""
_ADD = """
    WITH old_titles AS (
        DELETE FROM link_subjects WHERE document_id = ANY(%(titled)s::int[]) AND chunk_id IS NULL
    ), subjects AS (
        INSERT INTO link_subjects SELECT %(base)s, * FROM unnest(
            string_to_array(%(subjects)s, '|'), string_to_array(%(anchors)s, '|', '-'),
            %(subject_documents)s::int[], %(subject_chunks)b::int[])
    )
    INSERT INTO link_mentions SELECT %(base)s, * FROM unnest(
        string_to_array(%(names)s, '|'), %(documents)s::int[], %(chunks)s::int[])
"""
_TEXTS = """
    SELECT c.id, c.text, e.document_id, coalesce(nullif(v.title, ''), d.name) FROM unnest((SELECT %s::int[])) wanted,
        LATERAL (SELECT * FROM chunks WHERE id = wanted OFFSET 0) c,
        LATERAL (SELECT document_id FROM keyword_entries WHERE chunk_id = wanted OFFSET 0) e,
        LATERAL (SELECT title FROM versions WHERE id = c.version_id OFFSET 0) v,
        LATERAL (SELECT name FROM documents WHERE id = e.document_id OFFSET 0) d
"""
_IN_SCOPE = visible("kb_id", "document_id")
# The first part finds the titles that stand in the text with nothing to mark them as names.
_NAMES = f"""
    WITH wanted AS (
        SELECT name FROM unnest((SELECT string_to_array(%(anchors)s, '|'))) pair, LATERAL (
            SELECT name FROM link_subjects
            WHERE anchor = pair AND {_IN_SCOPE} AND strpos((SELECT %(text)s::text), ' ' || name || ' ') > 0 OFFSET 0
        ) held
        UNION SELECT unnest(string_to_array(%(names)s, '|'))
        UNION SELECT name FROM unnest((SELECT %(documents)s::int[])) own, LATERAL (
            SELECT name FROM link_subjects WHERE document_id = own AND chunk_id IS NULL OFFSET 0
        ) titles
    )
    SELECT name, (
        SELECT json_agg(json_build_array(document_id, chunk_id IS NULL, CASE WHEN chunk_id IS NULL THEN ARRAY(
            SELECT chunk_id FROM keyword_entries WHERE document_id = s.document_id LIMIT {_MOST_CHUNKS_OF_A_SUBJECT}
        ) ELSE ARRAY[chunk_id] END))
        FROM (SELECT * FROM link_subjects WHERE name = wanted.name AND {_IN_SCOPE} LIMIT {_MOST_SUBJECTS}) s
    ), ARRAY(
        SELECT ARRAY[chunk_id, document_id] FROM link_mentions WHERE name = wanted.name AND {_IN_SCOPE} LIMIT {COMMON}
    ) FROM wanted
"""


@dataclass(frozen=True, slots=True)
class Subject:
    """What is about a name: a whole document, or the chunk that defines it."""

    document_id: int
    is_document: bool
    chunk_ids: Sequence[int]


@dataclass(frozen=True, slots=True)
class Name:
    """`mentions` maps chunks to their documents. Only what the scope may see is in it, or counts."""

    key: str
    subjects: Sequence[Subject]
    mentions: Mapping[int, int]


@dataclass(frozen=True, slots=True)
class Reading:
    """A text as links see it. `written` has its marked names by key, and `spelling` is the key of all of it."""

    written: Mapping[str, str]
    spelling: str
    document_id: int | None
    label: str

    @classmethod
    def of(cls, text: str, document_id: int | None = None, label: str = "") -> "Reading":
        return cls(names.mentioned(text), f" {names.key_of(text)} ", document_id, label)

    def holds(self, key: str) -> bool:
        return key in self.written or (" " in key and f" {key} " in self.spelling)


async def add(tx: Database, base_id: int, chunk_ids: Collection[int]) -> None:
    """For chunks that have just entered the keyword index."""
    rows = await tx.rows(_CHUNKS, [list(chunk_ids)])
    await tx.execute(_ADD, {"base": base_id} | await asyncio.to_thread(_columns, rows))


async def count_mentioning(db: Database, chunk_ids: Collection[int]) -> int:
    """How many of these chunks `add` would write a mention for."""
    columns = await asyncio.to_thread(_columns, await db.rows(_CHUNKS, [list(chunk_ids)]))
    return len(set(filter(None, columns["chunks"].strip("{}").split(","))))


async def readings(db: Database, chunk_ids: Collection[int]) -> dict[int, Reading]:
    """Of chunks that a search has found already. One that is not indexed is left out."""
    rows = await db.tuples(_TEXTS, [id_array(chunk_ids)])
    return {chunk_id: Reading.of(*rest) for chunk_id, *rest in rows}


async def names_in(db: Database, scope: Scope, texts: Collection[Reading]) -> list[Name]:
    """The names and titles that these texts hold, and the titles of their own documents."""
    asked = {
        "anchors": "|".join({anchor for text in texts for anchor in names.anchors_in(text.spelling)}),
        "text": "|".join(text.spelling for text in texts),
        "names": "|".join({key for text in texts for key in text.written}),
        "documents": id_array({text.document_id for text in texts if text.document_id}),
    }
    return [
        Name(key, [Subject(*each) for each in subjects or () if each[2]], dict(mentions))
        for key, subjects, mentions in sorted(await db.tuples(_NAMES, asked | scope.params))
    ]


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    subjects: list[tuple[str, int, int | None]] = []
    mentions: list[tuple[str, int, int]] = []
    for row in rows:
        place = row["document_id"], row["id"]
        heading = row["headings"][-1] if row["headings"] and row["headings"][-1] not in row["title"] else ""
        about = names.defined(row["text"]) | names.headed(heading)
        subjects += [(key, *place) for key in about]
        mentions += [(key, *place) for key in names.mentioned(row["text"]) | about]
        if row["is_first"]:
            file_name = "" if row["format"] in _NAMED_BY_ID else row["name"]
            opening = "\n".join([*row["headings"][:1], row["text"]])
            subjects += [(key, place[0], None) for key in names.titles(file_name, row["title"], opening)]
    return {
        "titled": id_array(row["document_id"] for row in rows if row["is_first"]),
        "subjects": "|".join(key for key, _, _ in subjects),
        "anchors": "|".join(names.anchor_of(key) or "-" for key, _, _ in subjects),
        "subject_documents": id_array(document for _, document, _ in subjects),
        "subject_chunks": [chunk for _, _, chunk in subjects],
        "names": "|".join(key for key, _, _ in mentions),
        "documents": id_array(document for _, document, _ in mentions),
        "chunks": id_array(chunk for _, _, chunk in mentions),
    }

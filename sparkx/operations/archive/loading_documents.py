"""Documents, their chunks and their test sets, into today's tables. The keyword and link indexes are derived afresh."""

from itertools import count

from sparkx.core.content import indexed_text
from sparkx.core.errors import TooLarge
from sparkx.core.names import LONGEST_NAME, checked_name
from sparkx.core.text import Text
from sparkx.ingest.intake import document_name
from sparkx.ingest.parsers import FORMATS
from sparkx.knowledge import chunks as stored_chunks
from sparkx.knowledge import keyword_upkeep, lexicon, names, vector_index
from sparkx.operations.archive.loading import Loading, Rows, Unsound

_PASSAGES = """
    SELECT p.id, v.id AS version, title, headings, d.id AS document,
           d.enabled AND v.id IS NOT DISTINCT FROM d.live_version_id AS answers
    FROM parents p JOIN versions v ON v.id = p.version_id JOIN documents d ON d.id = v.document_id
    WHERE p.id = ANY(%b::int[])
"""


async def words(into: Loading, rows: Rows) -> None:
    await lexicon.add(into.tx, into.base.id, [lexicon.checked(row["words"]) for row in rows])
    # No chunk is here yet, so none has to be searched for these words.
    await into.tx.execute("UPDATE lexicon_terms SET scanned_to = NULL WHERE kb_id = %s", [into.base.id])


async def documents(into: Loading, rows: Rows) -> None:
    if any(document_name(row["name"]) != row["name"] for row in rows):
        raise Unsound("name")
    await into.store(
        "INSERT INTO documents (id, kb_id, name, restricted, enabled, origin, metadata, created_at)"
        " SELECT id, %(base)s, name, restricted, enabled, origin, metadata, added_at FROM r",
        "id int, name text, restricted bool, enabled bool, origin text, metadata jsonb, added_at timestamptz",
        rows,
    )


async def versions(into: Loading, rows: Rows) -> None:
    for row in rows:
        if row["format"] not in (*FORMATS, "qa"):
            raise Unsound("format")
        if row["size"] > into.settings.max_file_bytes:
            raise _over_limit("SPARKX_MAX_FILE_MB", into.settings.max_file_mb)
        if (row["page_count"] or 0) > into.settings.max_pages:
            raise _over_limit("SPARKX_MAX_PAGES", into.settings.max_pages)
    await into.store(
        """INSERT INTO versions (id, document_id, number, blob, size, format, status, error, warnings, title, summary,
               metadata, page_count, unread_pages, chunk_count, created_at, markdown, embedded_count)
           SELECT *, chunk_count FROM r""",
        "id int, document int, number int, original text, size bigint, format text, status text, error jsonb,"
        " warnings jsonb, title text, summary text, metadata jsonb, page_count int, unread_pages int[],"
        " chunk_count int, added_at timestamptz, markdown text",
        rows,
    )
    for role in ("live", "latest"):
        await into.store(
            f"UPDATE documents d SET {role}_version_id = r.id FROM r"
            f" WHERE d.id = r.document AND {role}_version_id IS NULL",
            "id int, document int",
            [{"id": row["id"], "document": row["document"]} for row in rows if row[f"is_{role}"]],
        )
    await into.store(
        "INSERT INTO ingestion_steps (version_id, name, status, milliseconds, counts, warnings) TABLE r",
        "version int, name text, status text, milliseconds float8, counts jsonb, warnings jsonb",
        [step | {"version": row["id"]} for row in rows for step in row["steps"]],
    )


async def passages(into: Loading, rows: Rows) -> None:
    await into.store(
        "INSERT INTO parents (id, version_id, position, headings, text, enhanced) TABLE r",
        "id int, version int, position int, headings text[], text text, enhanced bool",
        rows,
    )


async def titles(into: Loading, rows: Rows) -> None:
    """Indexing a document's first chunk replaces these. They last where that chunk is disabled."""
    await into.store(
        "INSERT INTO link_subjects (kb_id, name, anchor, document_id) SELECT %(base)s, * FROM r",
        "name text, anchor text, document int",
        [row | {"anchor": names.anchor_of(row["name"]) or None} for row in rows],
    )


async def chunks(into: Loading, rows: Rows) -> None:
    above = {each["id"]: each for each in await into.tx.rows(_PASSAGES, [[row["passage"] for row in rows]])}
    searched = {}
    for row in rows:
        passage = above[row["passage"]]
        if row["is_hint"]:
            digest = stored_chunks.hint_digest(row["passage"], row["text"])
        else:
            digest = stored_chunks.digest_of(indexed_text(passage["title"], tuple(passage["headings"]), row["text"]))
        places = [{name: value for name, value in place.items() if value is not None} for place in row["places"]]
        row |= {"version": passage["version"], "digest": f"\\x{digest.hex()}", "places": places}
        if passage["answers"] and row["enabled"]:
            searched[row["id"]] = passage["document"]
    await into.store(
        "INSERT INTO chunks (id, version_id, parent_id, position, text, places, digest, is_hint, enabled, edited)"
        " TABLE r",
        "id int, version int, passage int, position int, text text, places jsonb, digest bytea, is_hint bool,"
        " enabled bool, edited bool",
        rows,
    )
    await keyword_upkeep.index(into.tx, into.base.id, searched)


async def vectors(into: Loading, rows: Rows) -> None:
    chunk_ids, checked = [row["chunk"] for row in rows], [into.vector(row["vector"]) for row in rows]
    if into.space_id:
        await into.tx.execute(
            "INSERT INTO staged_vectors (space_id, chunk_id, embedding)"
            " SELECT %s, * FROM unnest(%b::int[], %b::halfvec[])",
            [into.space_id, chunk_ids, checked],
        )
        await vector_index.publish(into.tx, chunk_ids)


async def pictures(into: Loading, rows: Rows) -> None:
    await into.store(
        "INSERT INTO picture_descriptions (document_id, digest, text)"
        " SELECT document, decode(digest, 'hex'), text FROM r",
        "document int, digest text, text text",
        rows,
    )


async def case_sets(into: Loading, rows: Rows) -> None:
    """Their names are shared by the whole install, so one that is taken gets a number."""
    insert = "INSERT INTO eval_sets (id, name, owner_id, kb_id) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"
    for row in rows:
        name, numbers = checked_name(row["name"]), count(2)
        free = name
        while not await into.tx.execute(insert, [row["id"], free, into.owner.id, into.base.id]):
            ending = f"-{next(numbers)}"
            free = name[: LONGEST_NAME - len(ending)] + ending


async def cases(into: Loading, rows: Rows) -> None:
    await into.store(
        "INSERT INTO eval_cases (id, set_id, document_id, question, grades, answers, answerable, history,"
        " model_labelled, tool, arguments) TABLE r",
        "id int, test_set int, document int, question text, grades jsonb, answers text[], answerable bool,"
        " history jsonb, model_labelled bool, tool text, arguments jsonb",
        rows,
    )


def _over_limit(setting: str, limit: int) -> TooLarge:
    return TooLarge(
        Text(
            f"A document in the archive is over {setting}, which is {limit:,} here. Have the operator raise it.",
            f"归档中有文档超过了 {setting} 的上限（当前为 {limit}）。请运维人员调高该值。",
        )
    )

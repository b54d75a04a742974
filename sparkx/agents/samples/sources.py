"""The documents behind a sample: whether they have changed, who may see them, and tying a sample to them."""

from dataclasses import replace
from uuid import UUID

from sparkx.access.grants import Level
from sparkx.access.scope import Scope, visible
from sparkx.agents.samples.sample import Sample, Source
from sparkx.conversations.feedback import NO_SUCH_ANSWER
from sparkx.core.errors import Conflict, InvalidInput, NotFound
from sparkx.core.text import Text
from sparkx.knowledge.folding import spelled
from sparkx.storage.database import Database

# Of the document `d` as it answers now, or NULL if it does not. It holds no id, so it is the same in another install.
FINGERPRINT = """(
    SELECT md5(v.blob || coalesce((
        SELECT string_agg(c.enabled || md5(c.text), '' ORDER BY c.position) FROM chunks c
        WHERE c.version_id = v.id AND NOT c.is_hint AND (c.edited OR NOT c.enabled)), ''))
    FROM versions v WHERE v.id = d.live_version_id AND d.enabled
)"""

# Whether the reader may see the sample `s`. The query must be given `reader(scope)`.
# Who could read a deleted document is no longer known, so its samples are left to the owners of its base.
READABLE = f"""NOT EXISTS (
    SELECT FROM sample_sources cited LEFT JOIN documents d ON d.id = cited.document_id
    WHERE cited.sample_id = s.id AND NOT CASE WHEN d.id IS NULL
        THEN %(owns_all)s OR coalesce(cited.kb_id = ANY(%(owned_bases)s::int[]), false)
        ELSE {visible("d.kb_id", "d.id")} END
)"""

_OWN_ANSWER = """
    SELECT m.text, m.details, coalesce((
        SELECT span -> 'details' ->> 'query' FROM jsonb_array_elements(t.spans) span
        WHERE span ->> 'name' = 'retrieve' LIMIT 1), t.query, '') AS question
    FROM messages m JOIN conversations c ON c.id = m.conversation_id LEFT JOIN traces t ON t.id = m.trace_id
    WHERE m.id = %s AND c.user_id = %s AND m.kind = 'answer'
"""
_CITED = f"""
    SELECT n, b.name AS kb, d.name AS document, page, quote, {FINGERPRINT} AS fingerprint, d.kb_id,
        d.id AS document_id, chunk_id, k.text, k.edited, k.enabled AND k.version_id = d.live_version_id AS is_live,
        b.connector
    FROM citations JOIN chunks k ON k.id = chunk_id JOIN versions held ON held.id = k.version_id
    JOIN documents d ON d.id = held.document_id JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE message_id = %(message)s AND {visible("d.kb_id", "d.id")} ORDER BY n
"""
_UNFINISHED = Text("Only a complete answer can become a sample. Ask again.", "只有完整的回答才能存为样例，请重新提问。")
_UNCITED = Text(
    "This answer cites nothing, so it is not known who may read it. Write the sample with /sample add.",
    "此回答没有引用来源，无法判断谁可以查看。请用 /sample add 手动添加样例。",
)
_OUTDATED = Text(
    "A document that this answer cites has changed since. Ask again, and save the new answer.",
    "此回答引用的文档已有变动。请重新提问，再保存新的回答。",
)
_FROM_A_CONNECTOR = Text(
    "This answer cites a connected service, whose changes SparkX cannot see. Write the sample with /sample add.",
    "此回答引用了外部服务，SparkX 无法得知其内容何时变动。请用 /sample add 手动添加样例。",
)
_PRIVATE_FILE = Text(
    "This answer cites a file of one conversation. Add the file to a knowledge base, and ask again.",
    "此回答引用了仅属于某个对话的文件。请先把文件加入知识库，再重新提问。",
)


def reader(scope: Scope) -> dict[str, object]:
    owned = [base for base, level in scope.levels.items() if level >= Level.OWNER]
    return {**scope.params, "owns_all": scope.principal.is_admin, "owned_bases": owned}


async def from_answer(db: Database, scope: Scope, message_id: str) -> Sample:
    """One of the caller's own answers, under its question as that stands alone."""
    try:
        message = UUID(message_id)
    except ValueError:
        raise NotFound(NO_SUCH_ANSWER) from None
    if not (found := await db.row(_OWN_ANSWER, [message, scope.principal.id])):
        raise NotFound(NO_SUCH_ANSWER)
    if found["details"]["status"] != "answered":
        raise InvalidInput(_UNFINISHED)
    if found["details"]["route"] == "knowledge" and not found["details"]["sources"]:
        raise InvalidInput(_UNCITED)
    rows = await db.rows(_CITED, {"message": message, **scope.params})
    if any(row["kb"] is None for row in rows):
        raise InvalidInput(_PRIVATE_FILE)
    if {row.pop("connector") for row in rows} - {None}:
        raise InvalidInput(_FROM_A_CONNECTOR)
    if len(rows) != found["details"]["sources"]:
        raise Conflict(_OUTDATED)
    for row in rows:
        text, is_edited, is_live = row.pop("text"), row.pop("edited"), row.pop("is_live")
        if not (is_live and row["fingerprint"]) or (is_edited and spelled(row["quote"]) not in spelled(text)):
            raise Conflict(_OUTDATED)
    return Sample(found["question"], found["text"], sources=[Source(**row) for row in rows])


async def located(db: Database, scope: Scope, source: Source) -> Source:
    """A source from a file, found by its names. One whose document is not here keeps its sample suspended."""
    kb_id = await db.value(
        "SELECT id FROM knowledge_bases WHERE name = %s AND id = ANY(%s::int[])", [source.kb, list(scope.levels)]
    )
    if found := await _live(db, scope, replace(source, kb_id=kb_id)):
        return replace(found, fingerprint=source.fingerprint or found.fingerprint)
    if scope.principal.is_admin or scope.levels.get(kb_id) == Level.OWNER:
        return replace(source, kb_id=kb_id)
    raise NotFound(
        Text(
            f"There is no document “{source.document}” in “{source.kb}”. Add it, or remove this sample.",
            f"“{source.kb}”中没有文档“{source.document}”。请添加该文档，或去掉此样例。",
        )
    )


async def approved(db: Database, scope: Scope, source: Source) -> Source:
    """The source, tied to its document as that is now."""
    found = await _live(db, scope, await located(db, scope, source))
    if not found or not found.fingerprint:
        raise Conflict(
            Text(
                f"“{source.document}” is deleted or disabled. Bring it back, or delete the sample.",
                f"“{source.document}”已删除或停用。请先恢复该文档，或删除此样例。",
            )
        )
    return found


async def _live(db: Database, scope: Scope, source: Source) -> Source | None:
    """It has no `chunk_id` if the document no longer holds the quotation."""
    document = await db.row(
        f"SELECT id, live_version_id, coalesce({FINGERPRINT}, '') AS fingerprint FROM documents d"
        f" WHERE kb_id = %(kb)s AND name = %(name)s AND {visible('kb_id', 'id')}",
        {"kb": source.kb_id, "name": source.document, **scope.params},
    )
    if not document:
        return None
    chunk = await db.row(
        "SELECT id, (places -> 0 ->> 'page')::int AS page FROM chunks WHERE version_id = %(version)s AND enabled"
        " AND NOT is_hint AND (id = %(chunk)s AND NOT edited"
        r" OR strpos(regexp_replace(text, '[\s*`|]', '', 'g'), regexp_replace(%(quote)s, '[\s*`|]', '', 'g')) > 0)"
        " ORDER BY position LIMIT 1",
        {"version": document["live_version_id"], "chunk": source.chunk_id, "quote": source.quote},
    )
    is_same = document["fingerprint"] == source.fingerprint
    return replace(
        source,
        document_id=document["id"],
        fingerprint=document["fingerprint"],
        chunk_id=chunk["id"] if chunk else None,
        page=chunk["page"] if chunk and not is_same else source.page,
    )

"""Thumbs up and down on answers, and what editors learn of the answers that failed.

Only the person who got an answer can rate it.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal
from uuid import UUID

from sparkx.access.grants import Level
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

LONGEST_COMMENT = 2000
MOST_MISSES = 1000

MissKind = Literal["all", "disliked", "unanswered"]

# Whether the question behind the answer `m` may be shown. The query must be given `reviewer(scope)`.
# Someone else's must have been put to a base that the reader edits, and have touched nothing that they cannot see.
REVIEWABLE = f"""(
    EXISTS (SELECT FROM conversations c WHERE c.id = m.conversation_id AND c.user_id = %(reviewer)s)
    OR NOT EXISTS (SELECT FROM knowledge_bases b WHERE b.conversation_id = m.conversation_id)
    AND NOT EXISTS (SELECT FROM question_pictures p JOIN messages shown ON shown.id = p.message_id
                    WHERE shown.conversation_id = m.conversation_id)
    AND (%(reviews_all)s OR EXISTS (
        SELECT FROM traces t, jsonb_array_elements(t.spans) span,
             LATERAL (SELECT array_agg(b.id) AS ids FROM knowledge_bases b
                      WHERE span -> 'details' -> 'bases' @> to_jsonb(b.id)) searched
        WHERE t.id = m.trace_id AND span ->> 'name' = 'retrieve'
          AND searched.ids <@ %(scope_bases)b::int[] AND searched.ids && %(edited_bases)b::int[]
    ) AND (m.details ->> 'sources')::int = (
        SELECT count(*) FROM citations JOIN chunks ON chunks.id = chunk_id JOIN versions v ON v.id = version_id
        JOIN documents cited ON cited.id = v.document_id
        WHERE citations.message_id = m.id AND {visible("cited.kb_id", "cited.id")}
    ))
)"""

_OWN_ANSWERS = """
    SELECT m.id FROM messages m JOIN conversations c ON c.id = m.conversation_id
    WHERE c.user_id = %(user)s AND m.kind = 'answer'
"""
NO_SUCH_ANSWER = Text("That answer does not exist, or is not yours.", "该回答不存在或不属于您。")


@dataclass(frozen=True, slots=True)
class Feedback:
    message_id: UUID
    liked: bool
    comment: str


@dataclass(frozen=True, slots=True)
class Miss:
    """A question whose answer was disliked or found no evidence. It names no asker, and holds no answer."""

    message_id: UUID
    question: str
    disliked: bool
    unanswered: bool
    comment: str
    at: datetime


async def give(db: Database, owner: Principal, message_id: UUID, *, liked: bool, comment: str = "") -> None:
    if not await db.execute(
        f"""
        INSERT INTO feedback (message_id, liked, comment)
        SELECT id, %(liked)s, %(comment)s FROM ({_OWN_ANSWERS} AND m.id = %(message)s) own
        ON CONFLICT (message_id) DO UPDATE SET liked = excluded.liked, comment = excluded.comment, created_at = now()
        """,
        {"user": owner.id, "message": message_id, "liked": liked, "comment": storable(comment)[:LONGEST_COMMENT]},
    ):
        raise NotFound(NO_SUCH_ANSWER)


async def withdraw(db: Database, owner: Principal, message_id: UUID) -> None:
    if not await db.value(f"{_OWN_ANSWERS} AND m.id = %(message)s", {"user": owner.id, "message": message_id}):
        raise NotFound(NO_SUCH_ANSWER)
    await db.execute("DELETE FROM feedback WHERE message_id = %s", [message_id])


async def in_conversation(db: Database, owner: Principal, conversation_id: UUID) -> dict[UUID, Feedback]:
    """By the id of the answer."""
    found = await db.records(
        Feedback,
        f"SELECT message_id, liked, comment FROM feedback WHERE message_id IN ({_OWN_ANSWERS} AND c.id = %(id)s)",
        {"user": owner.id, "id": conversation_id},
    )
    return {feedback.message_id: feedback for feedback in found}


def reviewer(scope: Scope) -> dict[str, Any]:
    edited = [base for base, level in scope.levels.items() if level >= Level.EDITOR]
    principal = scope.principal
    return {"reviewer": principal.id, "reviews_all": principal.is_admin, "edited_bases": edited, **scope.params}


async def misses(db: Database, scope: Scope, days: int, kind: MissKind = "all") -> list[Miss]:
    """The latest `MOST_MISSES`, newest first. A refusal that got a thumbs up was right, and is left out."""
    return await db.records(
        Miss,
        f"""
        WITH missed AS (
            SELECT message_id AS id, created_at AS at FROM feedback WHERE NOT liked AND %(kind)s <> 'unanswered'
            UNION ALL
            SELECT id, created_at FROM messages WHERE details ->> 'status' = 'no_evidence' AND %(kind)s <> 'disliked'
        )
        SELECT m.id AS message_id, q.text AS question, f.liked IS FALSE AS disliked,
               m.details ->> 'status' = 'no_evidence' AS unanswered, coalesce(f.comment, '') AS comment, at
        FROM (SELECT id, max(at) AS at FROM missed WHERE at >= now() - %(period)s GROUP BY id) recent
        JOIN messages m USING (id) JOIN messages q ON q.id = m.reply_to LEFT JOIN feedback f ON f.message_id = m.id
        WHERE f.liked IS NOT TRUE AND {REVIEWABLE} ORDER BY at DESC LIMIT {MOST_MISSES}
        """,
        {"kind": kind, "period": timedelta(days=days), **reviewer(scope)},
    )

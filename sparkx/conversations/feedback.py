"""Thumbs up and down on answers. Only the person who got an answer can rate it."""

from dataclasses import dataclass
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

LONGEST_COMMENT = 2000

_OWN_ANSWERS = """
    SELECT m.id FROM messages m JOIN conversations c ON c.id = m.conversation_id
    WHERE c.user_id = %(user)s AND m.kind = 'answer'
"""
_NO_SUCH_ANSWER = Text("That answer does not exist, or is not yours.", "该回答不存在或不属于您。")


@dataclass(frozen=True, slots=True)
class Feedback:
    message_id: UUID
    liked: bool
    comment: str


async def give(db: Database, owner: Principal, message_id: UUID, *, liked: bool, comment: str = "") -> None:
    if not await db.execute(
        f"""
        INSERT INTO feedback (message_id, liked, comment)
        SELECT id, %(liked)s, %(comment)s FROM ({_OWN_ANSWERS} AND m.id = %(message)s) own
        ON CONFLICT (message_id) DO UPDATE SET liked = excluded.liked, comment = excluded.comment, created_at = now()
        """,
        {"user": owner.id, "message": message_id, "liked": liked, "comment": storable(comment)[:LONGEST_COMMENT]},
    ):
        raise NotFound(_NO_SUCH_ANSWER)


async def withdraw(db: Database, owner: Principal, message_id: UUID) -> None:
    if not await db.execute(
        f"DELETE FROM feedback WHERE message_id IN ({_OWN_ANSWERS} AND m.id = %(message)s)",
        {"user": owner.id, "message": message_id},
    ):
        raise NotFound(_NO_SUCH_ANSWER)


async def in_conversation(db: Database, owner: Principal, conversation_id: UUID) -> dict[UUID, Feedback]:
    """By the id of the answer."""
    found = await db.records(
        Feedback,
        f"SELECT message_id, liked, comment FROM feedback WHERE message_id IN ({_OWN_ANSWERS} AND c.id = %(id)s)",
        {"user": owner.id, "id": conversation_id},
    )
    return {feedback.message_id: feedback for feedback in found}

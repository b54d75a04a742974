"""Pictures sent with a question."""

from collections.abc import Sequence
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.storage.database import Database


async def save(db: Database, question_id: UUID, jpegs: Sequence[bytes]) -> None:
    for position, jpeg in enumerate(jpegs):
        await db.execute("INSERT INTO question_pictures VALUES (%s, %s, %b)", [question_id, position, jpeg])


async def recent(db: Database, owner: Principal, conversation_id: UUID, turns: int) -> list[bytes]:
    """Those of the newest question that had any, among the last `turns`."""
    return await db.column(
        """
        SELECT jpeg FROM question_pictures WHERE message_id = (
            SELECT id FROM (
                SELECT m.id, position FROM messages m JOIN conversations c ON c.id = m.conversation_id
                WHERE c.id = %s AND c.user_id = %s AND kind = 'question' ORDER BY position DESC LIMIT %s
            ) asked WHERE id IN (SELECT message_id FROM question_pictures) ORDER BY position DESC LIMIT 1
        ) ORDER BY position
        """,
        [conversation_id, owner.id, turns],
    )

"""Which passages a person was shown: as a citation, or as a step of its path."""

from sparkx.access.principal import Principal
from sparkx.storage.database import Database

_CITED = """
    SELECT 1 FROM (
        SELECT message_id, chunk_id FROM citations UNION ALL SELECT message_id, chunk_id FROM path_steps
    ) shown JOIN messages m ON m.id = message_id JOIN conversations c ON c.id = m.conversation_id
    WHERE chunk_id = %s AND c.user_id = %s LIMIT 1
"""


async def was_cited(db: Database, principal: Principal, chunk_id: int) -> bool:
    return bool(await db.value(_CITED, [chunk_id, principal.id]))

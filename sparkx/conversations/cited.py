"""Which passages a person was shown."""

from sparkx.access.principal import Principal
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.storage.database import Database

_CITED = """
    SELECT 1 FROM citations JOIN messages m ON m.id = message_id JOIN conversations c ON c.id = m.conversation_id
    WHERE chunk_id = %s AND c.user_id = %s LIMIT 1
"""


async def hold_guest_to_citations(db: Database, principal: Principal, chunk_id: int) -> None:
    """Chunks are numbered in order, so a guest could otherwise count through a base and all its earlier versions."""
    if principal.is_guest and not await db.value(_CITED, [chunk_id, principal.id]):
        raise NotFound(Text("This source is no longer available.", "该来源已不再提供。"))

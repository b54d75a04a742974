"""The turns of one conversation run one at a time, in the order in which they came, across all processes.

A ticket is a row, not an advisory lock, which would hold a pooled connection for as long as a model writes.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from uuid import UUID

from sparkx.access.principal import Principal
from sparkx.core.errors import Unavailable
from sparkx.core.tasks import end
from sparkx.storage.database import Database

# A ticket whose process has died stops holding up the others after this long.
LEASE_SECONDS = 15
_POLL_SECONDS = 0.05

_LEASE = "clock_timestamp() + make_interval(secs => %(lease)s)"
_AHEAD = """
    SELECT FROM turn_tickets WHERE conversation_id = %(conversation)s AND user_id = %(user)s
    AND number < %(number)s AND expires_at > clock_timestamp()
"""


@asynccontextmanager
async def own_turn(db: Database, owner: Principal, conversation_id: UUID) -> AsyncIterator[None]:
    params = {"conversation": conversation_id, "user": owner.id, "lease": LEASE_SECONDS}
    # The lock lasts for this statement. It keeps a lower number from being committed after a higher one has looked.
    params["number"] = await db.value(
        f"INSERT INTO turn_tickets (conversation_id, user_id, expires_at) SELECT %(conversation)s, %(user)s, {_LEASE}"
        " FROM pg_advisory_xact_lock(hashtextextended(%(conversation)s::uuid::text, 0)) RETURNING number",
        params,
    )
    renewing = asyncio.create_task(_renew(db, params))
    try:
        while await db.value(f"SELECT EXISTS ({_AHEAD})", params):  # noqa: ASYNC110 - another process may be ahead.
            await asyncio.sleep(_POLL_SECONDS)
        yield
    finally:
        await asyncio.shield(_leave(db, params, renewing))


async def _renew(db: Database, params: dict[str, object]) -> None:
    while True:
        await asyncio.sleep(LEASE_SECONDS / 3)
        with suppress(Unavailable):
            await db.execute(f"UPDATE turn_tickets SET expires_at = {_LEASE} WHERE number = %(number)s", params)


async def _leave(db: Database, params: dict[str, object], renewing: "asyncio.Task[None]") -> None:
    await end(renewing)
    with suppress(Unavailable):
        await db.execute(
            "DELETE FROM turn_tickets WHERE number = %(number)s OR expires_at < now() - interval '1 hour'", params
        )

"""Idempotency keys. Requests that bear the same key take turns, and each finds a note of what the earlier ones did."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import uuid4

from psycopg.types.json import Json

from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, InvalidInput, Unavailable
from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.runs.store import LEASE, LEASE_SECONDS
from sparkx.storage.database import Database

KEPT_HOURS = 24

_POLL_SECONDS = 0.1
_ROW = "user_id = %(user)s AND key_id = %(key)s AND name = %(name)s"
_HELD = f"{_ROW} AND holder = %(holder)s"
# A key is as new once it has expired, or its request has failed with nothing done.
_IS_SPENT = "k.held_until < clock_timestamp() AND (k.expires_at < now() OR k.note IS NULL)"
_TAKE = f"""
    INSERT INTO idempotency_keys AS k (user_id, key_id, name, request, holder, held_until, expires_at)
    VALUES (%(user)s, %(key)s, %(name)s, %(request)s, %(holder)s, {LEASE}, now() + interval '{KEPT_HOURS} hours')
    ON CONFLICT (user_id, key_id, name) DO UPDATE
    SET holder = excluded.holder, held_until = excluded.held_until, request = excluded.request,
        note = CASE WHEN {_IS_SPENT} THEN NULL ELSE k.note END,
        expires_at = CASE WHEN {_IS_SPENT} THEN excluded.expires_at ELSE k.expires_at END
    WHERE {_IS_SPENT} OR k.held_until < clock_timestamp() AND k.request = excluded.request
    RETURNING note
"""


class KeyReused(InvalidInput):
    code = "idempotency_key_reused"

    def __init__(self) -> None:
        super().__init__(
            Text(
                "This Idempotency-Key was used for a different request. Send that request unchanged, or use a new key.",
                "此 Idempotency-Key 已用于另一个不同的请求。请原样重发该请求，或换用新的值。",
            )
        )


class Claim:
    """One request's hold on its key. `earlier` is the note that an earlier request left."""

    def __init__(self, db: Database, params: Mapping[str, Any], earlier: dict[str, Any] | None) -> None:
        self.earlier = earlier
        self._db, self._params = db, dict(params)
        self._renewing = asyncio.create_task(self._renew())

    async def note(self, done: Mapping[str, Any], tx: Database | None = None) -> None:
        """Refused if this process was frozen for so long that a retry has taken over."""
        noting = f"UPDATE idempotency_keys SET note = %(note)s WHERE {_HELD}"
        if not await (tx or self._db).execute(noting, self._params | {"note": Json(dict(done))}):
            raise Conflict(
                Text(
                    "A retry of this request has taken it over. Send it again to get the reply.",
                    "此请求已由它的重试接管。请再次发送以获取结果。",
                )
            )

    async def aclose(self) -> None:
        await asyncio.shield(self._release())

    async def _release(self) -> None:
        await end(self._renewing)
        with suppress(Unavailable):
            await self._db.execute(f"UPDATE idempotency_keys SET held_until = 'epoch' WHERE {_HELD}", self._params)

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(LEASE_SECONDS / 3)
            with suppress(Unavailable):
                await self._db.execute(f"UPDATE idempotency_keys SET held_until = {LEASE} WHERE {_HELD}", self._params)


async def claim(db: Database, caller: Principal, name: str, request: object) -> Claim:
    """Waits while the same request is at work. `request` is all that makes it what it is, as JSON values."""
    row = {"user": caller.id, "key": caller.key_id, "name": _digest(name)}
    params = {**row, "request": _digest(request), "holder": uuid4()}
    is_other = f"SELECT request <> %(request)s FROM idempotency_keys WHERE {_ROW}"
    while (taken := await db.row(_TAKE, params)) is None:
        if await db.value(is_other, params):
            raise KeyReused
        await asyncio.sleep(_POLL_SECONDS)
    return Claim(db, params, taken["note"])


async def sweep(db: Database) -> None:
    await db.execute("DELETE FROM idempotency_keys WHERE expires_at < now() AND held_until < now()")


def _digest(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).digest()

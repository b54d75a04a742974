"""Whether someone who was let in still is: their account, their sponsor's, their key and their login.

Work that outlasts a request asks the database again and again, so a change in any process reaches all the others.
"""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from typing import TypeVar

from sparkx.access.principal import Principal
from sparkx.access.users import LOGIN_ENDED, login_holds
from sparkx.core.errors import Unauthenticated, Unavailable
from sparkx.core.tasks import end
from sparkx.core.text import Text
from sparkx.storage.database import Database

Event = TypeVar("Event")

RECHECK_SECONDS = 0.5

_LAPSES = f"""
    SELECT CASE WHEN u.active IS NOT true OR s.active IS false THEN 'account'
                WHEN p.key_id IS NOT NULL AND k.id IS NULL THEN 'revoked'
                WHEN k.expires_at <= now() THEN 'expired'
                WHEN p.moment IS NOT NULL AND NOT ({login_holds("p.moment")}) THEN 'login' END
    FROM unnest(%s::int[], %s::int[], %s::timestamptz[]) WITH ORDINALITY p (user_id, key_id, moment, place)
    LEFT JOIN users u ON u.id = p.user_id LEFT JOIN users s ON s.id = u.sponsor_id
    LEFT JOIN api_keys k ON k.id = p.key_id ORDER BY p.place
"""
_CAUSES = {
    "account": Text("This account was disabled or removed. Ask an admin.", "此账号已被停用或删除，请联系管理员。"),
    "revoked": Text(
        "The API key was revoked. Make another with /key create.", "API 密钥已被吊销。请用 /key create 创建新的密钥。"
    ),
    "expired": Text(
        "The API key has expired. Make another with /key create.", "API 密钥已过期。请用 /key create 创建新的密钥。"
    ),
    "login": LOGIN_ENDED,
}


async def lapses(db: Database, principals: Sequence[Principal]) -> list[Text | None]:
    """For each, why they are no longer let in, or None."""
    columns = [[p.id for p in principals], [p.key_id for p in principals], [p.logged_in_at for p in principals]]
    found = await db.column(_LAPSES, columns)
    return [None if each.is_operator else _CAUSES.get(lapse) for each, lapse in zip(principals, found, strict=True)]


async def check(db: Database, principal: Principal) -> None:
    """Raises `Unauthenticated`."""
    if cause := (await lapses(db, [principal]))[0]:
        raise Unauthenticated(cause)


async def while_valid(
    db: Database, principal: Principal, events: AsyncGenerator[Event, None]
) -> AsyncGenerator[Event, None]:
    """The same events. When the principal lapses, their source is cancelled and `Unauthenticated` is raised.

    The first check runs beside the source's own first step, so nobody waits for it.
    """
    watch = _Watch(db, principal)
    try:
        async with aclosing(watch), aclosing(events):
            while True:
                yield await watch.next_of(events)
    except StopAsyncIteration:
        return
    except Exception as error:
        if watch.lapse:
            raise Unauthenticated(watch.lapse) from None
        if not isinstance(error, Unavailable):
            # The source may be the first to notice, by stumbling over a user's row that has gone.
            await check(db, principal)
        raise


class _Watch:
    def __init__(self, db: Database, principal: Principal) -> None:
        self.lapse: Text | None = None
        self._step: asyncio.Timeout | None = None
        self._has_checked = asyncio.Event()
        self._checking = asyncio.create_task(self._keep_checking(db, principal))

    async def next_of(self, events: AsyncGenerator[Event, None]) -> Event:
        self._refuse_if_lapsed()
        try:
            # A timeout cancels the source alone, and never what the reader does between two events.
            async with asyncio.timeout(None) as self._step:
                event = await anext(events)
                await self._has_checked.wait()
        finally:
            self._step = None
        self._refuse_if_lapsed()
        return event

    async def aclose(self) -> None:
        await end(self._checking)

    def _refuse_if_lapsed(self) -> None:
        if self.lapse:
            raise Unauthenticated(self.lapse)

    async def _keep_checking(self, db: Database, principal: Principal) -> None:
        try:
            with suppress(Unavailable):
                [self.lapse] = await lapses(db, [principal])
        finally:
            self._has_checked.set()
        while not self.lapse:
            with suppress(Unavailable):
                self.lapse = await _in_the_next_round(db, principal)
        if self._step:
            self._step.reschedule(0)


_Round = tuple[list[Principal], "asyncio.Task[list[Text | None]]"]
_gathering: dict[object, _Round] = {}


async def _in_the_next_round(db: Database, principal: Principal) -> Text | None:
    """One query covers all who are being answered."""

    async def after_a_pause(principals: list[Principal]) -> list[Text | None]:
        try:
            await asyncio.sleep(RECHECK_SECONDS)
        finally:
            del _gathering[db.pool]
        return await lapses(db, principals)

    if db.pool not in _gathering:
        gathered: list[Principal] = []
        _gathering[db.pool] = gathered, asyncio.create_task(after_a_pause(gathered))
        # All who wait for it may have gone by then.
        _gathering[db.pool][1].add_done_callback(lambda done: done.cancelled() or done.exception())
    principals, round_ = _gathering[db.pool]
    place = len(principals)
    principals.append(principal)
    return (await asyncio.shield(round_))[place]

"""Logging in with a password, with a limit on wrong ones, and logging out."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from weakref import WeakValueDictionary

from sparkx.access import passwords, rates, users
from sparkx.access.principal import Principal
from sparkx.core.errors import InvalidInput, TooFrequent
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

# Wrong passwords in one window. One address cannot use up a name's share, and so cannot lock its owner out.
WINDOW_SECONDS = 300
MOST_BY_ONE = 10
MOST_FOR_A_NAME = 30
MOST_FROM_AN_ADDRESS = 50

# Longer than a login's cookie lasts.
_REMEMBERED = timedelta(days=400)
_TOO_MANY = Text("There were too many wrong passwords.", "密码错误次数过多。")

# An attempt is counted before it is checked. Taking turns keeps a burst of right ones from reaching a limit.
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def attempt(db: Database, name: str, password: str, address: str, known_as: int | None = None) -> Principal:
    """`known_as` is the user who last logged in with this browser. Strangers' failures never count against them."""
    name, network = storable(name).strip(), rates.network_of(address)
    user = await db.row(
        "SELECT id, password_hash FROM users WHERE lower(name) = lower(%s) AND realm IS NULL AND active", [name]
    )
    # With the hash in it, a new password starts the counts afresh.
    account = f"login as {user['id']} {user['password_hash']}" if user else f"login by name {name.lower()}"
    if user and user["id"] == known_as:
        limits = [(f"{account} in a known browser", MOST_BY_ONE)]
    else:
        limits = [
            (f"login from {network}", MOST_FROM_AN_ADDRESS),
            (f"{account} from {network}", MOST_BY_ONE),
            (account, MOST_FOR_A_NAME),
        ]
    async with _turns.setdefault(network, asyncio.Lock()):
        await _count(db, limits)
        principal = await users.log_in(db, name, password)
        await _refund(db, limits)
    return principal


async def change_password(db: Database, principal: Principal, old: str, new: str) -> None:
    """Ends the user's other logins."""
    stored = await db.value("SELECT password_hash FROM users WHERE id = %s", [principal.id])
    limits = [(f"password of {principal.id} {stored}", MOST_BY_ONE)]
    await _count(db, limits)
    if not await passwords.matches(stored, old):
        raise InvalidInput(
            Text(
                "The present password is wrong. If you have forgotten it, an admin can reset it.",
                "当前密码错误。如已忘记，可请管理员重置。",
            )
        )
    await _refund(db, limits)
    await users.set_password(db, principal.id, new, by=principal)


async def has_password(db: Database, principal: Principal) -> bool:
    return bool(await db.value("SELECT password_hash IS NOT NULL FROM users WHERE id = %s", [principal.id]))


async def log_out(db: Database, principal: Principal) -> None:
    """A copy of the login's cookie is then worthless too."""
    await db.execute(
        "INSERT INTO ended_logins VALUES (%s, %s) ON CONFLICT DO NOTHING", [principal.id, principal.logged_in_at]
    )
    await db.execute("DELETE FROM ended_logins WHERE logged_in_at < now() - %s", [_REMEMBERED])


async def _count(db: Database, limits: Sequence[tuple[str, int]]) -> None:
    for place, (bucket, most) in enumerate(limits):
        try:
            await rates.admit(db, bucket, most, WINDOW_SECONDS, _TOO_MANY)
        except TooFrequent:
            # No password is tried, and one person who keeps pressing must not shut out their whole office.
            await _refund(db, limits[:place])
            raise


async def _refund(db: Database, limits: Sequence[tuple[str, int]]) -> None:
    for bucket, _ in limits:
        await rates.refund(db, bucket)

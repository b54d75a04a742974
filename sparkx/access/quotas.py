"""Daily limits on the use of models, for a user and for a key."""

from dataclasses import dataclass

from sparkx.access.principal import Principal
from sparkx.storage.database import Database

_OF_USER = "users", "id = %(user)s"
_OF_KEY = "api_keys", "user_id = %(user)s AND name = %(key)s"


@dataclass(frozen=True, slots=True)
class Quota:
    """None is no limit."""

    daily_tokens: int | None = None
    daily_calls: int | None = None


async def save(db: Database, quota: Quota, owner: Principal, key: str | None = None) -> None:
    """For the owner's key of that name, or without one for the owner."""
    table, which = _OF_USER if key is None else _OF_KEY
    await db.execute(
        f"UPDATE {table} SET daily_tokens = %(tokens)s, daily_calls = %(calls)s WHERE {which}",
        {"user": owner.id, "key": key, "tokens": quota.daily_tokens, "calls": quota.daily_calls},
    )

"""User accounts and logging in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from sparkx.access import passwords
from sparkx.access.principal import Principal, Role
from sparkx.core.errors import Conflict, InvalidInput, NotFound, Unauthenticated
from sparkx.core.names import checked_name
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

FIRST_ADMIN = "admin"
SHORTEST_PASSWORD = 8
LOGIN_ENDED = Text("Your login is no longer valid. Log in again.", "登录已失效，请重新登录。")

_SELECT = """
    SELECT id, name, role, active, daily_tokens, daily_calls,
           ARRAY(SELECT g.name FROM groups g JOIN group_members m ON m.group_id = g.id
                 WHERE m.user_id = users.id ORDER BY g.name) AS groups
    FROM users WHERE realm IS NULL
"""
_PRINCIPAL = """
    SELECT u.id, u.name, u.role, u.realm, u.only_agent_id, s.id AS sponsor_id, s.name AS sponsor, s.role AS sponsor_role
    FROM users u LEFT JOIN users s ON s.id = u.sponsor_id WHERE u.id = %(user)s
"""


@dataclass(frozen=True, slots=True)
class User:
    id: int
    name: str
    role: Role
    active: bool
    groups: list[str]
    daily_tokens: int | None
    daily_calls: int | None

    @property
    def principal(self) -> Principal:
        return Principal(self.id, self.name, self.role)


async def log_in(db: Database, name: str, password: str) -> Principal:
    row = await db.row(
        "SELECT id, name, role, password_hash FROM users WHERE lower(name) = lower(%s) AND realm IS NULL AND active",
        [storable(name).strip()],
    )
    if not await passwords.matches(row["password_hash"] if row else None, storable(password)) or row is None:
        raise Unauthenticated(Text("The name or the password is wrong.", "用户名或密码错误。"))
    return Principal(row["id"], row["name"], row["role"])


async def current(db: Database, user_id: int, logged_in_at: datetime | float) -> Principal:
    """The user as they are now. A login ends when its user logs out, is disabled or gets a new password."""
    moment = logged_in_at if isinstance(logged_in_at, datetime) else datetime.fromtimestamp(logged_in_at, UTC)
    query = f"{_PRINCIPAL} AND u.active AND s.active IS NOT false AND {login_holds('%(moment)s')}"
    return replace(_principal(await db.row(query, {"user": user_id, "moment": moment})), logged_in_at=moment)


def login_holds(moment: str) -> str:
    """An SQL condition on the user `u`."""
    return (
        f"(u.logins_valid_from <= {moment} OR u.kept_login IS NOT DISTINCT FROM {moment})"
        f" AND NOT EXISTS (SELECT FROM ended_logins e WHERE e.user_id = u.id AND e.logged_in_at = {moment})"
    )


async def principal_of(db: Database, user_id: int) -> Principal:
    """Any user or visitor, disabled or not, for work that is done about them."""
    return _principal(await db.row(_PRINCIPAL, {"user": user_id}))


def _principal(row: Mapping[str, Any] | None) -> Principal:
    if row is None:
        raise Unauthenticated(LOGIN_ENDED)
    sponsor = Principal(row["sponsor_id"], row["sponsor"], row["sponsor_role"]) if row["sponsor_id"] else None
    return Principal(row["id"], row["name"], row["role"], None, row["realm"], sponsor, row["only_agent_id"])


async def operator(db: Database) -> Principal:
    """Whoever has the shell has the data, so they act as the first admin even when that account is disabled."""
    return Principal((await get(db, FIRST_ADMIN)).id, FIRST_ADMIN, "admin", is_operator=True)


async def set_first_password(db: Database, password: str) -> bool:
    """Give the first admin a password unless they have one. Returns whether it was set."""
    unset = "name = %s AND password_hash IS NULL"
    if not await db.value(f"SELECT 1 FROM users WHERE {unset}", [FIRST_ADMIN]):
        return False
    hashed = await passwords.hash_password(password)
    return bool(await db.execute(f"UPDATE users SET password_hash = %s WHERE {unset}", [hashed, FIRST_ADMIN]))


async def get(db: Database, name: str) -> User:
    user = await db.record(User, f"{_SELECT} AND lower(name) = lower(%s)", [name])
    if user is None:
        raise NotFound(
            Text(
                f"There is no user named “{name}”. Check the spelling; an admin can add one with /user create.",
                f"没有名为“{name}”的用户。请检查拼写；管理员可用 /user create 添加。",
            )
        )
    return user


async def everyone(db: Database) -> list[User]:
    return await db.records(User, f"{_SELECT} ORDER BY lower(name)")


async def create(db: Database, name: str, role: Role, password: str) -> User:
    name = checked_name(name)
    if not await db.execute(
        "INSERT INTO users (name, role, password_hash, logins_valid_from) VALUES (%s, %s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [name, role, await _hash_new(password), datetime.now(UTC)],
    ):
        raise Conflict(Text(f"The user “{name}” exists. Choose another name.", f"用户“{name}”已存在，请换一个名称。"))
    return await get(db, name)


async def set_password(db: Database, user_id: int, password: str, *, by: Principal) -> None:
    hashed = await _hash_new(password)
    async with db.transaction() as tx:
        await tx.execute("UPDATE users SET password_hash = %s WHERE id = %s", [hashed, user_id])
        await end_logins(tx, [user_id], by=by)


async def end_logins(db: Database, user_ids: Sequence[int], *, by: Principal) -> None:
    """All but the login that does it, which has yet to read the result."""
    await db.execute(
        "UPDATE users SET logins_valid_from = %s, kept_login = CASE WHEN id = %s THEN %s::timestamptz END"
        " WHERE id = ANY(%s)",
        [datetime.now(UTC), by.id, by.logged_in_at, list(user_ids)],
    )


async def update(db: Database, user: User, *, role: Role | None = None, active: bool | None = None) -> None:
    async with db.transaction() as tx:
        # Locked, so that two admins who demote each other at once cannot both succeed.
        admins = await tx.column("SELECT id FROM users WHERE role = 'admin' AND active ORDER BY id FOR NO KEY UPDATE")
        if admins == [user.id] and (active is False or role not in (None, "admin")):
            raise Conflict(
                Text(
                    f"“{user.name}” is the only admin. Make someone else an admin first.",
                    f"“{user.name}”是唯一的管理员。请先将其他人设为管理员。",
                )
            )
        await tx.execute(
            "UPDATE users SET role = coalesce(%s, role), active = coalesce(%s, active) WHERE id = %s",
            [role, active, user.id],
        )
        if active is False:
            await tx.execute(
                "UPDATE users SET logins_valid_from = %s, kept_login = NULL WHERE id = %s", [datetime.now(UTC), user.id]
            )


async def _hash_new(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise InvalidInput(
            Text(
                f"That password is too short. Use at least {SHORTEST_PASSWORD} characters.",
                f"密码太短，请至少使用 {SHORTEST_PASSWORD} 个字符。",
            )
        )
    return await passwords.hash_password(password)

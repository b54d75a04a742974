"""API keys. A key is 256 random bits, so a fast hash is enough to store it safely."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from sparkx.access import rates, visitors
from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, Forbidden, NotFound, Unauthenticated
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.storage.database import Database

KeyScope = Literal["search", "ask", "documents", "commands", "end-users", "metrics"]

USUAL_SCOPES: tuple[KeyScope, ...] = ("search", "ask", "documents", "commands")
USUAL_PER_MINUTE = 6000
KEY_PREFIX = "sx-"
_SHOWN_CHARACTERS = 8

_SELECT = """
    SELECT k.id, k.name, u.name AS "user", k.prefix, k.created_at, k.daily_tokens, k.daily_calls,
           k.scopes, k.expires_at, k.per_minute, k.set_by_admin
    FROM api_keys k JOIN users u ON u.id = k.user_id
"""


@dataclass(frozen=True, slots=True)
class Limits:
    scopes: frozenset[KeyScope] = frozenset(USUAL_SCOPES)
    expires_at: datetime | None = None
    per_minute: int = USUAL_PER_MINUTE

    def beyond(self, other: "Limits") -> set[str]:
        """The fields in which these allow something that the others do not."""
        outlasts = other.expires_at is not None and (self.expires_at is None or self.expires_at > other.expires_at)
        is_beyond = {
            "scopes": not self.scopes <= other.scopes,
            "expires_at": outlasts,
            "per_minute": self.per_minute > other.per_minute,
        }
        return {name for name, is_so in is_beyond.items() if is_so}

    def handed_down(self) -> "Limits":
        """The defaults of a key that is made with a key that has these."""
        usual = Limits()
        return replace(self, scopes=self.scopes & usual.scopes, per_minute=min(self.per_minute, usual.per_minute))


@dataclass(frozen=True, slots=True)
class Key:
    """`set_by_admin` names fields of its `limits`."""

    id: int
    name: str
    user: str
    prefix: str
    created_at: datetime
    daily_tokens: int | None
    daily_calls: int | None
    scopes: list[KeyScope]
    expires_at: datetime | None
    per_minute: int
    set_by_admin: list[str]

    @property
    def limits(self) -> Limits:
        return Limits(frozenset(self.scopes), self.expires_at, self.per_minute)


@dataclass(frozen=True, slots=True)
class Admitted:
    """The key that a request came with."""

    holder: Principal
    name: str
    scopes: frozenset[KeyScope]
    expires_at: datetime | None
    per_minute: int

    @property
    def limits(self) -> Limits:
        return Limits(self.scopes, self.expires_at, self.per_minute)

    def require(self, scope: KeyScope) -> None:
        if scope not in self.scopes:
            raise Forbidden(
                Text(
                    f"The key “{self.name}” lacks the scope “{scope}”. Add it with /key set, or use another key.",
                    f"密钥“{self.name}”没有“{scope}”权限范围。请用 /key set 添加，或改用其他密钥。",
                )
            )

    async def end_user(self, db: Database, external_id: str) -> Principal:
        self.require("end-users")
        return await visitors.end_user(db, self.holder, visitors.realm_of_key(self.holder.name, self.name), external_id)


async def create(db: Database, owner: Principal, name: str, scopes: Collection[KeyScope] = USUAL_SCOPES) -> str:
    """Returns the key itself, which cannot be read again."""
    name, key = checked_name(name), KEY_PREFIX + secrets.token_urlsafe(32)
    if not await db.execute(
        "INSERT INTO api_keys (user_id, name, prefix, digest, scopes) VALUES (%s, %s, %s, %s, %s)"
        " ON CONFLICT DO NOTHING",
        [owner.id, name, key[:_SHOWN_CHARACTERS], _digest(key), list(scopes)],
    ):
        raise Conflict(
            Text(
                f"{owner.name} already has a key named “{name}”. Choose another name, or revoke that one.",
                f"{owner.name} 已有名为“{name}”的密钥。请换一个名称，或先吊销原密钥。",
            )
        )
    return key


async def admitted(db: Database, key: str) -> Admitted:
    """For one request, which counts against the key's rate limit."""
    row = await db.row(
        "SELECT u.id, u.name, u.role, k.id AS key_id, k.name AS key, k.scopes, k.per_minute, k.expires_at,"
        " k.expires_at <= now() AS is_expired FROM api_keys k JOIN users u ON u.id = k.user_id"
        " WHERE k.digest = %s AND u.active",
        [_digest(key)],
    )
    if row is None:
        raise Unauthenticated(
            Text(
                "The API key is missing, wrong or revoked. Make one with /key create, and send it as"
                " “Authorization: Bearer KEY”.",
                "API 密钥缺失、错误或已吊销。请用 /key create 创建，并以“Authorization: Bearer KEY”发送。",
            )
        )
    name, most = row["key"], row["per_minute"]
    if row["is_expired"]:
        raise Unauthenticated(
            Text(
                f"The key “{name}” has expired. Make another with /key create.",
                f"密钥“{name}”已过期。请用 /key create 创建新的密钥。",
            )
        )
    cause = Text(
        f"The key “{name}” may make {most:,} requests a minute.", f"密钥“{name}”每分钟最多可请求 {most:,} 次。"
    )
    await rates.admit(db, f"key {row['key_id']}", most, 60, cause)
    holder = Principal(row["id"], row["name"], row["role"], row["key_id"])
    return Admitted(holder, name, frozenset(row["scopes"]), row["expires_at"], most)


async def visible_to(db: Database, principal: Principal) -> list[Key]:
    query = f"{_SELECT} WHERE %s OR u.id = %s ORDER BY u.name, k.name"
    return await db.records(Key, query, [principal.is_admin, principal.id])


async def get(db: Database, owner: Principal, name: str) -> Key:
    """In a transaction, nobody else changes the key until it ends."""
    key = await db.record(Key, f"{_SELECT} WHERE u.id = %s AND k.name = %s FOR NO KEY UPDATE OF k", [owner.id, name])
    if key is None:
        raise _unknown(owner, name)
    return key


async def limit(db: Database, key: Key, limits: Limits, set_by_admin: Collection[str]) -> None:
    await db.execute(
        "UPDATE api_keys SET scopes = %s, expires_at = %s, per_minute = %s, set_by_admin = %s WHERE id = %s",
        [sorted(limits.scopes), limits.expires_at, limits.per_minute, sorted(set_by_admin), key.id],
    )


async def revoke(db: Database, owner: Principal, name: str) -> None:
    if not await db.execute("DELETE FROM api_keys WHERE user_id = %s AND name = %s", [owner.id, name]):
        raise _unknown(owner, name)


def _unknown(owner: Principal, name: str) -> NotFound:
    return NotFound(
        Text(
            f"{owner.name} has no key named “{name}”. /key lists the keys.",
            f"{owner.name} 没有名为“{name}”的密钥。可用 /key 查看密钥列表。",
        )
    )


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()

"""API keys. A key is 256 random bits, so a fast hash is enough to store it safely."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sparkx.access import rates, visitors
from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, Forbidden, NotFound, Unauthenticated
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.storage.database import Database

KeyScope = Literal["search", "ask", "documents", "commands", "end-users"]

USUAL_SCOPES: tuple[KeyScope, ...] = ("search", "ask", "documents", "commands")
KEY_PREFIX = "sx-"
_SHOWN_CHARACTERS = 8


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    user: str
    prefix: str
    created_at: datetime
    daily_tokens: int | None
    daily_calls: int | None


@dataclass(frozen=True, slots=True)
class Admitted:
    """The key that a request came with."""

    holder: Principal
    name: str
    scopes: frozenset[KeyScope]
    expires_at: datetime | None
    per_minute: int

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


async def create(db: Database, owner: Principal, name: str, scopes: Sequence[KeyScope] = USUAL_SCOPES) -> str:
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
    return await db.records(
        Key,
        'SELECT k.name, u.name AS "user", k.prefix, k.created_at, k.daily_tokens, k.daily_calls'
        " FROM api_keys k JOIN users u ON u.id = k.user_id WHERE %s OR u.id = %s ORDER BY u.name, k.name",
        [principal.is_admin, principal.id],
    )


async def revoke(db: Database, owner: Principal, name: str) -> None:
    if not await db.execute("DELETE FROM api_keys WHERE user_id = %s AND name = %s", [owner.id, name]):
        raise unknown(owner, name)


def unknown(owner: Principal, name: str) -> NotFound:
    return NotFound(
        Text(
            f"{owner.name} has no key named “{name}”. /key lists the keys.",
            f"{owner.name} 没有名为“{name}”的密钥。可用 /key 查看密钥列表。",
        )
    )


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()

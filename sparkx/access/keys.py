"""API keys. A key is 256 random bits, so a fast hash is enough to store it safely."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime

from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, NotFound, Unauthenticated
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.storage.database import Database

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


async def create(db: Database, owner: Principal, name: str) -> str:
    """Returns the key itself, which cannot be read again."""
    name, key = checked_name(name), KEY_PREFIX + secrets.token_urlsafe(32)
    if not await db.execute(
        "INSERT INTO api_keys (user_id, name, prefix, digest) VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [owner.id, name, key[:_SHOWN_CHARACTERS], _digest(key)],
    ):
        raise Conflict(
            Text(
                f"{owner.name} already has a key named “{name}”. Choose another name, or revoke that one.",
                f"{owner.name} 已有名为“{name}”的密钥。请换一个名称，或先吊销原密钥。",
            )
        )
    return key


async def holder_of(db: Database, key: str) -> Principal:
    principal = await db.record(
        Principal,
        "SELECT u.id, u.name, u.role, k.id AS key_id FROM api_keys k JOIN users u ON u.id = k.user_id"
        " WHERE k.digest = %s AND u.active",
        [_digest(key)],
    )
    if principal is None:
        raise Unauthenticated(
            Text(
                "The API key is missing, wrong or revoked. Make one with /key create, and send it as"
                " “Authorization: Bearer KEY”.",
                "API 密钥缺失、错误或已吊销。请用 /key create 创建，并以“Authorization: Bearer KEY”发送。",
            )
        )
    return principal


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

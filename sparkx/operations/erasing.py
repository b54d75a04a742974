"""Erasing a person. The database takes along all that is theirs alone, and what they shared stays without them."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from sparkx.access import users, visitors
from sparkx.access.principal import Principal
from sparkx.access.users import User
from sparkx.core.errors import Conflict
from sparkx.core.text import Text
from sparkx.knowledge import originals
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

_THEM = "ANY(ARRAY(SELECT id FROM users WHERE id = %(user)s OR sponsor_id = %(user)s))"
_PERSONAL = f"""
    SELECT (SELECT count(*) FROM conversations WHERE user_id = {_THEM}) AS conversations,
           (SELECT count(*) FROM documents d JOIN knowledge_bases b ON b.id = d.kb_id
            JOIN conversations c ON c.id = b.conversation_id WHERE c.user_id = {_THEM})
           + (SELECT count(*) FROM workspace_files JOIN projects p ON p.id = project_id WHERE p.user_id = {_THEM})
           AS files,
           (SELECT count(*) FROM api_keys WHERE user_id = %(user)s) AS keys,
           (SELECT count(*) FROM users WHERE sponsor_id = %(user)s) AS end_users
"""
_OWNS = "SELECT resource_id FROM grants WHERE user_id = %(user)s AND level = 3 AND resource_kind ="
_OWNED = f"""
    SELECT ARRAY(SELECT name FROM knowledge_bases WHERE id IN ({_OWNS} 'kb') ORDER BY name) AS kbs,
           ARRAY(SELECT name FROM agents WHERE owner_id = %(user)s ORDER BY name) AS agents,
           ARRAY(SELECT name FROM skills WHERE id IN ({_OWNS} 'skill') ORDER BY name) AS skills,
           ARRAY(SELECT name FROM eval_sets WHERE owner_id = %(user)s ORDER BY name) AS test_sets,
           ARRAY(SELECT name FROM sync_sources WHERE added_by = %(user)s AND NOT by_operator ORDER BY name) AS sources
"""
# In what stays. A source's sealed address may hold their login, and is never opened without its user.
_UNNAMING = (
    "UPDATE model_calls SET realm = NULL WHERE user_id = %(user)s AND starts_with(realm, %(realms)s)",
    "UPDATE agent_revisions SET author = %(alias)s WHERE author = %(name)s",
    "UPDATE sync_sources SET sealed_location = '' WHERE added_by = %(user)s AND NOT by_operator",
)
# A widget puts "user:" before the id that its host site gave.
_VISITORS = """
    FROM users WHERE realm IS NOT NULL AND (%(realm)s::text IS NULL OR lower(realm) = lower(%(realm)s))
    AND (%(id)s::text IS NULL OR external_id = %(id)s OR only_agent_id IS NOT NULL AND external_id = 'user:' || %(id)s)
"""


@dataclass(frozen=True, slots=True)
class Personal:
    """With that of their applications' end users."""

    conversations: int
    files: int
    keys: int
    end_users: int


@dataclass(frozen=True, slots=True)
class Visitor:
    id: int
    name: str
    realm: str
    external_id: str
    created_at: datetime


async def personal(db: Database, user_id: int) -> Personal:
    return (await db.records(Personal, _PERSONAL, {"user": user_id}))[0]


async def owned(db: Database, user: User) -> dict[str, list[str]]:
    """The names of what survives them, by kind."""
    return {kind: names for kind, names in (await db.rows(_OWNED, {"user": user.id}))[0].items() if names}


def check_erasable(user: User, by: Principal) -> None:
    if user.name == users.FIRST_ADMIN:
        raise Conflict(
            Text(
                f"The server's shell acts as “{user.name}”, so that account stays. /user disable shuts it.",
                f"服务器终端以“{user.name}”的身份操作，因此不能清除该账号。可用 /user disable 停用它。",
            )
        )
    if user.id == by.id:
        raise Conflict(Text("You cannot erase yourself. Ask another admin.", "不能清除自己，请由其他管理员操作。"))


def alias_of(user_id: int) -> str:
    """No account can have a name with a slash."""
    return f"erased/{user_id}"


@asynccontextmanager
async def erasing_user(db: Database, blobs: Blobs, user: User) -> AsyncIterator[Database]:
    """Gives the transaction in which they go."""
    # Disabled first: that refuses the last admin, and stops their turns from writing while the rest goes.
    await users.update(db, user, active=False)
    named = {"user": user.id, "name": user.name, "alias": alias_of(user.id)}
    async with _erasing(db, blobs, user.id) as tx:
        for statement in _UNNAMING:
            await tx.execute(statement, named | {"realms": visitors.realm_of_key(user.name, "")})
        yield tx


def erasing_visitor(db: Database, blobs: Blobs, visitor: Visitor) -> AbstractAsyncContextManager[Database]:
    return _erasing(db, blobs, visitor.id)


@asynccontextmanager
async def _erasing(db: Database, blobs: Blobs, user_id: int) -> AsyncIterator[Database]:
    async with db.transaction() as tx:
        yield tx
        await tx.execute(f"DELETE FROM turn_tickets WHERE user_id = {_THEM}", {"user": user_id})
        await tx.execute("DELETE FROM users WHERE id = %s", [user_id])
    await originals.sweep(db, blobs)


async def count_visitors(db: Database, realm: str | None) -> int:
    return int(await db.value(f"SELECT count(*) {_VISITORS}", {"realm": realm, "id": None}))


async def find_visitors(db: Database, realm: str | None, external_id: str | None, rows: slice) -> list[Visitor]:
    """Newest first."""
    return await db.records(
        Visitor,
        f"SELECT id, name, realm, external_id, created_at {_VISITORS}"
        " ORDER BY id DESC LIMIT %(limit)s OFFSET %(offset)s",
        {"realm": realm, "id": external_id, "limit": rows.stop - rows.start, "offset": rows.start},
    )

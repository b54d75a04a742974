"""Knowledge bases."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from sparkx.access import grants
from sparkx.access.grants import Holder, Level, Resource
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.conversations import store
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import checked_name, did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.storage.database import Database

JUST_DELETED = Text("The knowledge base has just been deleted.", "该知识库刚刚已被删除。")

_COLUMNS = "id, coalesce(name, '') AS name, description, connector"


@dataclass(frozen=True, slots=True)
class Base:
    """The base that holds a conversation's dropped files has an empty name. `connector` is a kind of service."""

    id: int
    name: str
    description: str
    connector: str | None = None

    @property
    def resource(self) -> Resource:
        return Resource("kb", self.id)


@dataclass(frozen=True, slots=True)
class Contents:
    documents: int = 0
    chunks: int = 0
    indexing: int = 0
    failed: int = 0


async def create(db: Database, owner: Principal, name: str, description: str = "") -> Base:
    name = checked_name(name)
    async with db.transaction() as tx:
        base = await tx.record(
            Base,
            f"INSERT INTO knowledge_bases (name, description) VALUES (%s, %s) ON CONFLICT DO NOTHING"
            f" RETURNING {_COLUMNS}",
            [name, description],
        )
        if base is None:
            raise _taken(name)
        await grants.grant(tx, base.resource, Holder("user", owner.id, owner.name), Level.OWNER)
    return base


async def ensure_free(db: Database, name: str) -> None:
    if await db.value("SELECT 1 FROM knowledge_bases WHERE lower(name) = lower(%s)", [name := checked_name(name)]):
        raise _taken(name)


def _taken(name: str) -> Conflict:
    return Conflict(
        Text(
            f"A knowledge base named “{name}” exists. Choose another name.", f"已有名为“{name}”的知识库，请换一个名称。"
        )
    )


async def of_conversation(db: Database, owner: Principal, conversation_id: UUID) -> Base:
    """Made on first use."""
    await store.ensure(db, owner, conversation_id)
    base_id = await db.value(
        "INSERT INTO knowledge_bases (conversation_id) VALUES (%s)"
        " ON CONFLICT (conversation_id) DO UPDATE SET description = '' RETURNING id",
        [conversation_id],
    )
    return Base(base_id, "", "")


async def readable(db: Database, scope: Scope, level: Level = Level.READER) -> list[Base]:
    """The named bases on which the scope holds at least `level`."""
    return await db.records(
        Base,
        f"SELECT {_COLUMNS} FROM knowledge_bases WHERE id = ANY(%s) AND name IS NOT NULL ORDER BY lower(name)",
        [[base_id for base_id, held in scope.levels.items() if held >= level]],
    )


async def get(db: Database, scope: Scope, name: str, needed: Level = Level.READER) -> Base:
    """The editor's level is asked for in order to change what a base holds, so a connector refuses it to everyone."""
    base = await db.record(
        Base, f"SELECT {_COLUMNS} FROM knowledge_bases WHERE lower(name) = lower(%s)", [storable(name)]
    )
    if base is None or base.id not in scope.levels:
        missing = Text(f"You have no knowledge base named “{name}”.", f"您没有名为“{name}”的知识库。")
        listing = Text("/kb lists those shared with you.", "可用 /kb 查看与您共享的知识库。")
        known = [each.name for each in await readable(db, scope)]
        raise NotFound(joined([missing, did_you_mean(name, known, listing)]))
    if scope.levels[base.id] < needed:
        raise grants.lacking(needed, base.name)
    return holding_documents(base) if needed == Level.EDITOR else base


def holding_documents(base: Base) -> Base:
    if base.connector:
        raise Conflict(
            Text(
                f"“{base.name}” is read-only: it is searched live in another service, and holds no documents here. "
                "Change them in that service, or use another knowledge base. An admin can change the connection with "
                "/kb reconnect.",
                f"“{base.name}”是只读知识库：它实时检索外部服务，本身不存放文档。请在该服务中修改，或改用其他知识库。"
                "管理员可用 /kb reconnect 更改连接。",
            )
        )
    return base


async def narrow(db: Database, scope: Scope, names: Sequence[str]) -> Scope:
    """With no names, the scope as it is."""
    return scope.narrowed_to({(await get(db, scope, name)).id for name in names}) if names else scope


async def contents(db: Database, scope: Scope) -> dict[int, Contents]:
    """What the scope may see in each of its bases."""
    rows = await db.rows(
        f"""
        SELECT d.kb_id, count(*) AS documents, coalesce(sum(live.chunk_count), 0)::bigint AS chunks,
               count(*) FILTER (WHERE latest.status IN ('queued', 'reading', 'embedding')) AS indexing,
               count(*) FILTER (WHERE latest.status = 'failed') AS failed
        FROM documents d JOIN versions latest ON latest.id = d.latest_version_id
        LEFT JOIN versions live ON live.id = d.live_version_id
        WHERE {visible("d.kb_id", "d.id")} GROUP BY d.kb_id
        """,
        scope.params,
    )
    found = {row.pop("kb_id"): row for row in rows}
    return {base_id: Contents(**found.get(base_id, {})) for base_id in scope.levels}


async def lock(tx: Database, base_id: int) -> bool:
    """Changes to a base's documents and indexes take turns, and take this lock before any other. Readers never wait.

    Returns False if the base is gone.
    """
    return bool(await tx.value("SELECT 1 FROM knowledge_bases WHERE id = %s FOR NO KEY UPDATE", [base_id]))


async def delete(db: Database, base: Base) -> None:
    await db.execute("DELETE FROM knowledge_bases WHERE id = %s", [base.id])

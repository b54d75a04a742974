"""One kind of grant for every resource: a user or a group holds a level on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from sparkx.access import groups, users
from sparkx.access.principal import Principal
from sparkx.core.errors import Forbidden
from sparkx.core.text import Text
from sparkx.storage.database import Database

# These three take the parameters of `viewer()`. A group's members also belong to every group above it.
GROUPS_OF_USER = """(
    WITH RECURSIVE joined (id) AS (
        SELECT group_id FROM group_members WHERE user_id = %(user)s
        UNION SELECT parent_id FROM groups JOIN joined USING (id) WHERE parent_id IS NOT NULL
    ) SELECT id FROM joined
)"""
# For rows of `grants`.
HELD_BY_USER = f"(user_id = %(user)s OR group_id IN {GROUPS_OF_USER})"
# The level held on a row of `agents`, or NULL.
AGENT_LEVEL = f"""CASE
    WHEN %(only_agent)s::int IS NOT NULL THEN CASE WHEN agents.id = %(only_agent)s THEN 1 END
    WHEN %(admin)s OR agents.owner_id = %(user)s THEN %(most)s::int
    WHEN agents.name = 'default' THEN 1
    ELSE coalesce((SELECT max(least(level, %(most)s::int)) FROM grants
                   WHERE resource_kind = 'agent' AND resource_id = agents.id AND {HELD_BY_USER}),
                  CASE WHEN agents.is_example THEN 1 END)
END"""


class Level(IntEnum):
    READER = 1
    EDITOR = 2
    OWNER = 3

    @property
    def label(self) -> Text:
        return (Text("Reader", "可读"), Text("Editor", "可编辑"), Text("Owner", "所有者"))[self - 1]


def lacking(needed: Level, name: str | None) -> Forbidden:
    return Forbidden(
        Text(
            f"That needs the {needed.name.lower()} role on “{name}”. Ask one of its owners.",
            f"此操作需要“{name}”的“{needed.label.zh}”权限，请联系其所有者。",
        )
    )


@dataclass(frozen=True, slots=True)
class Resource:
    kind: Literal["kb", "document", "agent", "mcp", "skill"]
    id: int


@dataclass(frozen=True, slots=True)
class Holder:
    kind: Literal["user", "group"]
    id: int
    name: str

    @property
    def columns(self) -> tuple[int | None, int | None]:
        return (self.id, None) if self.kind == "user" else (None, self.id)


def viewer(principal: Principal) -> dict[str, int | bool | None]:
    """`most` is the highest level that counts: a visitor only ever reads."""
    most = Level.READER if principal.is_visitor else Level.OWNER
    account = principal.account
    return {"user": account.id, "admin": account.is_admin, "most": int(most), "only_agent": principal.only_agent}


async def find_holders(db: Database, user_names: Sequence[str], group_names: Sequence[str]) -> list[Holder]:
    named_users = [await users.get(db, name) for name in user_names]
    named_groups = [await groups.get(db, name) for name in group_names]
    return [Holder("user", user.id, user.name) for user in named_users] + [
        Holder("group", group.id, group.name) for group in named_groups
    ]


async def grant(db: Database, resource: Resource, holder: Holder, level: Level) -> None:
    await db.execute(
        "INSERT INTO grants (resource_kind, resource_id, user_id, group_id, level) VALUES (%s, %s, %s, %s, %s)"
        " ON CONFLICT (resource_kind, resource_id, coalesce(user_id, 0), coalesce(group_id, 0))"
        " DO UPDATE SET level = excluded.level",
        [resource.kind, resource.id, *holder.columns, int(level)],
    )


async def revoke(db: Database, resource: Resource, holder: Holder) -> bool:
    return bool(
        await db.execute(
            "DELETE FROM grants WHERE resource_kind = %s AND resource_id = %s AND (user_id = %s OR group_id = %s)",
            [resource.kind, resource.id, *holder.columns],
        )
    )


async def revoke_all(db: Database, resource: Resource) -> None:
    await db.execute("DELETE FROM grants WHERE resource_kind = %s AND resource_id = %s", [resource.kind, resource.id])


async def level_of(db: Database, principal: Principal, resource: Resource) -> Level | None:
    level = await db.value(
        "SELECT CASE WHEN %(admin)s THEN %(most)s::int ELSE max(least(level, %(most)s::int)) END FROM grants"
        f" WHERE resource_kind = %(kind)s AND resource_id = %(id)s AND {HELD_BY_USER}",
        {"kind": resource.kind, "id": resource.id, **viewer(principal)},
    )
    return Level(level) if level else None


async def held_on(db: Database, resource: Resource) -> dict[Holder, Level]:
    rows = await db.rows(
        """
        SELECT CASE WHEN u.id IS NULL THEN 'group' ELSE 'user' END AS kind,
               coalesce(u.id, g.id) AS id, coalesce(u.name, g.name) AS name, level
        FROM grants LEFT JOIN users u ON u.id = user_id LEFT JOIN groups g ON g.id = group_id
        WHERE resource_kind = %s AND resource_id = %s ORDER BY level DESC, name
        """,
        [resource.kind, resource.id],
    )
    return {Holder(row["kind"], row["id"], row["name"]): Level(row["level"]) for row in rows}

"""Groups of users, which can hold grants."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.storage.database import Database

_SELECT = """
    SELECT id, name,
           ARRAY(SELECT u.name FROM users u JOIN group_members m ON m.user_id = u.id
                 WHERE m.group_id = groups.id ORDER BY u.name) AS members
    FROM groups
"""


@dataclass(frozen=True, slots=True)
class Group:
    id: int
    name: str
    members: list[str]


async def get(db: Database, name: str) -> Group:
    group = await db.record(Group, f"{_SELECT} WHERE lower(name) = lower(%s)", [name])
    if group is None:
        raise NotFound(
            Text(
                f"There is no group named “{name}”. Check the spelling; an admin can add one with /group create.",
                f"没有名为“{name}”的用户组。请检查拼写；管理员可用 /group create 添加。",
            )
        )
    return group


async def every_group(db: Database) -> list[Group]:
    return await db.records(Group, f"{_SELECT} ORDER BY lower(name)")


async def create(db: Database, name: str) -> Group:
    name = checked_name(name)
    if not await db.execute("INSERT INTO groups (name) VALUES (%s) ON CONFLICT DO NOTHING", [name]):
        raise Conflict(
            Text(f"The group “{name}” exists. Choose another name.", f"用户组“{name}”已存在，请换一个名称。")
        )
    return await get(db, name)


async def delete(db: Database, group: Group) -> None:
    await db.execute("DELETE FROM groups WHERE id = %s", [group.id])


async def add_members(db: Database, group: Group, user_ids: Sequence[int]) -> None:
    await db.execute(
        "INSERT INTO group_members (group_id, user_id) SELECT %s, unnest(%s::int[]) ON CONFLICT DO NOTHING",
        [group.id, list(user_ids)],
    )


async def remove_members(db: Database, group: Group, user_ids: Sequence[int]) -> None:
    await db.execute("DELETE FROM group_members WHERE group_id = %s AND user_id = ANY(%s)", [group.id, list(user_ids)])

"""Groups of users, which can hold grants. They nest as departments do, and a name is unique in the whole tree."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sparkx.core.errors import Conflict, InvalidInput, NotFound
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.storage.database import Database

DEEPEST = 16
TOO_DEEP = Text(
    f"Groups nest up to {DEEPEST} levels deep. Choose a parent that is higher up.",
    f"用户组最多嵌套 {DEEPEST} 层，请选择更高层的上级。",
)

_SELECT = """
    SELECT id, name, parent_id,
           ARRAY(SELECT u.name FROM users u JOIN group_members m ON m.user_id = u.id
                 WHERE m.group_id = groups.id ORDER BY u.name) AS members
    FROM groups
"""


@dataclass(frozen=True, slots=True)
class Group:
    """`members` are its own, without those of the groups below it."""

    id: int
    name: str
    parent_id: int | None
    members: list[str]


@dataclass(frozen=True, slots=True)
class Tree:
    groups: Mapping[int, Group]

    def path(self, group_id: int | None) -> list[Group]:
        """From the top down to that group."""
        upwards = []
        while group_id is not None:
            upwards.append(self.groups[group_id])
            group_id = upwards[-1].parent_id
        return upwards[::-1]

    def names(self, group_id: int | None) -> list[str]:
        return [each.name for each in self.path(group_id)]

    def children(self, group_id: int) -> list[Group]:
        return [each for each in self.groups.values() if each.parent_id == group_id]

    def in_order(self) -> list[Group]:
        """Each group is followed by those below it."""
        return sorted(self.groups.values(), key=lambda group: [name.lower() for name in self.names(group.id)])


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


async def tree(db: Database) -> Tree:
    return Tree({group.id: group for group in await every_group(db)})


@asynccontextmanager
async def reshaping(db: Database) -> AsyncIterator[Database]:
    """Changes to the tree take turns, or two moves that are each sound could close a circle. Readers never wait."""
    async with db.transaction() as tx:
        await tx.execute("LOCK TABLE groups IN SHARE ROW EXCLUSIVE MODE")
        yield tx


async def create(db: Database, name: str, parent: str | None = None) -> Group:
    name = checked_name(name)
    async with reshaping(db) as tx:
        parent_id = (await get(tx, parent)).id if parent else None
        if await _depth(tx, parent_id) >= DEEPEST:
            raise InvalidInput(TOO_DEEP)
        if not await tx.execute(
            "INSERT INTO groups (name, parent_id) VALUES (%s, %s) ON CONFLICT DO NOTHING", [name, parent_id]
        ):
            raise Conflict(
                Text(f"The group “{name}” exists. Choose another name.", f"用户组“{name}”已存在，请换一个名称。")
            )
        return await get(tx, name)


async def move(db: Database, name: str, parent: str | None) -> tuple[list[str], list[str]]:
    """With no `parent`, to the top. Returns its path before and after."""
    async with reshaping(db) as tx:
        group, before = await get(tx, name), await tree(tx)
        parent_id = (await get(tx, parent)).id if parent else None
        if group in before.path(parent_id):
            raise Conflict(
                Text(
                    f"“{group.name}” cannot go under itself or a group below it. Choose another parent.",
                    f"“{group.name}”不能移到自身或其下级之下，请选择其他上级。",
                )
            )
        await tx.execute("UPDATE groups SET parent_id = %s WHERE id = %s", [parent_id, group.id])
        after = await tree(tx)
        if any(len(after.path(each)) > DEEPEST for each in after.groups):
            raise InvalidInput(TOO_DEEP)
    return before.names(group.id), after.names(group.id)


async def delete(db: Database, group: Group) -> None:
    """Its children take its place, so they keep what comes from above it and gain nothing."""
    async with reshaping(db) as tx:
        await tx.execute(
            "UPDATE groups SET parent_id = (SELECT parent_id FROM groups WHERE id = %(id)s) WHERE parent_id = %(id)s",
            {"id": group.id},
        )
        await tx.execute("DELETE FROM groups WHERE id = %s", [group.id])


async def add_members(db: Database, group: Group, user_ids: Sequence[int]) -> None:
    """A membership that single sign-on gave then stays, whatever the provider says later."""
    await db.execute(
        "INSERT INTO group_members (group_id, user_id) SELECT %s, unnest(%s::int[])"
        " ON CONFLICT (group_id, user_id) DO UPDATE SET from_provider = false",
        [group.id, sorted(set(user_ids))],
    )


async def remove_members(db: Database, group: Group, user_ids: Sequence[int]) -> None:
    await db.execute("DELETE FROM group_members WHERE group_id = %s AND user_id = ANY(%s)", [group.id, list(user_ids)])


async def _depth(db: Database, group_id: int | None) -> int:
    return int(
        await db.value(
            "WITH RECURSIVE above AS (SELECT id, parent_id FROM groups WHERE id = %s"
            " UNION SELECT g.id, g.parent_id FROM groups g JOIN above ON g.id = above.parent_id)"
            " SELECT count(*) FROM above",
            [group_id],
        )
    )

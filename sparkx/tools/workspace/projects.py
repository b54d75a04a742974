"""A person's projects. Nobody else reaches them, not even an admin."""

from dataclasses import dataclass

from psycopg.errors import UniqueViolation

from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.names import checked_name, did_you_mean
from sparkx.core.text import Text, joined
from sparkx.storage.database import Database

FIRST_NAME = "main"
# Each has a quota of its own, so this bounds what one person can store.
MOST_PROJECTS = 50
GONE = Text("That project is not there. /project lists yours.", "该项目不存在。可用 /project 查看您的项目。")


@dataclass(frozen=True)
class Project:
    id: int
    name: str


@dataclass(frozen=True)
class Summary(Project):
    files: int
    size: int


async def current(db: Database, principal: Principal) -> Project:
    """The one chosen last. Whoever has none gets one."""
    query = "SELECT id, name FROM projects WHERE user_id = %s ORDER BY chosen_at DESC, id DESC LIMIT 1"
    while not (project := await db.record(Project, query, [principal.id])):
        await db.execute(
            "INSERT INTO projects (user_id, name) VALUES (%s, %s) ON CONFLICT DO NOTHING", [principal.id, FIRST_NAME]
        )
    return project


async def every(db: Database, principal: Principal) -> list[Summary]:
    await current(db, principal)
    return await db.records(
        Summary,
        "SELECT id, name, count(path) AS files, coalesce(sum(size), 0)::bigint AS size"
        " FROM projects LEFT JOIN workspace_files ON project_id = id WHERE user_id = %s GROUP BY id ORDER BY id",
        [principal.id],
    )


async def get(db: Database, principal: Principal, name: str) -> Summary:
    by_name = {project.name.lower(): project for project in await every(db, principal)}
    if project := by_name.get(checked_name(name).lower()):
        return project
    otherwise = Text("/project lists yours.", "可用 /project 查看您的项目。")
    hint = did_you_mean(name, [project.name for project in by_name.values()], otherwise)
    raise NotFound(joined([Text(f"You have no project “{name}”.", f"您没有“{name}”这个项目。"), hint]))


async def chosen(db: Database, principal: Principal, name: str | None) -> Project:
    """Without a name, the current one."""
    return await get(db, principal, name) if name else await current(db, principal)


async def owned(db: Database, principal: Principal, project_id: int) -> Project:
    query = "SELECT id, name FROM projects WHERE user_id = %s AND id = %s"
    if project := await db.record(Project, query, [principal.id, project_id]):
        return project
    raise NotFound(GONE)


async def create(db: Database, principal: Principal, name: str) -> Project:
    """It becomes the current one."""
    name = checked_name(name)
    if len(await every(db, principal)) >= MOST_PROJECTS:
        raise Conflict(
            Text(
                f"You have {MOST_PROJECTS} projects, which is the most. Delete one first.",
                f"您已有 {MOST_PROJECTS} 个项目，已达上限。请先删除一个。",
            )
        )
    query = "INSERT INTO projects (user_id, name) VALUES (%s, %s) ON CONFLICT DO NOTHING RETURNING id, name"
    if project := await db.record(Project, query, [principal.id, name]):
        return project
    raise _taken(name)


async def switch(db: Database, project: Project) -> None:
    await db.execute("UPDATE projects SET chosen_at = clock_timestamp() WHERE id = %s", [project.id])


async def rename(db: Database, project: Project, name: str) -> Project:
    name = checked_name(name)
    try:
        await db.execute("UPDATE projects SET name = %s WHERE id = %s", [name, project.id])
    except UniqueViolation:
        raise _taken(name) from None
    return Project(project.id, name)


async def delete(db: Database, project: Project) -> None:
    await db.execute("DELETE FROM projects WHERE id = %s", [project.id])


def _taken(name: str) -> Conflict:
    return Conflict(
        Text(f"You already have a project “{name}”. Choose another name.", f"您已有名为“{name}”的项目。请换一个名称。")
    )

"""Skills as rows, and who may use and change them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sparkx.access import grants, publications
from sparkx.access.grants import HELD_BY_USER, Holder, Level, Resource
from sparkx.access.principal import Principal
from sparkx.core.errors import Conflict, Forbidden, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.storage.database import Database
from sparkx.tools.skills.manifest import usable_name
from sparkx.tools.skills.packages import Package


@dataclass(frozen=True)
class Skill:
    id: int
    name: str
    description: str
    updated_at: datetime

    @property
    def resource(self) -> Resource:
        return Resource("skill", self.id)


async def every(db: Database) -> list[Skill]:
    return await db.records(Skill, "SELECT id, name, description, updated_at FROM skills ORDER BY name")


async def held(db: Database, principal: Principal, level: Level = Level.READER) -> list[Skill]:
    ids: Collection[int] | None = await publications.reachable(db, principal, "skill")
    if ids and level > Level.READER:
        ids = await db.column(
            f"SELECT resource_id FROM grants WHERE resource_kind = 'skill' AND level >= %(level)s AND {HELD_BY_USER}",
            {"user": principal.id, "level": int(level)},
        )
    return [skill for skill in await every(db) if ids is None or skill.id in ids]


async def get(db: Database, principal: Principal, name: str, level: Level = Level.READER) -> Skill:
    visible = {skill.name: skill for skill in await held(db, principal)}
    if not (skill := visible.get(usable_name(name))):
        unknown = Text(f"There is no skill “{name}”.", f"没有名为“{name}”的技能。")
        advice = did_you_mean(name, visible, Text("/skill lists them.", "可用 /skill 查看全部技能。"))
        raise NotFound(joined([unknown, advice]))
    if level > Level.READER and skill not in await held(db, principal, level):
        raise Forbidden(
            Text(
                f"That needs the {level.label.en.lower()} role on “{skill.name}”. Ask its owner.",
                f"此操作需要对“{skill.name}”拥有“{level.label.zh}”权限，请联系其所有者。",
            )
        )
    return skill


async def save(tx: Database, principal: Principal, package: Package, *, replace: bool) -> bool:
    """Says whether it replaced one, which keeps its grants and its agents. Call it in a transaction."""
    manifest = package.manifest
    values = [manifest.description, manifest.instructions, manifest.name]
    skill_id = await tx.value(
        "INSERT INTO skills (description, instructions, name) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING RETURNING id",
        values,
    )
    if is_new := skill_id is not None:
        await grants.grant(tx, Resource("skill", skill_id), Holder("user", principal.id, principal.name), Level.OWNER)
    else:
        may_change = manifest.name in [skill.name for skill in await held(tx, principal, Level.EDITOR)]
        if not (replace and may_change):
            raise _taken(manifest.name, may_change)
        skill_id = await tx.value(
            "UPDATE skills SET description = %s, instructions = %s, updated_at = now() WHERE name = %s RETURNING id",
            values,
        )
        await tx.execute("DELETE FROM skill_files WHERE skill_id = %s", [skill_id])
    await tx.copy("COPY skill_files FROM STDIN", [(skill_id, *file) for file in package.files.items()])
    return not is_new


async def delete(db: Database, skill: Skill) -> None:
    await db.execute("DELETE FROM skills WHERE id = %s", [skill.id])


async def instructions_of(db: Database, skill: Skill) -> str:
    instructions: str | None = await db.value("SELECT instructions FROM skills WHERE id = %s", [skill.id])
    if instructions is None:
        raise NotFound(Text(f"The skill “{skill.name}” has been deleted.", f"技能“{skill.name}”已被删除。"))
    return instructions


async def sizes_of(db: Database, skill: Skill) -> dict[str, int]:
    query = 'SELECT path, length(content) FROM skill_files WHERE skill_id = %s ORDER BY path COLLATE "C"'
    return dict(await db.tuples(query, [skill.id]))


async def files_of(db: Database, skill: Skill, paths: Collection[str]) -> dict[str, bytes]:
    query = "SELECT path, content FROM skill_files WHERE skill_id = %s AND path = ANY(%s)"
    return dict(await db.tuples(query, [skill.id, list(paths)]))


def _taken(name: str, may_change: bool) -> Conflict:
    taken = Text(f"There is already a skill “{name}”.", f"已存在名为“{name}”的技能。")
    replace = Text("To replace it, use /skill add --replace.", "如需替换，请使用 /skill add --replace。")
    rename = Text("You may not change it, so give yours another name.", "您无权修改它，请为您的技能换一个名称。")
    return Conflict(joined([taken, replace if may_change else rename]))

"""/skill: instructions and scripts that an agent loads when a task calls for them."""

import asyncio
import math
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.agents import revisions
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, DETAILS, NAME, Page, PageNumber, one_line
from sparkx.commands.events import AskFiles, Button, Confirm, Result, Row, Table, Tone
from sparkx.commands.holders import holder_tables
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.commands.server_paths import require_shell_for
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.tools.skills import store
from sparkx.tools.skills.packages import Package, packages_in
from sparkx.tools.skills.store import Skill

commands = Noun("skill", Text("Skills that agents load on demand", "智能体按需加载的技能"), "graduation-cap")

_DESCRIPTION = Text("Description", "描述")
_ADD = Button(Text("Add a skill", "添加技能"), "skill add", "primary")
_CHOOSE_FILE = Text("Choose a zip of a skill's folder, or a SKILL.md.", "请选择技能文件夹的 zip 压缩包，或 SKILL.md。")
_GIVE_PATH = Text("Give a skill's folder, a zip of it, or a SKILL.md.", "请提供技能文件夹、其 zip 压缩包或 SKILL.md。")
_NONE_YET = Text(
    "You have no skills yet. A skill is a SKILL.md with instructions for one kind of task, and any scripts it needs.",
    "您还没有技能。技能由一份说明某类任务做法的 SKILL.md 及其所需脚本组成。",
)


async def _skill_names(call: Call) -> list[str]:
    return [skill.name for skill in await store.held(call.db, call.principal)]


SkillName = Annotated[str, Ask(Text("Skill", "技能"), choices=_skill_names)]


@commands.verb("list", Text("List skills", "列出技能"), role="member", changes=False)
async def list_skills(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await store.held(call.db, call.principal)
    shown = Page.of(call, page, len(every), "skill list")
    rows = [Row([skill.name, one_line(skill.description)], [_details(skill.name)]) for skill in every[shown.rows]]
    return Result(
        "" if every else _NONE_YET,
        {"skills": [{"name": skill.name, "description": skill.description} for skill in every[shown.rows]]},
        title=Text("Skills", "技能"),
        tables=[Table([NAME, _DESCRIPTION], rows)] if rows else [],
        buttons=[*shown.buttons, *[_ADD] * call.principal.has_role("editor")],
    )


@commands.verb(
    "add", Text("Add skills from a folder, a zip or a SKILL.md", "从文件夹、zip 或 SKILL.md 添加技能"), role="editor"
)
async def add(
    call: Call,
    path: Annotated[Sequence[str], Ask(Text("Path", "路径"), in_form=False)] = (),
    *,
    replace: Annotated[bool, Ask(Text("Replace skills of the same name", "替换同名技能"))] = False,
) -> Result | AskFiles:
    if not (packages := await _given(call, path)):
        if call.door != "chat":
            raise InvalidInput(_GIVE_PATH)
        return AskFiles(_CHOOSE_FILE, call.line)
    async with call.db.transaction() as tx:
        replaced = [await store.save(tx, call.principal, package, replace=replace) for package in packages]
    rows = [_added_row(package, was_there) for package, was_there in zip(packages, replaced, strict=True)]
    first = packages[0].manifest.name
    return Result(
        Text(
            f"Saved {counted(len(packages), 'skill')}. To give an agent one: /agent set AGENT skills={first}",
            f"已保存 {len(packages)} 个技能。让智能体使用技能：/agent set 智能体 skills={first}",
        ),
        {"skills": [_added_data(package, was_there) for package, was_there in zip(packages, replaced, strict=True)]},
        tone="success",
        tables=[Table([NAME, Text("Result", "结果")], rows)],
    )


@commands.verb("show", Text("Show a skill and its files", "查看技能及其文件"), role="member", changes=False)
async def show(call: Call, name: SkillName) -> Result:
    skill = await store.get(call.db, call.principal, name)
    instructions, sizes = await store.instructions_of(call.db, skill), await store.sizes_of(call.db, skill)
    facts = [Row([Text("Updated", "更新日期"), f"{skill.updated_at:%Y-%m-%d}"])]
    if sizes and await call.services.tools.sandbox.problem():
        off = Text("They cannot run: the sandbox is off. See /status.", "沙箱已关闭，脚本无法运行。详见 /status。")
        facts.append(Row([Text("Scripts", "脚本"), off], tone="warning"))
    rows = [Row([path, f"{math.ceil(size / 1024):,} KB"]) for path, size in sizes.items()]
    files = Table([NAME, Text("Size", "大小")], rows, Text("Files", "文件"), folded=len(rows) > 10)
    return Result(
        skill.description,
        {"name": skill.name, "description": skill.description, "instructions": instructions, "files": list(sizes)},
        title=skill.name,
        tables=[Table([], facts), *[files] * bool(rows), *await holder_tables(call, skill.resource, skill.name)],
        body=instructions,
        buttons=await _changing_buttons(call, skill),
    )


@commands.verb("delete", Text("Delete a skill", "删除技能"), role="editor")
async def delete(call: Call, name: SkillName, *, yes: Yes = False) -> Result | Confirm:
    skill = await store.get(call.db, call.principal, name, Level.OWNER)
    if not yes:
        return call.confirm(
            Text(
                f"Delete the skill “{skill.name}”? Agents that have it can no longer load it.",
                f"要删除技能“{skill.name}”吗？使用它的智能体将无法再加载。",
            )
        )
    async with call.db.transaction() as tx:
        await store.delete(tx, skill)
        await revisions.drop_skill(tx, skill.name, call.principal.name)
    return Result(Text(f"Deleted “{skill.name}”.", f"已删除“{skill.name}”。"), {"name": skill.name}, tone="success")


async def _given(call: Call, paths: Sequence[str]) -> list[Package]:
    require_shell_for(call, paths)
    given = [(each.path, each.name) for each in call.attachments] + [(_expanded(path), path) for path in paths]
    packages = [package for path, name in given for package in await asyncio.to_thread(packages_in, path, name)]
    for name, count in Counter(package.manifest.name for package in packages).items():
        if count > 1:
            raise InvalidInput(
                Text(f"{count} skills are called “{name}”. Keep one.", f"有 {count} 个技能都叫“{name}”，请只保留一个。")
            )
    return packages


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))


def _details(name: str) -> Button:
    return Button(DETAILS, command_line("skill show", name))


def _added_row(package: Package, was_there: bool) -> Row:
    manifest, files = package.manifest, len(package.files) + 1
    done = Text("Replaced", "已替换") if was_there else Text("Added", "已添加")
    outcome = Text(f"{done.en}, with {counted(files, 'file')}.", f"{done.zh}，共 {files} 个文件。")
    tone: Tone = "warning" if manifest.warnings else "plain"
    return Row([manifest.name, joined([outcome, *manifest.warnings])], [_details(manifest.name)], tone)


def _added_data(package: Package, was_there: bool) -> dict[str, object]:
    manifest = package.manifest
    warnings = [warning.en for warning in manifest.warnings]
    return {"name": manifest.name, "description": manifest.description, "replaced": was_there, "warnings": warnings}


async def _changing_buttons(call: Call, skill: Skill) -> list[Button]:
    if not call.principal.has_role("editor"):
        return []
    buttons = {
        Level.EDITOR: Button(Text("Replace", "替换"), "skill add --replace"),
        Level.OWNER: Button(DELETE, command_line("skill delete", skill.name), "danger"),
    }
    return [button for level, button in buttons.items() if skill in await store.held(call.db, call.principal, level)]

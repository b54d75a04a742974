"""/project: each has a workspace of its own, and belongs to one person."""

from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, NAME, NewName, Page, PageNumber
from sparkx.commands.events import Button, Confirm, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, counted
from sparkx.knowledge import originals
from sparkx.tools.workspace import projects
from sparkx.tools.workspace.projects import Project, Summary

commands = Noun("project", Text("Your projects", "我的项目"), "folder-kanban")

PROJECT = Text("Project", "项目")
FILES = Text("Files", "文件")
SIZE = Text("Size", "大小")


async def _project_names(call: Call) -> list[str]:
    return [project.name for project in await projects.every(call.db, call.principal)]


ProjectName = Annotated[str, Ask(PROJECT, choices=_project_names)]


def size_label(size: int) -> str:
    if size < 1024:
        return f"{size} B"
    return f"{size / 1024:,.1f} KB" if size < 1024**2 else f"{size / 1024**2:,.1f} MB"


@commands.verb("list", Text("List your projects", "列出我的项目"), role="member", changes=False)
async def list_projects(call: Call, *, page: PageNumber | None = None) -> Result:
    every, current = await projects.every(call.db, call.principal), await projects.current(call.db, call.principal)
    shown = Page.of(call, page, len(every), "project list")
    listed = every[shown.rows]
    return Result(
        Text(
            f"You are working in “{current.name}”. Each project has its own files, which no other user can see.",
            f"当前项目是“{current.name}”。每个项目都有各自的文件，其他用户看不到。",
        ),
        {"current": current.name, "projects": [{"name": p.name, "files": p.files, "size": p.size} for p in listed]},
        title=commands.summary,
        tables=[Table([NAME, FILES, SIZE, ""], [_row(each, each.id == current.id) for each in listed])],
        buttons=[*shown.buttons, Button(Text("New project", "新建项目"), "project create", "primary")],
    )


@commands.verb("create", Text("Create a project and switch to it", "新建项目并切换过去"), role="member", personal=True)
async def create(call: Call, name: NewName) -> Result:
    project = await projects.create(call.db, call.principal, name)
    return _done(
        Text(f"Created “{project.name}”. You are now working in it.", f"已创建“{project.name}”，并切换到该项目。"),
        project,
    )


@commands.verb("switch", Text("Work in another project", "切换到另一个项目"), role="member", personal=True)
async def switch(call: Call, name: ProjectName) -> Result:
    project = await projects.get(call.db, call.principal, name)
    await projects.switch(call.db, project)
    return _done(Text(f"You are now working in “{project.name}”.", f"已切换到“{project.name}”。"), project)


@commands.verb("rename", Text("Rename a project", "重命名项目"), role="member", personal=True)
async def rename(call: Call, name: ProjectName, new_name: Annotated[str, Ask(Text("New name", "新名称"))]) -> Result:
    old = await projects.get(call.db, call.principal, name)
    new = await projects.rename(call.db, old, new_name)
    return _done(Text(f"Renamed “{old.name}” to “{new.name}”.", f"已将“{old.name}”重命名为“{new.name}”。"), new)


@commands.verb("delete", Text("Delete a project and its files", "删除项目及其文件"), role="member", personal=True)
async def delete(call: Call, name: ProjectName, *, yes: Yes = False) -> Result | Confirm:
    project = await projects.get(call.db, call.principal, name)
    if not yes:
        return call.confirm(
            Text(
                f"Delete “{project.name}” and its {counted(project.files, 'file')}? This cannot be undone.",
                f"要删除“{project.name}”及其 {project.files} 个文件吗？此操作无法撤销。",
            )
        )
    await projects.delete(call.db, project)
    await originals.sweep(call.db, call.services.blobs)
    current = await projects.current(call.db, call.principal)
    return Result(
        Text(
            f"Deleted “{project.name}”. You are working in “{current.name}”.",
            f"已删除“{project.name}”。当前项目是“{current.name}”。",
        ),
        {"name": project.name, "current": current.name},
        tone="success",
    )


def _row(project: Summary, is_current: bool) -> Row:
    switching = Button(Text("Switch", "切换"), command_line("project switch", project.name))
    buttons = [
        *([] if is_current else [switching]),
        _files_button(project),
        Button(Text("Rename", "重命名"), command_line("project rename", project.name)),
        Button(DELETE, command_line("project delete", project.name), "danger"),
    ]
    state = Text("Current", "当前") if is_current else ""
    return Row([project.name, f"{project.files:,}", size_label(project.size), state], buttons)


def _files_button(project: Project) -> Button:
    return Button(FILES, command_line("files list", project=project.name))


def _done(text: Text, project: Project) -> Result:
    return Result(text, {"name": project.name}, tone="success", buttons=[_files_button(project)])

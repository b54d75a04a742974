"""/files: the workspace of a project. Buttons name their project, so an old card still means the same file."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, Page, PageNumber
from sparkx.commands.events import AskFiles, Button, Confirm, Download, Picture, Result, Row, Table
from sparkx.commands.files_on_disk import absolute, files_to_add
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.project import FILES, PROJECT, SIZE, size_label
from sparkx.commands.registry import Noun
from sparkx.commands.saving import Overwrite, new_file
from sparkx.commands.server_paths import require_shell_for
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge import originals
from sparkx.tools.workspace import projects, serving
from sparkx.tools.workspace.files import File, Workspace
from sparkx.tools.workspace.preview import Grid, Passage, preview
from sparkx.tools.workspace.projects import Project

commands = Noun("files", Text("The files of your project", "项目中的文件"), "folder-open")

_FILE = Text("File", "文件")
_MOST_NAMED = 5
_ONLY_THE_START = Text(
    "Only the start is shown. Download it to see the rest.", "只显示了开头部分，完整内容请下载查看。"
)
_NO_PREVIEW = Text("This kind of file has no preview. Download it to open it.", "此类文件无法预览，请下载后打开。")

FilePath = Annotated[str, Ask(_FILE, rest=True)]
Folder = Annotated[str, Ask(Text("Folder", "文件夹"), in_form=False)]
InProject = Annotated[str, Ask(PROJECT, in_form=False)]


@commands.verb("list", Text("List your project's files", "列出项目中的文件"), role="member", changes=False)
async def list_files(
    call: Call, folder: Folder = "", *, project: InProject | None = None, page: PageNumber | None = None
) -> Result:
    chosen, workspace = await _open(call, project)
    files = await workspace.list(folder)
    again = command_line("files list", *([folder] if folder else []), project=chosen.name)
    shown = Page.of(call, page, len(files), again)
    rows = [_row(chosen, file) for file in files[shown.rows]]
    size, most = size_label(sum(file.size for file in files)), f"{workspace.quota.megabytes:,} MB"
    used = Text(
        f"{counted(len(files), 'file')}, {size}. A project may hold {most}.",
        f"共 {len(files)} 个文件，{size}。每个项目最多 {most}。",
    )
    empty = Text(
        "There are no files here yet. What you add, and what agents write, is kept across conversations.",
        "这里还没有文件。您添加的文件和智能体写入的文件会跨对话保留。",
    )
    adding = command_line("files add", folder=folder or None, project=chosen.name)
    return Result(
        used if files else empty,
        {"project": chosen.name, "files": [_facts(file) for file in files[shown.rows]]},
        title=Text(f"Files in “{chosen.name}”", f"“{chosen.name}”中的文件"),
        tables=[Table([_FILE, SIZE, Text("Changed", "修改日期")], rows)] if rows else [],
        buttons=[
            *shown.buttons,
            Button(Text("Add files", "添加文件"), adding, "primary"),
            Button(Text("Projects", "项目"), "project list"),
        ],
    )


@commands.verb("show", Text("Preview a file", "预览文件"), role="member", changes=False)
async def show(call: Call, path: FilePath, *, project: InProject | None = None) -> Result:
    chosen, workspace = await _open(call, project)
    file = await workspace.get(path)
    card = replace(_card(chosen, file), buttons=[_delete_button(chosen, file)])
    if serving.picture_type(file.path) and call.door == "chat":
        return replace(card, picture=Picture(serving.address(chosen.id, file.path), file.path))
    seen = await asyncio.to_thread(preview, file.path, await call.services.blobs.fetch(file.digest))
    if seen is None:
        return replace(card, text=joined([card.text, _NO_PREVIEW], " · ", " · "))
    card = _with_preview(card, seen)
    return replace(card, text=joined([card.text, _ONLY_THE_START], " · ", " · ")) if seen.is_cut else card


@commands.verb(
    "add", Text("Add files to your project", "向项目添加文件"), role="member", doors=("chat", "shell"), personal=True
)
async def add(
    call: Call,
    path: Annotated[Sequence[str], Ask(_FILE, in_form=False)] = (),
    *,
    folder: Folder = "",
    project: InProject | None = None,
    yes: Yes = False,
) -> Result | Confirm | AskFiles:
    require_shell_for(call, path)
    chosen, workspace = await _open(call, project)
    if not path and not call.attachments:
        if call.door == "shell":
            raise InvalidInput(Text("Name the files or folders to add.", "请给出要添加的文件或文件夹。"))
        prompt = Text(f"Choose the files to add to “{chosen.name}”.", f"请选择要添加到“{chosen.name}”的文件。")
        return AskFiles(prompt, _pinned(call, chosen, project))
    sources = await asyncio.to_thread(files_to_add, call.services.settings, call.attachments, path, folder)
    if not yes and (taken := [file.path for file in await workspace.list() if file.path in sources]):
        names = ", ".join(taken[:_MOST_NAMED]) + ("…" if len(taken) > _MOST_NAMED else "")
        question = Text(
            f"Replace {counted(len(taken), 'file')} in “{chosen.name}” ({names})?",
            f"要替换“{chosen.name}”中的 {len(taken)} 个同名文件（{names}）吗？",
        )
        return Confirm(question, f"{_pinned(call, chosen, project)} --yes")
    await workspace.add(sources)
    return Result(
        Text(
            f"Added {counted(len(sources), 'file')} to “{chosen.name}”.",
            f"已向“{chosen.name}”添加 {len(sources)} 个文件。",
        ),
        {"project": chosen.name, "added": sorted(sources)},
        tone="success",
        buttons=[Button(FILES, command_line("files list", project=chosen.name))],
    )


@commands.verb("download", Text("Download a file", "下载文件"), role="member", changes=False)
async def download(
    call: Call,
    path: FilePath,
    *,
    to: Annotated[str | None, Ask(Text("Save as", "另存为"), in_form=False)] = None,
    project: InProject | None = None,
    yes: Overwrite = False,
) -> Result:
    require_shell_for(call, to)
    chosen, workspace = await _open(call, project)
    file = await workspace.get(path)
    if call.door != "shell":
        return _card(chosen, file)
    blob = await call.services.blobs.fetch(file.digest)
    saved = await asyncio.to_thread(_save_as, blob, to or ".", PurePosixPath(file.path).name, yes)
    return Result(Text(f"Saved {saved}.", f"已保存到 {saved}。"), _facts(file) | {"file": str(saved)}, tone="success")


@commands.verb("delete", Text("Delete a file", "删除文件"), role="member", personal=True)
async def delete(call: Call, path: FilePath, *, project: InProject | None = None, yes: Yes = False) -> Result | Confirm:
    chosen, workspace = await _open(call, project)
    file = await workspace.get(path)
    if not yes:
        question = Text(
            f"Delete “{file.path}” from “{chosen.name}”? This cannot be undone.",
            f"要从“{chosen.name}”中删除“{file.path}”吗？此操作无法撤销。",
        )
        return Confirm(question, f"{_pinned(call, chosen, project)} --yes")
    await workspace.delete(file.path)
    await originals.sweep(call.db, call.services.blobs)
    return Result(Text(f"Deleted “{file.path}”.", f"已删除“{file.path}”。"), {"path": file.path}, tone="success")


async def _open(call: Call, name: str | None) -> tuple[Project, Workspace]:
    project = await projects.chosen(call.db, call.principal, name)
    return project, call.services.tools.workspace(project.id)


def _pinned(call: Call, chosen: Project, typed: str | None) -> str:
    """The same line for later, when another project may be the current one."""
    return call.line if typed else command_line(call.line, project=chosen.name)


def _save_as(blob: Path, location: str, name: str, overwrite: bool) -> Path:
    """In a folder it is called `name`."""
    if os.path.isdir(absolute(location)):
        location = str(absolute(location) / name)
    with new_file(location, overwrite=overwrite) as copy, blob.open("rb") as content:
        shutil.copyfileobj(content, copy)
    return absolute(location)


def _facts(file: File) -> dict[str, Any]:
    return {"path": file.path, "size": file.size, "sha256": file.digest, "updated_at": file.updated_at.isoformat()}


def _row(project: Project, file: File) -> Row:
    showing = Button(Text("Preview", "预览"), command_line("files show", file.path, project=project.name))
    cells = [file.path, size_label(file.size), f"{file.updated_at:%Y-%m-%d}"]
    return Row(cells, [showing, _delete_button(project, file)], download=_download(project, file))


def _card(project: Project, file: File) -> Result:
    url = f"/api/v1/files/{quote(file.path)}?{urlencode({'project': project.name})}"
    return Result(size_label(file.size), _facts(file) | {"url": url}, file.path, download=_download(project, file))


def _with_preview(card: Result, seen: Passage | Grid) -> Result:
    data = {**card.data, "is_cut": seen.is_cut}
    if isinstance(seen, Passage):
        return replace(card, data=data | {"text": seen.text}, body=seen.text)
    table = Table(seen.columns, [Row(cells) for cells in seen.rows], seen.title)
    return replace(card, data=data | {"columns": seen.columns, "rows": seen.rows}, tables=[table])


def _download(project: Project, file: File) -> Download:
    return Download(serving.address(project.id, file.path, download=True))


def _delete_button(project: Project, file: File) -> Button:
    return Button(DELETE, command_line("files delete", file.path, project=project.name), "danger")

"""files.list, files.read, files.write and files.edit."""

import asyncio
from collections.abc import Callable, Sequence

from sparkx.core.errors import TooLarge
from sparkx.core.text import Text, counted
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters
from sparkx.tools.workspace.files import File, Workspace
from sparkx.tools.workspace.text import replaced, text_of

PAGE_CHARACTERS = 4000
# A file is decoded whole for each page, in the server's own process.
LARGEST_TEXT_MB = 20

_PATH = "The file's path, such as notes/plan.md."
_OFFSET = {"type": "integer", "minimum": 0, "description": "The character to start at. Default: 0."}


class FileTools:
    def __init__(self, workspace: Callable[[int], Workspace]) -> None:
        self._workspace = workspace

    async def tools(self) -> Sequence[Tool]:
        folder = {"type": "string", "description": "List only this folder."}
        return [
            Tool(
                "files.list",
                "List the files in the user's workspace, with their sizes.",
                parameters({}, folder=folder, offset=_OFFSET),
                self._list,
                safe=True,
                idempotent=True,
                in_order=True,
                summary=Text("List the workspace's files", "列出工作区的文件"),
            ),
            Tool(
                "files.read",
                "Read a text file in the workspace. A long file comes one part at a time.",
                parameters({"path": _PATH}, offset=_OFFSET),
                self._read,
                safe=True,
                idempotent=True,
                in_order=True,
                summary=Text("Read a file in the workspace", "读取工作区中的文件"),
            ),
            Tool(
                "files.write",
                "Save a text file in the workspace. It replaces any file at that path.",
                parameters({"path": _PATH, "content": "The whole text of the file."}),
                self._write,
                in_order=True,
                summary=Text("Write a file in the workspace", "在工作区中写入文件"),
            ),
            Tool(
                "files.edit",
                "Change part of a text file in the workspace, by replacing one exact text.",
                parameters(
                    {"path": _PATH, "old": "Text that is in the file exactly once.", "new": "The text to put there."}
                ),
                self._edit,
                in_order=True,
                summary=Text("Change part of a file in the workspace", "修改工作区中文件的一部分"),
            ),
        ]

    async def _list(self, context: Context, arguments: Arguments) -> Output:
        files = await self._workspace(context.project_id).list(arguments.get("folder") or "")
        listing = "\n".join(map(_described, files))
        return _page(listing or "There are no files here.", arguments, "files.list")

    async def _read(self, context: Context, arguments: Arguments) -> Output:
        workspace = self._workspace(context.project_id)
        file = _not_huge(await workspace.get(arguments["path"]))
        text = await asyncio.to_thread(text_of, await workspace.read(file.path))
        if text is None:
            return Output(f"{_described(file)} is a binary file, so it cannot be read as text.", is_error=True)
        return _page(text or "[The file is empty.]", arguments, "files.read")

    async def _write(self, context: Context, arguments: Arguments) -> Output:
        data = arguments["content"].encode(errors="replace")
        file = await self._workspace(context.project_id).write(arguments["path"], data)
        return Output(f"Saved {_described(file)}.", files=[file.path])

    async def _edit(self, context: Context, arguments: Arguments) -> Output:
        workspace = self._workspace(context.project_id)
        file = _not_huge(await workspace.get(arguments["path"]))
        file = await workspace.edit(file.path, lambda data: replaced(data, arguments["old"], arguments["new"]))
        return Output(f"Changed {_described(file)}.", files=[file.path])


def _described(file: File) -> str:
    return f"{file.path} ({counted(file.size, 'byte')})"


def _not_huge(file: File) -> File:
    if file.size > LARGEST_TEXT_MB << 20:
        raise TooLarge(
            Text(
                f"“{file.path}” is over {LARGEST_TEXT_MB} MB, too large for this tool. Work on it with code instead.",
                f"“{file.path}”超过 {LARGEST_TEXT_MB} MB，此工具无法处理。请改用代码处理。",
            )
        )
    return file


def _page(text: str, arguments: Arguments, tool: str) -> Output:
    """It ends with a whole line, where one ends in its last quarter."""
    start = int(arguments.get("offset") or 0)
    if start >= len(text):
        return Output(f"Offset {start} is past the end: there are {len(text)} characters.", is_error=True)
    end = start + PAGE_CHARACTERS
    if end >= len(text):
        return Output(text[start:] + (f"\n[Characters {start} to {len(text)}. This is the end.]" if start else ""))
    end = text.rfind("\n", end - PAGE_CHARACTERS // 4, end) + 1 or end
    return Output(
        f"{text[start:end]}\n[Characters {start} to {end} of {len(text)}. For more, call {tool} with offset={end}.]"
    )

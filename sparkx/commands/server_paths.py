"""Paths on the server, which only the operator may name."""

from collections.abc import Sequence
from pathlib import Path

from sparkx.commands.call import Call
from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text

_SHELL_ONLY = Text(
    "A path on the server works only from its shell. Leave it out: here files are attached, shown or downloaded.",
    "服务器上的路径只能在其终端中使用。请去掉路径：在这里可以上传附件，或直接查看、下载文件。",
)


def require_shell_for(call: Call, paths: str | Sequence[str] | None) -> None:
    if paths and call.door != "shell":
        raise Forbidden(_SHELL_ONLY)


def path_on_server(call: Call, file: str | None) -> Path | None:
    require_shell_for(call, file)
    return Path(file).expanduser() if file else None


def one_file(call: Call, file: str | None) -> Path | None:
    """Named in the shell, or attached."""
    named = None if any(file == each.name for each in call.attachments) else path_on_server(call, file)
    paths = [named] if named else [each.path for each in call.attachments]
    if len(paths) > 1:
        raise InvalidInput(Text("Attach one file at a time.", "每次请只上传一个文件。"))
    return next(iter(paths), None)

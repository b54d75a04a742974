"""What commands read from this machine's disk. These functions block."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sparkx.commands.call import Attachment
from sparkx.core.errors import Conflict, TooLarge, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.tools.workspace.paths import checked_folder, checked_path, usable_name


def files_to_add(
    settings: Settings, attachments: Sequence[Attachment], locations: Sequence[str], folder: str
) -> dict[str, Path]:
    """By the paths that they get in the workspace, under `folder`."""
    named = [(usable_name(each.name.replace("\\", "/").rpartition("/")[2]), each.path) for each in attachments]
    named += [each for location in locations for each in _files_at(location)]
    sources: dict[str, Path] = {}
    for name, source in named:
        path = checked_path(f"./{checked_folder(folder)}/{name}")
        if sources.setdefault(path, source) != source:
            raise Conflict(
                Text(
                    f"Two of the files are called “{path}”. Rename one.", f"有两个文件都叫“{path}”，请重命名其中一个。"
                )
            )
        if source.stat().st_size > settings.max_file_bytes:
            raise TooLarge(
                Text(
                    f"“{path}” is over {settings.max_file_mb} MB. Split it, or raise SPARKX_MAX_FILE_MB.",
                    f"“{path}”超过 {settings.max_file_mb} MB。请拆分文件，或调高 SPARKX_MAX_FILE_MB。",
                )
            )
    return sources


def _files_at(location: str) -> Iterator[tuple[str, Path]]:
    """A folder keeps its name, and its hidden files are left out."""
    top = absolute(location)
    try:
        inside = (each for each in top.rglob("*") if not any(n.startswith(".") for n in each.relative_to(top).parts))
        files = [each for each in (sorted(inside) if top.is_dir() else [top]) if each.is_file()]
        for file in files:
            file.open("rb").close()
    except OSError as error:
        raise unreadable(error.filename or location) from error
    if not files:
        raise unreadable(location)
    for file in files:
        yield "/".join(map(usable_name, file.relative_to(top.parent).parts)), file


def absolute(location: str) -> Path:
    """Unlike those of `Path`, these functions never raise, and leave a link its own name."""
    return Path(os.path.abspath(os.path.expanduser(location)))


def unreadable(location: str) -> UnreadableFile:
    return UnreadableFile(
        Text(
            f"There is no file to read at “{location}”. Check the path.",
            f"“{location}”处没有可读取的文件，请检查路径。",
        )
    )

"""What commands read from this machine's disk and write to it. These functions block."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sparkx.commands.call import Attachment
from sparkx.core.errors import Conflict, TooLarge, UnreadableFile, cannot_write, reporting_full_disk
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.storage.disk import written_whole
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


def save_as(blob: Path, location: str, name: str) -> Path:
    """In a folder it is called `name`."""
    target = absolute(location)
    target = target / name if os.path.isdir(target) else target
    with new_file(target) as copy, blob.open("rb") as content:
        shutil.copyfileobj(content, copy)
    return target


def write_file(location: str, content: bytes) -> Path:
    with new_file(target := absolute(location)) as file:
        file.write(content)
    return target


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """It appears whole or not at all, only its owner may read it, and no file is overwritten."""
    if os.path.lexists(path):
        raise Conflict(Text(f"{path} exists. Choose another name.", f"{path} 已存在，请换一个名称。"))
    try:
        with reporting_full_disk(path.parent), written_whole(path) as file:
            yield file
    except OSError as error:
        raise cannot_write(path, error) from error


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

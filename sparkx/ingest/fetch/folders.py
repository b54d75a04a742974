"""The files in a folder on the server."""

import os
from pathlib import Path

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text, storable
from sparkx.ingest.fetch.file_names import encoding_of, is_clutter
from sparkx.ingest.fetch.items import Fetched, Skipped


def files_in(root: Path, *, linked_files: bool = True) -> list[Fetched | Skipped]:
    """Each is named by its path inside the folder. Links to folders are never followed."""
    found: list[Fetched | Skipped] = []

    def unlisted(error: OSError) -> None:
        folder = Path(error.filename)
        reason = Text(
            f"The folder cannot be read: {error.strerror}. Check its path and permissions.",
            f"无法读取目录：{error.strerror}。请检查路径和权限。",
        )
        name = readable_name(str(root) if folder == root else folder.relative_to(root).as_posix())
        found.append(Skipped(name, UnreadableFile(reason), hides_others=True))

    for folder, subfolders, names in os.walk(root, onerror=unlisted):
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        for path in (Path(folder, name) for name in sorted(names) if not is_clutter(name)):
            # A file that cannot be examined stays in the list, so that opening it reports why.
            is_special = os.path.exists(path) and not os.path.isfile(path)
            if not is_special and (linked_files or not os.path.islink(path)):
                found.append(Fetched(readable_name(path.relative_to(root).as_posix()), path))
    return found


def readable_name(name: str) -> str:
    """A Windows archive unpacked on Linux leaves GBK names on the disk."""
    if storable(name) == name:
        return name
    parts = os.fsencode(name).split(b"/")
    return "/".join(part.decode(encoding_of([part])) for part in parts)

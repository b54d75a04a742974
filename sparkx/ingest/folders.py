"""The files that a path on the server stands for."""

import os
from pathlib import Path

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

# Left beside documents by Office, Windows and macOS.
_CLUTTER_PREFIXES = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
_RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")


def is_clutter(name: str) -> bool:
    return name.startswith(_CLUTTER_PREFIXES)


def files_at(location: str, *, records: bool = False) -> list[tuple[str, Path]]:
    """Each file with its document name: the file's own name, or its path inside the folder."""
    root = Path(location).expanduser()
    if not root.is_dir():
        return [(root.name or location, root)]
    found = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not is_clutter(name))
        found += [Path(folder, name) for name in sorted(names) if not is_clutter(name)]
    found = [path for path in found if path.is_file() and (not records or path.suffix.lower() in _RECORD_SUFFIXES)]
    if not found:
        raise InvalidInput(
            Text(
                f"The folder {location} holds no files to add. Check the path.",
                f"目录 {location} 中没有可添加的文件，请检查路径。",
            )
        )
    return [(path.relative_to(root).as_posix(), path) for path in found]

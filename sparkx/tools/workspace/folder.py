"""A workspace as a folder on disk, which a program that is not trusted has worked in. These functions block."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import BufferedReader
from itertools import islice
from pathlib import Path

from sparkx.core.errors import InvalidInput
from sparkx.tools.workspace.paths import LONGEST_PATH, TOO_LONG, checked_path, usable_name
from sparkx.tools.workspace.quota import Quota


@dataclass(frozen=True)
class Found:
    place: Path
    size: int
    digest: str


def fill(folder: Path, sources: Mapping[str, Path]) -> None:
    """With copies: through a link, a program could change a blob that others share."""
    folder.mkdir(parents=True, exist_ok=True)
    for path, source in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / path)


def scan(folder: Path, quota: Quota) -> dict[str, Found]:
    """The regular files, by workspace path. None is read unless they all fit in the quota."""
    listed = list(islice(_regular_files(folder), quota.files + 1))
    quota.check([size for _, _, size in listed])
    found: dict[str, Found] = {}
    # Where two names come to one path, the file that is really called so keeps it.
    for path, place, size in sorted(listed, key=lambda each: folder / each[0] != each[1]):
        while path in found:
            path += "~"
        with open_regular(place) as content:
            digest = hashlib.file_digest(content, "sha256")
        found[checked_path(path)] = Found(place, size, digest.hexdigest())
    return found


def open_regular(place: Path) -> BufferedReader:
    return os.fdopen(os.open(place, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def _regular_files(folder: Path) -> Iterator[tuple[str, Path, int]]:
    waiting = [("", folder)]
    while waiting:
        prefix, parent = waiting.pop()
        _allow(parent, stat.S_IRWXU)
        for place in parent.iterdir():
            path, facts = prefix + usable_name(place.name), place.lstat()
            if len(os.fsencode(place.relative_to(folder))) > LONGEST_PATH:
                raise InvalidInput(TOO_LONG)
            if stat.S_ISDIR(facts.st_mode):
                waiting.append((f"{path}/", place))
            elif stat.S_ISREG(facts.st_mode):
                _allow(place, stat.S_IRUSR)
                yield path, place, facts.st_size


def _allow(place: Path, rights: int) -> None:
    """The program may have taken its owner's rights away."""
    mode = place.lstat().st_mode
    if mode & rights != rights:
        place.chmod(stat.S_IMODE(mode) | rights)

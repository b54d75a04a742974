"""Writing a file whole or not at all. Everything here blocks."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DRAFTS = ".sparkx-*.part"


@contextmanager
def draft_in(folder: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A file that only its owner may read. It goes at the end, unless it has been moved."""
    prefix, _, suffix = DRAFTS.partition("*")
    handle, name = tempfile.mkstemp(suffix, prefix, folder)
    try:
        with os.fdopen(handle, "wb") as file:
            yield Path(name), file
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """A file that is there already stays until the new one is safely on the disk."""
    with draft_in(path.parent) as (draft, file):
        yield file
        sync_file(file)
        move(draft, path)


def move(source: Path, target: Path) -> None:
    source.replace(target)
    sync_folder(target.parent)


def sync_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    """Until then, a power cut can take the folder's new names, however safe their contents are."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)

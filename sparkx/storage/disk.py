"""Writing a file whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

DRAFT_SUFFIX = ".part"


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Only its owner may read the file. One that is there already stays until the new one is safely on the disk."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".sparkx-", suffix=DRAFT_SUFFIX)
    try:
        with os.fdopen(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        move(Path(draft), path)
    finally:
        Path(draft).unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """The new name outlasts a power cut."""
    source.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)

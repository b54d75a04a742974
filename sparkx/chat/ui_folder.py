"""A private copy of the files that Chainlit reads, because it also writes beside them."""

import atexit
import os
import shutil
import socket
from pathlib import Path

import psutil

_PACKAGE = Path(__file__).resolve().parents[1]


def copy_ui(home: Path) -> Path:
    """The copy belongs to this process and goes when it ends, along with any uploads that were never sent."""
    packaged = _PACKAGE / "_ui"
    source = packaged if packaged.is_dir() else _PACKAGE.parent
    copies = home / "chat" / socket.gethostname()
    copies.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(copies)
    folder = copies / str(os.getpid())
    folder.mkdir(mode=0o700)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for path in (source / "app.py", *(source / ".chainlit").rglob("*"), *(source / "public").rglob("*")):
        if path.is_file():
            # Contents only: an installed package may be read-only, and the copy must not be.
            copy = folder / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return folder


def _remove_abandoned(copies: Path) -> None:
    for folder in copies.iterdir():
        # In a container, each start has the same process id as the last.
        if folder.name.isdecimal() and (int(folder.name) == os.getpid() or not psutil.pid_exists(int(folder.name))):
            shutil.rmtree(folder, ignore_errors=True)

"""The one spelling of a path in a workspace: relative, with forward slashes, in NFC."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import quote

from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Text

# Where the sandbox shows the workspace.
MOUNT = "/workspace"
# In bytes of UTF-8, as every file must also fit on a disk.
LONGEST_NAME = 255
LONGEST_PATH = 1000

# Controls, line separators, lone surrogates, and the marks that make a name read backwards.
_UNUSABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_DRIVE = re.compile("[A-Za-z]:")

_OUTSIDE = Text(
    "That path is outside the workspace. Give one inside it, without “..”, such as notes/plan.md.",
    "该路径不在工作区内。请使用工作区内不含“..”的路径，例如 notes/plan.md。",
)
_NO_NAME = Text(
    "That path names no file. End it with a file name, as in notes/plan.md.",
    "该路径没有指明文件。请以文件名结尾，例如 notes/plan.md。",
)
_HAS_CONTROLS = Text(
    "That path holds a line break or another control character. Take it out.",
    "该路径含有换行符或其他控制字符，请去掉。",
)
TOO_LONG = Text(
    f"That path is too long. Keep each name within {LONGEST_NAME} bytes, and the whole within {LONGEST_PATH}.",
    f"该路径过长。每个名称最多 {LONGEST_NAME} 字节，整个路径最多 {LONGEST_PATH} 字节。",
)


def checked_path(path: str) -> str:
    folder = checked_folder(path)
    if not folder or path.rstrip().endswith(("/", "\\")):
        raise InvalidInput(_NO_NAME)
    return folder


def checked_folder(path: str) -> str:
    """The workspace itself is ""."""
    path = unicodedata.normalize("NFC", path).strip().replace("\\", "/")
    if _UNUSABLE.search(path):
        raise InvalidInput(_HAS_CONTROLS)
    if path in ("/", MOUNT) or path.startswith(f"{MOUNT}/"):
        path = path.removeprefix(MOUNT).lstrip("/")
    names = [name for name in map(str.strip, path.split("/")) if name not in ("", ".")]
    if path.startswith("/") or ".." in names or (names and _DRIVE.fullmatch(names[0])):
        raise InvalidInput(_OUTSIDE)
    path = "/".join(names)
    if len(path.encode()) > LONGEST_PATH or any(len(name.encode()) > LONGEST_NAME for name in names):
        raise InvalidInput(TOO_LONG)
    return path


def usable_name(name: str) -> str:
    """For one that a program gave to a file or folder. What a path may not hold is written as %XX."""
    name = unicodedata.normalize("NFC", name)
    if name.strip() in ("", ".", "..") or _DRIVE.fullmatch(name.strip()):
        return quote(name)
    return _UNUSABLE.sub(lambda found: quote(found[0], errors="surrogateescape"), name).replace("\\", "%5C").strip()


def refuse_clashes(paths: Collection[str]) -> None:
    """No name may be both a file and a folder."""
    folders = {path[:end] for path in paths for end, character in enumerate(path) if character == "/"}
    if clash := min(folders.intersection(paths), default=None):
        raise Conflict(
            Text(
                f"“{clash}” cannot be both a file and a folder. Choose another path.",
                f"“{clash}”不能既是文件又是文件夹。请换一个路径。",
            )
        )

"""Finds the skills in a folder, a zip or a lone SKILL.md. Everything here blocks."""

import os
import stat
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath

from sparkx.core.errors import TooLarge, UnreadableFile, cannot_read, naming_file
from sparkx.core.text import Text
from sparkx.ingest.fetch.archives import ZIP_FAULTS
from sparkx.ingest.fetch.file_names import encoding_of, is_clutter
from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.tools.skills.manifest import Manifest, read_manifest

LARGEST_MB = 20
MOST_FILES = 2000

_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_BUILT_FOLDERS = ("__pycache__", "node_modules")
# Other programs keep their skills in these, though they are hidden.
_SKILL_FOLDERS = (".agents", ".claude")

_NO_SKILL = Text(
    "It holds no SKILL.md. Give a skill's folder, a zip of it, or the SKILL.md alone.",
    "其中没有 SKILL.md。请提供技能文件夹、其 zip 压缩包，或单独的 SKILL.md。",
)
_TOO_LARGE = Text(
    f"It is over the limit of {LARGEST_MB} MB or {MOST_FILES:,} files. Leave some out, or add one skill at a time.",
    f"超过 {LARGEST_MB} MB 或 {MOST_FILES} 个文件的上限。请删去部分文件，或每次只添加一个技能。",
)
_BAD_ZIP = Text(
    "The zip is damaged, has a password, or uses a method other than Deflate. Pack it again as an ordinary zip.",
    "压缩包已损坏、有密码，或未使用 Deflate 压缩方式。请重新压缩为普通 zip 文件。",
)


@dataclass(frozen=True)
class Package:
    """`files` are all but the SKILL.md, by their paths inside the skill."""

    manifest: Manifest
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class _Entry:
    path: PurePosixPath
    size: int
    is_regular: bool
    read: Callable[[], bytes]


def packages_in(path: Path, name: str) -> list[Package]:
    """`name` is what the person calls it, and begins every error."""
    with naming_file(name):
        try:
            return _read(path, PurePosixPath(name).stem)
        except OSError as error:
            raise cannot_read(error) from None


def _read(path: Path, stem: str) -> list[Package]:
    if path.is_dir():
        return _packages(list(_folder_entries(path)), path.resolve().name)
    if path.stat().st_size > LARGEST_MB * MEGABYTE:
        raise TooLarge(_TOO_LARGE)
    with path.open("rb") as file:
        content = file.read(LARGEST_MB * MEGABYTE)
    if not content.startswith(b"PK"):
        return [Package(read_manifest(content, "" if stem.lower() == "skill" else stem), {})]
    try:
        with zipfile.ZipFile(path) as archive:
            return _packages(list(_zip_entries(archive)), stem)
    except ZIP_FAULTS:
        raise UnreadableFile(_BAD_ZIP) from None


def _is_wanted(name: str) -> bool:
    return name in _SKILL_FOLDERS or not (is_clutter(name) or name in _BUILT_FOLDERS)


def _folder_entries(root: Path) -> Iterator[_Entry]:
    for folder, folders, files in os.walk(root):
        folders[:] = filter(_is_wanted, folders)
        links = [name for name in folders if os.path.islink(Path(folder, name))]
        for name in filter(_is_wanted, files + links):
            path = Path(folder, name)
            written, found = os.fsencode(path.relative_to(root).as_posix()), path.lstat()
            inside = PurePosixPath(unicodedata.normalize("NFC", written.decode(encoding_of([written]))))
            yield _Entry(inside, found.st_size, stat.S_ISREG(found.st_mode), path.read_bytes)


def _zip_entries(archive: zipfile.ZipFile) -> Iterator[_Entry]:
    entries = archive.infolist()
    raw = {entry: entry.orig_filename.encode("cp437") for entry in entries if not entry.flag_bits & _UTF8_FLAG}
    encoding = encoding_of(list(raw.values()))
    for entry in entries:
        written = (raw[entry].decode(encoding) if entry in raw else entry.orig_filename).replace("\\", "/")
        path = PurePosixPath(unicodedata.normalize("NFC", written))
        if PureWindowsPath(written).anchor or ".." in path.parts:
            raise _unsafe(written)
        if path.parts and not written.endswith("/") and all(map(_is_wanted, path.parts)):
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            yield _Entry(path, entry.file_size, not is_link, partial(_unpacked, archive, entry))


def _unpacked(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Only with these methods, and a size to read, does zipfile bound the memory that it uses."""
    if entry.flag_bits & _ENCRYPTED_FLAG or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableFile(_BAD_ZIP)
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def _packages(entries: Sequence[_Entry], top_name: str) -> list[Package]:
    """A SKILL.md inside another skill is one of its files. What lies outside every skill is left out."""
    manifests = {entry.path.parent: entry for entry in entries if entry.path.name.lower() == "skill.md"}
    members: dict[PurePosixPath, list[_Entry]] = {}
    for entry in entries:
        _check_length(entry.path)
        if root := next((folder for folder in reversed(entry.path.parents) if folder in manifests), None):
            members.setdefault(root, []).append(entry)
    if not members:
        raise UnreadableFile(_NO_SKILL)
    _check([entry for group in members.values() for entry in group])
    return [_package(manifests[root], members[root], root.name or top_name) for root in sorted(members)]


def _check_length(path: PurePosixPath) -> None:
    if len(path.parts) > 20 or len(str(path)) > 500 or any(len(part.encode()) > 255 for part in path.parts):
        raise _unsafe(str(path))


def _check(entries: Sequence[_Entry]) -> None:
    if len(entries) > MOST_FILES or sum(entry.size for entry in entries) > LARGEST_MB * MEGABYTE:
        raise TooLarge(_TOO_LARGE)
    taken = {folder for entry in entries for folder in entry.path.parents}
    for entry in entries:
        if not entry.is_regular or entry.path in taken or any(character < " " for character in str(entry.path)):
            raise _unsafe(str(entry.path))
        taken.add(entry.path)


def _package(described: _Entry, entries: Sequence[_Entry], folder: str) -> Package:
    with naming_file(str(described.path)):
        manifest = read_manifest(described.read(), folder)
    root = described.path.parent
    return Package(manifest, {str(e.path.relative_to(root)): e.read() for e in entries if e is not described})


def _unsafe(path: str) -> UnreadableFile:
    shown = "".join(filter(str.isprintable, path))[:80]
    return UnreadableFile(
        Text(
            f"“{shown}” is a link, is there twice, or has no plain path inside the skill. Remove or rename it.",
            f"“{shown}”是链接、重复出现，或不是技能内的正常路径。请删除或重命名。",
        )
    )

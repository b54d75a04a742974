"""The files in a zip archive. An entry's name never becomes a path: each is unpacked in turn to one scratch file."""

import io
import stat
import struct
import tempfile
import time
import zipfile
import zlib
from collections.abc import Generator, Sequence
from pathlib import Path, PurePosixPath

from sparkx.core.errors import InvalidInput, TooLarge, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch.file_names import encoding_of, is_archive, is_clutter
from sparkx.ingest.fetch.items import Fetched, Skipped
from sparkx.ingest.fetch.limits import MEGABYTE, file_too_large

MOST_ENTRIES = 20_000
DEEPEST_NESTING = 3

_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_UNICODE_PATH_FIELD = 0x7075
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, struct.error, OverflowError)

_DAMAGED = Text(
    "The archive is damaged or is not a zip file. Pack it again and retry.",
    "压缩包已损坏或不是 zip 文件。请重新压缩后再试。",
)
_ENCRYPTED = Text(
    "It is protected by a password. Pack it again without one.", "该文件有密码保护。请去掉密码后重新压缩。"
)
_ODD_METHOD = Text(
    "It is packed by a method other than Deflate. Pack it again as an ordinary zip file.",
    "该文件未使用 Deflate 压缩方式。请重新压缩为普通 zip 文件。",
)
_TOO_MANY = Text(
    f"The archive has more than {MOST_ENTRIES:,} entries. Split it.", f"压缩包的条目超过 {MOST_ENTRIES} 个，请拆分。"
)
_TOO_DEEP = Text(
    f"Archives are nested more than {DEEPEST_NESTING} deep. Unpack this one and add its files.",
    f"压缩包嵌套超过 {DEEPEST_NESTING} 层。请先解压，再添加其中的文件。",
)


class _ArchiveFile(io.BufferedReader):
    """zipfile reads the whole list of entries at once, so a list of millions is refused before it is parsed."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > MOST_ENTRIES * 512:
            raise TooLarge(_TOO_MANY)
        return super().read(size)


class Unpacker:
    """One archive, whose limits the archives inside it share."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bytes_left = settings.max_unpacked_mb * MEGABYTE
        self._entries_left = MOST_ENTRIES

    def files(self, archive: Fetched, prefix: str, depth: int = 1) -> Generator[Fetched | Skipped, None, None]:
        """Without a prefix, nothing tells which names a failed archive would have given."""
        try:
            if depth > DEEPEST_NESTING:
                raise TooLarge(_TOO_DEEP)
            with (
                _ArchiveFile(io.FileIO(archive.path)) as file,
                zipfile.ZipFile(file) as opened,
                tempfile.TemporaryDirectory(prefix="sparkx-") as scratch,
            ):
                for name, entry in self._admitted(opened.infolist()):
                    item = self._unpack(opened, entry, Fetched(prefix + name, Path(scratch, "entry"), archive.origin))
                    if isinstance(item, Fetched) and is_archive(name):
                        yield from self.files(item, f"{item.name}/", depth + 1)
                    else:
                        yield item
        except InvalidInput as error:
            yield Skipped(archive.name, error, hides_others=not prefix)
        except ZIP_FAULTS:
            yield Skipped(archive.name, UnreadableFile(_DAMAGED), hides_others=not prefix)
        except OSError as error:
            yield Skipped(archive.name, _unopened(error), hides_others=not prefix)

    def _admitted(self, entries: Sequence[zipfile.ZipInfo]) -> list[tuple[str, zipfile.ZipInfo]]:
        """Stated sizes can be relied on: zipfile gives no byte beyond them, and then fails the checksum."""
        if len(entries) > self._entries_left:
            raise TooLarge(_TOO_MANY)
        self._entries_left -= len(entries)
        wanted = _documents(entries)
        size = sum(entry.file_size for _, entry in wanted if entry.file_size <= self._settings.max_file_bytes)
        if size > self._bytes_left:
            limit = self._settings.max_unpacked_mb
            raise TooLarge(
                Text(
                    f"The archive unpacks to more than {limit} MB. "
                    "Split it, or have the operator raise SPARKX_MAX_UNPACKED_MB.",
                    f"压缩包解压后超过 {limit} MB。请拆分，或请运维人员调高 SPARKX_MAX_UNPACKED_MB。",
                )
            )
        self._bytes_left -= size
        return wanted

    def _unpack(self, opened: zipfile.ZipFile, entry: zipfile.ZipInfo, to: Fetched) -> Fetched | Skipped:
        if entry.flag_bits & _ENCRYPTED_FLAG:
            return Skipped(to.name, UnreadableFile(_ENCRYPTED))
        # zipfile inflates the other methods without a bound on memory.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return Skipped(to.name, UnreadableFile(_ODD_METHOD))
        if entry.file_size > self._settings.max_file_bytes:
            return Skipped(to.name, file_too_large(self._settings.max_file_mb))
        started = time.perf_counter()
        try:
            with opened.open(entry) as source, to.path.open("wb") as target:
                while piece := source.read(MEGABYTE):
                    target.write(piece)
        except ZIP_FAULTS:
            return Skipped(to.name, UnreadableFile(_DAMAGED))
        return Fetched(to.name, to.path, to.origin, (time.perf_counter() - started) * 1000)


def _documents(entries: Sequence[zipfile.ZipInfo]) -> list[tuple[str, zipfile.ZipInfo]]:
    unflagged = [entry.orig_filename.encode("cp437") for entry in entries if not entry.flag_bits & _UTF8_FLAG]
    encoding = encoding_of(unflagged)
    found = []
    for entry in entries:
        written = _written_name(entry, encoding).replace("\\", "/")
        parts = [part for part in PurePosixPath(written.lstrip("/")).parts if part != ".."]
        is_file = not written.endswith("/") and not stat.S_ISLNK(entry.external_attr >> 16)
        if is_file and parts and not any(map(is_clutter, parts)):
            found.append(("/".join(parts), entry))
    return found


def _written_name(entry: zipfile.ZipInfo, encoding: str) -> str:
    if entry.flag_bits & _UTF8_FLAG:
        return entry.orig_filename
    raw, extra = entry.orig_filename.encode("cp437"), entry.extra
    while len(extra) >= 4:
        field, size = struct.unpack_from("<HH", extra)
        if field == _UNICODE_PATH_FIELD and extra[5:9] == struct.pack("<I", zlib.crc32(raw)):
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    return raw.decode(encoding)


def _unopened(error: OSError) -> UnreadableFile:
    return UnreadableFile(
        Text(
            f"The archive cannot be unpacked: {error.strerror}. Check the file and the free disk space.",
            f"无法解压：{error.strerror}。请检查文件和磁盘剩余空间。",
        )
    )

"""The zip file around the records. Its members have fixed names, and none is unpacked to disk. All of this blocks."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from sparkx.core import formats
from sparkx.core.errors import TooLarge, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text, mended
from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.operations.archive.records import FORMAT, KINDS, VERSION, Manifest, Member, Record, Version

MANIFEST = "manifest.json"
ORIGINALS = "originals.bin"

_MEMBERS = {ORIGINALS, *(f"{kind.part}.jsonl" for kind in KINDS)}
_LONGEST_LINE = 16 * MEGABYTE
_BATCH_RECORDS, _BATCH_BYTES = 2000, 8 * MEGABYTE
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)

_NO_ARCHIVE = Text(
    "This is not a knowledge base's archive, or it was cut short. Make one with /kb export; add documents with"
    " /doc add.",
    "这不是知识库归档文件，或文件不完整。请用 /kb export 生成归档；添加文档请用 /doc add。",
)


def damaged(where: str) -> UnreadableFile:
    where = mended(where)[:120]
    return UnreadableFile(
        Text(
            f"The archive is damaged ({where}), so nothing was imported. Export the knowledge base again.",
            f"归档文件已损坏（{where}），未导入任何内容。请重新导出该知识库。",
        )
    )


class Writer:
    """One member is open at a time."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.members: dict[str, Member] = {}
        self._archive = archive

    @contextmanager
    def member(self, name: str) -> Iterator["Summed"]:
        with self._archive.open(name, "w", force_zip64=True) as stream:
            yield (summed := Summed(stream))
        self.members[name] = Member(size=summed.size, sha256=summed.digest.hexdigest())


class Summed:
    def __init__(self, stream: IO[bytes]) -> None:
        self.size, self.digest, self._stream = 0, hashlib.sha256(), stream

    def write(self, piece: bytes) -> None:
        self.size += self._stream.write(piece)
        self.digest.update(piece)


class _Sipped(io.FileIO):
    """zipfile reads a directory in one piece, and makes an object of each of its entries, however many they are."""

    is_listing = True

    def read(self, size: int | None = -1) -> bytes:
        if self.is_listing and (size or 0) > MEGABYTE:
            raise zipfile.BadZipFile
        return super().read(size)


class Reader:
    """Once it is made, the sizes are within the limits and every member has its checksum."""

    def __init__(self, path: Path, settings: Settings) -> None:
        self._settings = settings
        self._file = _Sipped(path)
        try:
            self.manifest = self._opened()
            self._check_members()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def originals(self) -> IO[bytes]:
        return self._archive.open(ORIGINALS)

    def batches(self, kind: type[Record]) -> Iterator[list[dict[str, Any]]]:
        name = f"{kind.part}.jsonl"
        # A version holds the whole text of its document.
        longest = _LONGEST_LINE + (2 * self._settings.max_file_bytes if kind is Version else 0)
        batch, size = [], 0
        with self._archive.open(name) as stream:
            for number, line in enumerate(iter(lambda: stream.readline(longest), b""), 1):
                if not line.endswith(b"\n"):
                    raise damaged(f"{name}:{number}")
                try:
                    batch.append(kind.model_validate_json(line).model_dump(mode="json"))
                except ValidationError as error:
                    raise damaged(f"{name}:{number} {_field(error)}".strip()) from None
                size += len(line)
                if len(batch) == _BATCH_RECORDS or size > _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        if batch:
            yield batch

    def _opened(self) -> Manifest:
        try:
            self._archive = zipfile.ZipFile(self._file)
            self._file.is_listing = False
            # The other methods unpack without bound, however little is asked for.
            if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in self._archive.infolist()):
                raise zipfile.BadZipFile
            with self._archive.open(MANIFEST) as stream:
                said = json.loads(text := stream.read(2 * MEGABYTE))
        except (*_BROKEN, KeyError):
            raise UnreadableFile(_NO_ARCHIVE) from None
        if not isinstance(said, dict) or said.get("format") != FORMAT:
            raise UnreadableFile(_NO_ARCHIVE)
        if isinstance(version := said.get("version"), int) and version > 0:
            formats.require_readable(version, VERSION)
        try:
            return Manifest.model_validate_json(text)
        except ValidationError as error:
            raise damaged(f"{MANIFEST} {_field(error)}") from None

    def _check_members(self) -> None:
        if sorted(self._archive.namelist()) != sorted([MANIFEST, *_MEMBERS]) or set(self.manifest.members) != _MEMBERS:
            raise damaged(MANIFEST)
        # zipfile gives no more of a member than its entry declares.
        megabytes = -(-sum(each.file_size for each in self._archive.infolist()) // MEGABYTE)
        if megabytes > (limit := self._settings.max_unpacked_mb):
            raise TooLarge(
                Text(
                    f"The archive unpacks to {megabytes:,} MB, over the limit of {limit:,} MB. If you trust it, have"
                    " the operator raise SPARKX_MAX_UNPACKED_MB.",
                    f"归档文件解压后为 {megabytes} MB，超过 {limit} MB 的上限。若来源可信，请运维人员调高"
                    " SPARKX_MAX_UNPACKED_MB。",
                )
            )
        for name, promised in self.manifest.members.items():
            digest, size = hashlib.sha256(), 0
            try:
                with self._archive.open(name) as stream:
                    while piece := stream.read(MEGABYTE):
                        digest.update(piece)
                        size += len(piece)
            except _BROKEN:
                raise damaged(name) from None
            if (size, digest.hexdigest()) != (promised.size, promised.sha256):
                raise damaged(name)


def _field(error: ValidationError) -> str:
    return ".".join(map(str, error.errors()[0]["loc"]))

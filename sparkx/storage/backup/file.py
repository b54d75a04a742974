"""The backup file, format 1: a tar archive that is written and read as a stream.

    sparkx-backup.json     the manifest, always first
    secret.key             unless it was left out
    tables/NAME/N.gz       the table as the text of COPY, cut into parts wherever they fill up
    blobs/DIGEST           an original file
    SHA256                 of every byte before this member, always last

It holds no SQL, and no name in it is ever used as a path.
"""

import gzip
import hashlib
import re
import tarfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, BinaryIO

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.storage.migrate import known_revisions

FORMAT = 1
MANIFEST, KEY, CHECKSUM = "sparkx-backup.json", "secret.key", "SHA256"
DIGEST = "[0-9a-f]{64}"
PART_BYTES = 4 << 20

_NAME = r"[^\x00-\x1f/]{1,63}"
_MEMBER = re.compile(rf"{re.escape(KEY)}|blobs/{DIGEST}|tables/{_NAME}/\d+\.gz")
_BLOCK = tarfile.BLOCKSIZE
_END = bytes(2 * _BLOCK)

Name = Annotated[str, Field(pattern=f"^{_NAME}$")]
Advance = Callable[[int], None]
"""Is told of each number of bytes that have been handled, and may raise to stop the work."""


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned):
    """`tables` gives their columns. `checkpoints` is the version of LangGraph's tables, if a flow has ever run."""

    sparkx: str
    made_at: AwareDatetime
    revision: Annotated[str, Field(pattern=r"^\d{4}$")]
    checkpoints: Annotated[int, Field(ge=0)] | None
    key_fingerprint: Annotated[str, Field(pattern=f"^{DIGEST}$")]
    has_originals: bool
    tables: dict[Name, Annotated[list[Name], Field(min_length=1)]]
    sequences: dict[Name, int]


class Damaged(InvalidInput):
    def __init__(self, reason: Text) -> None:
        super().__init__(
            Text(
                f"The file is not a whole SparkX backup: {reason.en}. Nothing was changed. Use another copy of it.",
                f"该文件不是完整的 SparkX 备份：{reason.zh}。未做任何改动，请改用其他副本。",
            )
        )


TOO_NEW = Text(
    "The backup was made by a newer SparkX. Nothing was changed. Upgrade SparkX, then restore it.",
    "该备份由更新版本的 SparkX 生成。未做任何改动，请先升级 SparkX 再恢复。",
)
_CUT_SHORT = Text("it ends too soon", "文件被截断")
_ALTERED = Text("its checksum does not match", "校验和不符")
_FOREIGN = Text("it holds something that a backup does not", "其中含有不属于备份的内容")

# By their first two bytes.
_OTHER_KINDS = {
    b"\x1f\x8b": Text("The file is compressed. Unpack it with gunzip first.", "该文件已压缩，请先用 gunzip 解压。"),
    b"PK": Text(
        "This is a zip file, not a backup. Unpack it first or, if it is an exported knowledge base, use `kb import`.",
        "这是 zip 文件，不是备份。请先解压；若是导出的知识库，请使用 `kb import`。",
    ),
}


class Writer:
    def __init__(self, file: BinaryIO, manifest: Manifest, advance: Advance) -> None:
        self._file, self._advance, self._sum = file, advance, hashlib.sha256()
        self._time = int(manifest.made_at.timestamp())
        self.add(MANIFEST, manifest.model_dump_json().encode())

    def add(self, name: str, content: bytes) -> None:
        self._begin(name, len(content))
        self._write(content + bytes(-len(content) % _BLOCK))

    def add_part(self, table: str, number: int, rows: bytes) -> None:
        self.add(f"tables/{table}/{number:06}.gz", gzip.compress(rows, compresslevel=3, mtime=0))

    def add_blob(self, digest: str, source: BinaryIO) -> None:
        size = source.seek(0, 2)
        source.seek(0)
        self._begin(f"blobs/{digest}", size)
        while piece := source.read(PART_BYTES):
            self._write(piece)
        self._write(bytes(-size % _BLOCK))

    def finish(self) -> None:
        self._write(_ending(self._sum.hexdigest()))

    def _begin(self, name: str, size: int) -> None:
        self._write(_header(name, size, self._time))

    def _write(self, data: bytes) -> None:
        self._sum.update(data)
        self._file.write(data)
        self._advance(len(data))


@dataclass
class Member:
    """Can be read until the next is asked for."""

    name: str
    left: int
    _take: Callable[[int], bytes]

    @property
    def table(self) -> str | None:
        return self.name.split("/")[1] if self.name.startswith("tables/") else None

    @property
    def digest(self) -> str | None:
        return self.name.removeprefix("blobs/") if self.name.startswith("blobs/") else None

    def read(self, most: int = PART_BYTES) -> bytes:
        count = min(most, self.left)
        self.left -= count
        return self._take(count)

    def whole(self) -> bytes:
        if self.left > 2 * PART_BYTES:
            raise Damaged(_FOREIGN)
        return self.read(self.left)

    def rows(self) -> bytes:
        unpacker = zlib.decompressobj(wbits=31)
        try:
            rows = unpacker.decompress(self.whole(), PART_BYTES + 1)
        except zlib.error:
            raise Damaged(_ALTERED) from None
        if not unpacker.eof:
            raise Damaged(_FOREIGN)
        return rows


class Reader:
    def __init__(self, file: BinaryIO, advance: Advance) -> None:
        self._file, self._advance, self._sum = file, advance, hashlib.sha256()
        file.seek(0)
        if mistake := _OTHER_KINDS.get(file.read(2)):
            raise InvalidInput(mistake)
        file.seek(0)
        first = self._member(self._take(_BLOCK))
        if first.name != MANIFEST:
            raise Damaged(_FOREIGN)
        padding = -first.left % _BLOCK
        self.manifest = _manifest(first.whole())
        self._take(padding)

    def members(self) -> Iterator[Member]:
        """Ends without an error only if the whole file was as it had been written."""
        while True:
            so_far = self._sum.hexdigest()
            member = self._member(header := self._take(_BLOCK))
            if member.name == CHECKSUM:
                if header + self._take(_BLOCK + len(_END)) + self._file.read(1) != _ending(so_far):
                    raise Damaged(_ALTERED)
                return
            if not _MEMBER.fullmatch(member.name) or (member.table and member.table not in self.manifest.tables):
                raise Damaged(_FOREIGN)
            padding = -member.left % _BLOCK
            yield member
            while member.left:
                member.read()
            self._take(padding)

    def check(self) -> bytes | None:
        """Reads it all. Gives the secret key, if it is there."""
        key = None
        for member in self.members():
            if member.table:
                member.rows()
            elif member.digest:
                found = hashlib.sha256()
                while member.left:
                    found.update(member.read())
                if found.hexdigest() != member.digest:
                    raise Damaged(_ALTERED)
            else:
                key = member.whole()
        return key

    def _member(self, header: bytes) -> Member:
        try:
            info = tarfile.TarInfo.frombuf(header, "utf-8", "replace")
        except tarfile.HeaderError:
            raise Damaged(_FOREIGN) from None
        if info.type != tarfile.REGTYPE or info.size < 0:
            raise Damaged(_FOREIGN)
        return Member(info.name, info.size, self._take)

    def _take(self, count: int) -> bytes:
        data = self._file.read(count)
        if len(data) < count:
            raise Damaged(_CUT_SHORT)
        self._sum.update(data)
        self._advance(count)
        return data


def _manifest(text: bytes) -> Manifest:
    try:
        if _Versioned.model_validate_json(text).format > FORMAT:
            raise InvalidInput(TOO_NEW)
        manifest = Manifest.model_validate_json(text)
    except ValidationError:
        raise Damaged(Text("its manifest cannot be read", "无法读取其清单")) from None
    if manifest.revision not in known_revisions():
        raise InvalidInput(TOO_NEW)
    return manifest


def _header(name: str, size: int, time: int = 0) -> bytes:
    info = tarfile.TarInfo(name)
    info.size, info.mode, info.mtime = size, 0o600, time
    # GNU's headers take any size in one block.
    return info.tobuf(tarfile.GNU_FORMAT)


def _ending(checksum: str) -> bytes:
    return _header(CHECKSUM, len(checksum)) + checksum.encode().ljust(_BLOCK, b"\0") + _END

"""Takes files in: checks them, keeps the original, and queues the rest in the same transaction."""

import asyncio
import io
import json
import unicodedata
from pathlib import Path
from typing import BinaryIO

from sparkx.access.scope import Scope
from sparkx.core.errors import TooLarge, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text, storable
from sparkx.ingest.parsers import format_of
from sparkx.ingest.pipeline import READ_JOB
from sparkx.ingest.records import read_records
from sparkx.knowledge import originals, versions
from sparkx.knowledge.bases import Base
from sparkx.knowledge.versions import Addition
from sparkx.storage import jobs
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

LONGEST_NAME = 500

# Someone is waiting in the chat for a dropped file, and nobody watches each row of a bulk load.
_DROPPED_PRIORITY, _FILE_PRIORITY, _RECORD_PRIORITY = 2, 1, 0


class Intake:
    """The caller has checked that the scope may edit the base. A file's fault is raised as `InvalidInput`."""

    def __init__(self, db: Database, blobs: Blobs, settings: Settings) -> None:
        self._db = db
        self._blobs = blobs
        self._settings = settings

    async def add_file(self, scope: Scope, base: Base, name: str, path: Path) -> Addition:
        with await asyncio.to_thread(self._open, path) as source:
            priority = _FILE_PRIORITY if base.name else _DROPPED_PRIORITY
            return await self._add(scope, base, document_name(name), source, format_of(name), priority)

    async def add_records(self, scope: Scope, base: Base, name: str, path: Path) -> list[Addition]:
        """The whole file is checked before any record is added."""
        (await asyncio.to_thread(self._open, path)).close()
        records = await asyncio.to_thread(read_records, path, name)
        names = [document_name(record.id) for record in records]
        additions = []
        for record_name, record in zip(names, records, strict=True):
            content = json.dumps({"title": record.title, "text": record.text}, ensure_ascii=False)
            source = io.BytesIO(storable(content).encode())
            additions.append(await self._add(scope, base, record_name, source, "record", _RECORD_PRIORITY))
        return additions

    async def _add(
        self, scope: Scope, base: Base, name: str, source: BinaryIO, file_format: str, priority: int
    ) -> Addition:
        async with self._db.transaction() as tx:
            blob = await originals.keep(tx, self._blobs, source)
            addition = await versions.add(tx, scope, base, name, blob, file_format)
            if addition.change != "unchanged":
                await jobs.enqueue(tx, READ_JOB, priority=priority, version_id=addition.version_id, urgency=priority)
        return addition

    def _open(self, path: Path) -> BinaryIO:
        try:
            size = path.stat().st_size
            if size > self._settings.max_file_bytes:
                raise too_large(self._settings)
            if size == 0:
                raise UnreadableFile(
                    Text("The file is empty. Save it again and retry.", "文件是空的。请重新保存后再试。")
                )
            return path.open("rb")
        except FileNotFoundError:
            raise UnreadableFile(Text("There is no such file. Check the path.", "文件不存在，请检查路径。")) from None
        except OSError as error:
            raise UnreadableFile(
                Text(
                    f"It cannot be opened: {error.strerror}. Check its permissions.",
                    f"无法打开：{error.strerror}。请检查权限。",
                )
            ) from None


def too_large(settings: Settings) -> TooLarge:
    limit = settings.max_file_mb
    return TooLarge(
        Text(
            f"The file is over the limit of {limit} MB. Split it, or have the operator raise SPARKX_MAX_FILE_MB.",
            f"文件超过 {limit} MB 的上限。请拆分文件，或请运维人员调高 SPARKX_MAX_FILE_MB。",
        )
    )


def document_name(name: str) -> str:
    """macOS writes accents as separate characters, and a name must be one line."""
    name = " ".join(unicodedata.normalize("NFC", storable(name)).splitlines()).strip()
    if not name or len(name) > LONGEST_NAME:
        raise UnreadableFile(
            Text(
                f"A name must have 1 to {LONGEST_NAME} characters. Rename it.",
                f"名称须为 1 到 {LONGEST_NAME} 个字符，请重命名。",
            )
        )
    return name

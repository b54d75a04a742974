"""Takes files in: checks them, keeps the original, and queues the rest in the same transaction."""

import asyncio
import hashlib
import io
import json
import time
import unicodedata
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sparkx.access.scope import Scope
from sparkx.core.errors import SparkXError, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text, storable
from sparkx.ingest.fetch import Fetched
from sparkx.ingest.fetch.limits import file_too_large
from sparkx.ingest.parsers import format_of
from sparkx.ingest.queues import Urgency, queue_reading
from sparkx.ingest.records import read_records
from sparkx.knowledge import originals, steps, versions
from sparkx.knowledge.bases import Base
from sparkx.knowledge.steps import Step
from sparkx.knowledge.versions import Addition, IfNameTaken
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database

LONGEST_NAME = 500
_QUESTION_IN_NAME = 60


@dataclass(frozen=True)
class _Entry:
    name: str
    format: str
    urgency: Urgency
    origin: str = ""
    milliseconds: float = 0


class Intake:
    """The caller has checked that the scope may edit the base. A file's fault is raised as `InvalidInput`."""

    def __init__(self, db: Database, blobs: Blobs, settings: Settings) -> None:
        self._db = db
        self._blobs = blobs
        self._settings = settings

    async def add(
        self, scope: Scope, base: Base, fetched: Fetched, if_taken: IfNameTaken = "replace", *, by_hand: bool = False
    ) -> Addition:
        """A file added `by_hand` has someone waiting for it, so it goes ahead of bulk loads."""
        with await asyncio.to_thread(self._open, fetched.path) as source:
            file_format = fetched.format or format_of(fetched.name)
            urgency = Urgency.DROPPED if by_hand else Urgency.FILE
            entry = _Entry(document_name(fetched.name), file_format, urgency, fetched.origin, fetched.milliseconds)
            return await self._add(scope, base, entry, source, if_taken)

    async def add_records(self, scope: Scope, base: Base, name: str, path: Path) -> AsyncIterator[Addition]:
        """The whole file is checked before any record is added."""
        (await asyncio.to_thread(self._open, path)).close()
        records = await asyncio.to_thread(read_records, path, name)
        entries = [_Entry(document_name(record.id), "record", Urgency.BULK) for record in records]
        for entry, record in zip(entries, records, strict=True):
            yield await self._add(scope, base, entry, _titled(record.title, record.text), "replace")

    async def add_pair(self, scope: Scope, base: Base, question: str, answer: str) -> Addition:
        """A question and its answer are a small document. The same question again replaces the answer."""
        question = " ".join(question.split())
        entry = _Entry(pair_name(question), "qa", Urgency.FILE)
        return await self._add(scope, base, entry, _titled(question, answer), "replace")

    async def _add(self, scope: Scope, base: Base, entry: _Entry, source: BinaryIO, if_taken: IfNameTaken) -> Addition:
        began = time.perf_counter()
        async with self._db.transaction() as tx:
            blob = await originals.keep(tx, self._blobs, source)
            try:
                addition = await versions.add(tx, scope, base, entry.name, blob, entry.format, if_taken)
            except SparkXError as error:
                refusal = error
                await originals.release(tx, blob)
            else:
                if addition.change != "unchanged":
                    milliseconds = entry.milliseconds + 1000 * (time.perf_counter() - began)
                    if entry.origin or addition.change == "replaced":
                        await tx.execute(
                            "UPDATE documents SET origin = %s WHERE id = %s", [entry.origin, addition.document_id]
                        )
                    await steps.begin(
                        tx, addition.version_id, Step("fetch", "done", milliseconds, {"bytes": blob.size})
                    )
                    await queue_reading(tx, addition.version_id, entry.format, entry.urgency)
                return addition
        raise refusal

    def _open(self, path: Path) -> BinaryIO:
        try:
            size = path.stat().st_size
            if size > self._settings.max_file_bytes:
                raise file_too_large(self._settings.max_file_mb)
            if size == 0:
                raise UnreadableFile(
                    Text("The file is empty. Save it again and retry.", "文件是空的。请重新保存后再试。")
                )
            return path.open("rb")
        except FileNotFoundError:
            raise UnreadableFile(Text("There is no such file. Check the path.", "文件不存在，请检查路径。")) from None
        except OSError as error:
            raise unopened(error) from None


def unopened(error: OSError) -> UnreadableFile:
    return UnreadableFile(
        Text(
            f"It cannot be opened: {error.strerror}. Check its permissions.",
            f"无法打开：{error.strerror}。请检查权限。",
        )
    )


def pair_name(question: str) -> str:
    """The name of the document that holds this question and its answer."""
    name = " ".join(question.split())
    if len(name) > _QUESTION_IN_NAME:
        name = f"{name[:_QUESTION_IN_NAME]}… {hashlib.sha256(name.encode()).hexdigest()[:6]}"
    return document_name(f"Q: {name}")


def _titled(title: str, text: str) -> BinaryIO:
    return io.BytesIO(storable(json.dumps({"title": title, "text": text}, ensure_ascii=False)).encode())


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

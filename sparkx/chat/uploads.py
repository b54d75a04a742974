"""Files that a browser has uploaded and no command has used yet. They are never served back."""

import asyncio
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from sparkx.access.principal import Principal
from sparkx.core.errors import NotFound, reporting_full_disk
from sparkx.core.text import Text, storable

KEPT_SECONDS = 6 * 3600


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    owner_id: int
    name: str
    path: Path
    expires: float


class Uploads:
    """Not tied to a Chainlit session, which would take its files along when the person opens another conversation."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._waiting: dict[str, Upload] = {}

    async def add(self, owner: Principal, name: str, content: BinaryIO) -> Upload:
        self.discard([upload for upload in self._waiting.values() if upload.expires < time.monotonic()])
        file_id = str(uuid4())
        upload = Upload(file_id, owner.id, storable(name), self._folder / file_id, time.monotonic() + KEPT_SECONDS)
        self._waiting[file_id] = upload
        try:
            await asyncio.to_thread(_write, content, upload.path)
        except Exception:
            self.discard([upload])
            raise
        return upload

    def get(self, owner: Principal, file_ids: Iterable[str]) -> list[Upload]:
        found = [self._waiting.get(file_id) for file_id in file_ids]
        owned = [upload for upload in found if upload and upload.owner_id == owner.id]
        if len(owned) < len(found):
            raise NotFound(Text("An attached file is no longer here. Attach it again.", "附件已失效，请重新添加。"))
        return owned

    def discard(self, uploads: Iterable[Upload]) -> None:
        for upload in uploads:
            self._waiting.pop(upload.id, None)
            upload.path.unlink(missing_ok=True)


def _write(content: BinaryIO, path: Path) -> None:
    with reporting_full_disk(), path.open("wb") as copy:
        shutil.copyfileobj(content, copy)

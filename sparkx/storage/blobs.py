"""Original files, stored once under the SHA-256 of their bytes."""

import hashlib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

_READ_SIZE = 1 << 20


@dataclass(frozen=True, slots=True)
class Blob:
    digest: str
    size: int


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest

    def put(self, source: BinaryIO) -> Blob:
        """Blocks. The blob appears whole and on disk, or not at all."""
        self._folder.mkdir(parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=self._folder, suffix=".part")
        try:
            digest = hashlib.sha256()
            with os.fdopen(handle, "wb") as copy:
                while piece := source.read(_READ_SIZE):
                    digest.update(piece)
                    copy.write(piece)
                copy.flush()
                os.fsync(copy.fileno())
                blob = Blob(digest.hexdigest(), copy.tell())
            self.path(blob.digest).parent.mkdir(exist_ok=True)
            os.replace(draft, self.path(blob.digest))
            return blob
        finally:
            Path(draft).unlink(missing_ok=True)

    def delete(self, digest: str) -> None:
        self.path(digest).unlink(missing_ok=True)

"""Original files, stored once under the SHA-256 of their bytes: in a folder, or in a bucket that a folder caches."""

import asyncio
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from sparkx.core.errors import reporting_full_disk
from sparkx.core.settings import Settings
from sparkx.storage.bucket import Bucket
from sparkx.storage.disk import draft_in, sync_file, sync_folder

# Held shared from storing a blob until its row commits, and through a backup, so that a sweep cannot take it.
SWEEP_LOCK = 0x5358_424C_4F42

_OWN_FOLDER = "blobs"
_READ_SIZE = 1 << 20
# Longer than it takes to open a file that was just fetched. Also how long a deleted one can outlast its document.
_CACHED_SECONDS = 1800


@dataclass(frozen=True, slots=True)
class Blob:
    digest: str
    size: int


class Blobs:
    def __init__(self, folder: Path, bucket: Bucket | None = None) -> None:
        self._folder = folder
        self.bucket = bucket

    @classmethod
    def of(cls, settings: Settings) -> "Blobs":
        """The cache has a folder of its own, so that setting a bucket never puts an install's only copies in it."""
        if settings.s3_url is None:
            return cls(settings.home / _OWN_FOLDER)
        return cls(settings.home / "blob-cache", Bucket(settings.s3_url.get_secret_value()))

    def path(self, digest: str) -> Path:
        """Where it is kept here. To read it, use `fetch`."""
        return self._folder / digest[:2] / digest

    def is_left_behind(self, digest: str) -> bool:
        """Whether the data folder has it from before the bucket was set."""
        return self.bucket is not None and Blobs(self._folder.with_name(_OWN_FOLDER)).path(digest).exists()

    async def fetch(self, digest: str) -> Path:
        """A file to read soon. It does not exist if the blob does not."""
        return await asyncio.to_thread(self.fetched, digest) if self.bucket else self.path(digest)

    def fetched(self, digest: str) -> Path:
        """As `fetch`, and blocks."""
        path = self.path(digest)
        if self.bucket:
            try:
                os.utime(path)
            except FileNotFoundError:
                with reporting_full_disk(), self._draft() as (draft, copy):
                    if self.bucket.download(digest, copy):
                        copy.flush()
                        self._place(draft, digest)
        return path

    def put(self, source: BinaryIO) -> Blob:
        """Blocks. The blob appears whole and durably, or not at all."""
        digest = hashlib.sha256()
        with reporting_full_disk(), self._draft() as (draft, copy):
            while piece := source.read(_READ_SIZE):
                digest.update(piece)
                copy.write(piece)
            copy.flush()
            blob = Blob(digest.hexdigest(), copy.tell())
            if self.bucket:
                self.bucket.upload(blob.digest, draft)
                self._place(draft, blob.digest)
            else:
                sync_file(copy)
                self._place(draft, blob.digest)
                for folder in self.path(blob.digest).parents[:2]:
                    sync_folder(folder)
        return blob

    def delete(self, digest: str) -> None:
        if self.bucket:
            self.bucket.delete(digest)
        self.path(digest).unlink(missing_ok=True)

    def stored(self) -> Iterator[Blob]:
        """Blocks."""
        if self.bucket:
            yield from (Blob(*each) for each in self.bucket.listed())
            return
        for path in self._folder.glob("??/*"):
            with suppress(FileNotFoundError):
                yield Blob(path.name, path.stat().st_size)

    def tidy(self) -> None:
        """Blocks. Removes the drafts that a crash left, and what has lain unused in the cache."""
        for path in (*self._folder.glob("*.part"), *(self._folder.glob("??/*") if self.bucket else ())):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _CACHED_SECONDS:
                    path.unlink()

    def _draft(self) -> AbstractContextManager[tuple[Path, BinaryIO]]:
        self._folder.mkdir(parents=True, exist_ok=True)
        return draft_in(self._folder)

    def _place(self, draft: Path, digest: str) -> None:
        self.path(digest).parent.mkdir(exist_ok=True)
        os.replace(draft, self.path(digest))

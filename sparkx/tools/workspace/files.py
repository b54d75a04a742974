"""The files of one project: rows that refer to blobs."""

import asyncio
import builtins
import io
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sparkx.core.errors import NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.knowledge import originals
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database
from sparkx.tools.workspace.folder import fill, open_regular, scan
from sparkx.tools.workspace.formulas import without_formulas
from sparkx.tools.workspace.paths import checked_folder, checked_path, refuse_clashes
from sparkx.tools.workspace.projects import GONE
from sparkx.tools.workspace.quota import Quota

_FILES = "SELECT path, size, blob AS digest, updated_at FROM workspace_files WHERE project_id = %s"


@dataclass(frozen=True)
class File:
    path: str
    size: int
    digest: str
    updated_at: datetime


@dataclass(frozen=True)
class _Content:
    size: int
    open: Callable[[], BinaryIO]

    @classmethod
    def of(cls, data: bytes) -> "_Content":
        return cls(len(data), partial(io.BytesIO, data))

    def by_a_tool(self, path: str) -> "_Content":
        return _Content(self.size, lambda: without_formulas(path, self.open()))


class Workspace:
    """It checks no rights: `project_id` must come from `projects`. Each change is made wholly or not at all."""

    def __init__(self, db: Database, blobs: Blobs, project_id: int, quota: Quota | None = None) -> None:
        self.project_id = project_id
        self.quota = quota or Quota()
        self._db = db
        self._blobs = blobs

    async def list(self, folder: str = "") -> builtins.list[File]:
        """With what is in its subfolders."""
        folder = checked_folder(folder)
        return await self._list(self._db, folder and f"{folder}/")

    async def get(self, path: str) -> File:
        return await self._get(self._db, path)

    async def read(self, path: str) -> bytes:
        async with self._db.transaction() as tx:
            await originals.hold(tx)
            return await asyncio.to_thread((await self._blobs.fetch((await self._get(tx, path)).digest)).read_bytes)

    async def write(self, path: str, data: bytes) -> File:
        async with self._changing() as tx:
            await self._store(tx, {checked_path(path): _Content.of(data).by_a_tool(checked_path(path))})
            return await self._get(tx, path)

    async def edit(self, path: str, change: Callable[[bytes], bytes]) -> File:
        """`change` runs in a thread, and nothing else changes the workspace meanwhile."""
        async with self._changing() as tx:
            file = await self._get(tx, path)
            data = await asyncio.to_thread(lambda: change(self._blobs.fetched(file.digest).read_bytes()))
            await self._store(tx, {file.path: _Content.of(data).by_a_tool(file.path)})
            return await self._get(tx, path)

    async def add(self, sources: Mapping[str, Path]) -> None:
        """Copies in files from the disk, by the paths that they get here."""
        contents = {checked_path(path): await asyncio.to_thread(_on_disk, source) for path, source in sources.items()}
        async with self._changing() as tx:
            await self._store(tx, contents)

    async def delete(self, path: str) -> None:
        async with self._changing() as tx:
            await self._store(tx, {}, [(await self._get(tx, path)).path])

    async def check_out(self, folder: Path) -> dict[str, str]:
        """Copies every file there. Gives their digests by path, which `check_in` needs."""
        async with self._db.transaction() as tx:
            await originals.hold(tx)
            digests = {file.path: file.digest for file in await self._list(tx)}
            await asyncio.to_thread(
                fill, folder, {path: await self._blobs.fetch(each) for path, each in digests.items()}
            )
        return digests

    async def check_in(self, folder: Path, before: Mapping[str, str]) -> builtins.list[str]:
        """Stores what has changed there since `check_out`, and gives the paths written.

        Nothing may still be running in the folder. A file that was deleted there but has changed here stays.
        """
        found = await asyncio.to_thread(scan, folder, self.quota)
        changed = {
            path: _Content(each.size, partial(open_regular, each.place)).by_a_tool(path)
            for path, each in found.items()
            if each.digest != before.get(path)
        }
        async with self._changing() as tx:
            untouched = [file.path for file in await self._list(tx) if before.get(file.path) == file.digest]
            await self._store(tx, changed, [path for path in untouched if path not in found])
        return sorted(changed)

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[Database]:
        async with self._db.transaction() as tx:
            if not await tx.value("SELECT id FROM projects WHERE id = %s FOR NO KEY UPDATE", [self.project_id]):
                raise NotFound(GONE)
            yield tx

    async def _store(self, tx: Database, contents: Mapping[str, _Content], removed: Collection[str] = ()) -> None:
        before = {file.path: file.size for file in await self._list(tx)}
        after = {path: before[path] for path in before.keys() - removed}
        after |= {path: content.size for path, content in contents.items()}
        refuse_clashes(after)
        self.quota.check(after.values(), before.values())
        await tx.execute(
            "DELETE FROM workspace_files WHERE project_id = %s AND path = ANY(%s)",
            [self.project_id, [*removed, *contents]],
        )
        for path, content in contents.items():
            with await asyncio.to_thread(content.open) as source:
                blob = await originals.keep(tx, self._blobs, source)
            await tx.execute(
                "INSERT INTO workspace_files (project_id, path, blob, size) VALUES (%s, %s, %s, %s)",
                [self.project_id, path, blob.digest, blob.size],
            )

    async def _list(self, db: Database, prefix: str = "") -> builtins.list[File]:
        return await db.records(File, _FILES + " AND starts_with(path, %s) ORDER BY path", [self.project_id, prefix])

    async def _get(self, db: Database, path: str) -> File:
        path = checked_path(path)
        if file := await db.record(File, _FILES + " AND path = %s", [self.project_id, path]):
            return file
        known = [file.path for file in await self._list(db)]
        otherwise = Text("List the files to see their paths.", "请列出文件以查看路径。")
        missing = Text(f"There is no file “{path}”.", f"没有“{path}”这个文件。")
        raise NotFound(joined([missing, await asyncio.to_thread(did_you_mean, path, known, otherwise)]))


def _on_disk(source: Path) -> _Content:
    return _Content(source.stat().st_size, lambda: source.open("rb"))

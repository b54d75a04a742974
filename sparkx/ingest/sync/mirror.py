"""One sync: makes a source's documents match its listing."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path, PurePosixPath
from uuid import UUID

from sparkx.access import users
from sparkx.access.grants import Level
from sparkx.access.scope import Scope, load_scope
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound, SparkXError
from sparkx.core.text import Text, joined
from sparkx.ingest import managing
from sparkx.ingest.fetch.items import Fetched, Items, Skipped
from sparkx.ingest.intake import Intake, document_name, unopened
from sparkx.ingest.parsers import EXTENSIONS
from sparkx.ingest.sync import claims, store
from sparkx.ingest.sync.report import Report
from sparkx.ingest.sync.store import Source
from sparkx.knowledge import documents
from sparkx.knowledge.bases import Base
from sparkx.storage.database import Database

# A site that had this many other pages and now has one is more likely showing a login or maintenance page.
_SUSPICIOUS_LOSS = 5

_NOT_OURS = Text(
    "A document of this name came from elsewhere, and is left as it is. Delete it to let the source add its own.",
    "同名文档来自其他途径，已保持原样。删除该文档后，来源即可添加自己的文件。",
)
_NOTHING_LISTED = Text(
    "No documents were found there. Check that it is mounted and reachable; if it is really empty, delete the source.",
    "未在其中找到任何文档。请确认已挂载且可以访问；若确实已清空，请删除该来源。",
)
_ONE_PAGE_LEFT = Text(
    "Only the first page was found. Check the site in a browser; if the rest is really gone, add the source anew.",
    "只找到了首页。请在浏览器中检查该站点；若其余页面确实已删除，请重新添加该来源。",
)


class Superseded(Exception):
    """Another worker has taken over, or the source was deleted."""


class Mirror:
    def __init__(self, db: Database, intake: Intake, source: Source, lease: UUID, largest_file: int) -> None:
        self._db = db
        self._intake = intake
        self._source = source
        self._lease = lease
        self._largest_file = largest_file
        self._report = Report()
        self._present: set[str] = set()
        self._unread: set[str] = set()

    async def follow(self, listing: Items) -> Report:
        try:
            await self._scope()
            async with aclosing(listing):
                async for item in listing:
                    await self._take(item)
            if self._report.error is None:
                await self._delete_missing()
        except SparkXError as error:
            self._report.error = error.message
        return self._report

    async def _take(self, item: Fetched | Skipped) -> None:
        if isinstance(item, Skipped):
            self._skip(item)
        elif item.format or PurePosixPath(item.name.strip()).suffix.lower() in EXTENSIONS:
            try:
                name = document_name(item.name)
                if name in self._present:
                    raise Conflict(Text("Two files have this name. Rename one.", "有两个文件同名，请重命名其中一个。"))
                self._present.add(name)
                await self._put(name, item)
            except (InvalidInput, Conflict) as error:
                self._report.skip(item.name, error.message)

    def _skip(self, item: Skipped) -> None:
        if item.hides_others and self._report.error is None:
            self._report.error = joined([item.name, item.error.message], ": ", "：")
            return
        self._report.skip(item.name, item.error.message)
        if not isinstance(item.error, NotFound):
            with suppress(InvalidInput):
                self._unread.add(document_name(item.name))

    async def _put(self, name: str, file: Fetched) -> None:
        digest = await asyncio.to_thread(_digest, file.path, self._largest_file)
        holder = await claims.holder_of(self._db, self._source, name)
        if holder and holder.is_own and holder.digest == digest:
            self._report.unchanged += 1
            return
        async with self._turn() as scope:
            holder = await claims.holder_of(self._db, self._source, name)
            if holder and not holder.is_own:
                raise Conflict(_NOT_OURS)
            either = [digest, holder.digest] if holder else [digest]
            await claims.claim(self._db, self._source, name, either, holder.id if holder else None)
            try:
                base = Base(self._source.kb_id, self._source.kb, "")
                addition = await self._intake.add(scope, base, file, "replace" if holder else "refuse")
                if holder is None and addition.change == "unchanged":
                    raise Conflict(_NOT_OURS)
            except (InvalidInput, Conflict):
                await claims.withdraw_unmet(self._db, self._source, name)
                raise
            # The file may have been written to since its digest was taken.
            stored = await self._db.value("SELECT blob FROM versions WHERE id = %s", [addition.version_id])
            await claims.claim(self._db, self._source, name, [stored], addition.document_id)
        self._report.updated += holder is not None
        self._report.added += holder is None

    async def _delete_missing(self) -> None:
        if not self._present:
            raise NotFound(_NOTHING_LISTED)
        missing = [name for name in await claims.owned(self._db, self._source) if not self._may_exist(name)]
        if self._source.kind == "site" and len(self._present) == 1 and len(missing) >= _SUSPICIOUS_LOSS:
            raise NotFound(_ONE_PAGE_LEFT)
        for name in missing:
            async with self._turn() as scope:
                holder = await claims.holder_of(self._db, self._source, name)
                for document in await documents.by_ids(
                    self._db, scope, [holder.id] if holder and holder.is_own else []
                ):
                    await managing.delete(self._db, document)
                    self._report.deleted += 1

    def _may_exist(self, name: str) -> bool:
        """An archive that could not be read may still hold its files."""
        containers = (name[:position] for position, character in enumerate(name) if character == "/")
        return name in self._present or name in self._unread or not self._unread.isdisjoint(containers)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[Scope]:
        async with claims.turn(self._db, self._source):
            if not await store.renew_lease(self._db, self._source.id, self._lease):
                raise Superseded
            yield await self._scope()

    async def _scope(self) -> Scope:
        """Read again for each change, so that a right taken away stops a sync that is under way."""
        source = self._source
        if source.by_operator:
            return await load_scope(self._db, await users.operator(self._db))
        if source.added_by and (user := await users.get(self._db, source.added_by)).active:
            scope = await load_scope(self._db, user.principal)
            if scope.levels.get(source.kb_id, Level.READER) >= Level.EDITOR:
                return scope
        raise Forbidden(
            Text(
                f"Whoever added this source may no longer edit “{source.kb}”. Restore that right, or add it anew.",
                f"添加该来源的用户已无权编辑“{source.kb}”。请恢复其权限，或重新添加该来源。",
            )
        )


def _digest(path: Path, largest: int) -> str:
    """Empty for a file that is too large to be taken in anyway."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() if path.stat().st_size <= largest else ""
    except OSError as error:
        raise unopened(error) from None

"""Adding and deleting sources, and the job that syncs them."""

import asyncio
from datetime import timedelta
from itertools import count
from uuid import UUID, uuid4

from sparkx.access.scope import Scope
from sparkx.core.errors import Conflict
from sparkx.core.names import checked_name
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest import managing
from sparkx.ingest.fetch.items import Items
from sparkx.ingest.intake import Intake
from sparkx.ingest.sync import claims, store
from sparkx.ingest.sync.mirror import Mirror, Superseded
from sparkx.ingest.sync.plan import Plan
from sparkx.ingest.sync.report import Report
from sparkx.ingest.sync.store import Source
from sparkx.knowledge import documents
from sparkx.knowledge.bases import Base
from sparkx.storage import jobs
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

_DELETIONS_PER_TURN = 200
_GAVE_UP = Text(
    f"The sync failed {jobs.MAX_ATTEMPTS} times; the server's log has the cause. It will be tried again on schedule.",
    f"同步已失败 {jobs.MAX_ATTEMPTS} 次，原因见服务器日志。将按计划再次尝试。",
)


class Sync:
    """The caller has checked that the scope may edit the base."""

    def __init__(self, db: Database, intake: Intake, settings: Settings) -> None:
        self._db = db
        self._intake = intake
        self._settings = settings
        self._secrets = Secrets.of(settings)
        self.job_kinds = [jobs.JobKind(store.SYNC_JOB, self._run, self._give_up, concurrency=2)]

    async def queue_due(self) -> None:
        await store.request_due(self._db)

    async def add(
        self,
        scope: Scope,
        base: Base,
        plan: Plan,
        *,
        name: str,
        every: timedelta,
        branch: str,
        depth: int,
        by_operator: bool,
    ) -> Source:
        """Its first sync is queued. Without a name, it gets one from its location."""
        for known in await store.editable(self._db, scope.narrowed_to({base.id})):
            if (known.kind, known.location, known.branch) == (plan.kind, plan.shown, branch):
                raise Conflict(
                    Text(
                        f"“{base.name}” has that source already, as “{known.name}”. /source sync updates it now.",
                        f"“{base.name}”已有该来源，名为“{known.name}”。可用 /source sync 立即同步。",
                    )
                )
        fields = {
            "kb_id": base.id,
            "name": checked_name(name or plan.suggested_name),
            "kind": plan.kind,
            "location": plan.shown,
            "sealed_location": self._secrets.encrypt(plan.location),
            "branch": branch,
            "depth": depth,
            "every": every,
            "added_by": scope.principal.id,
            "by_operator": by_operator,
        }
        numbers = count(2)
        async with self._db.transaction() as tx:
            while (source_id := await store.insert(tx, fields)) is None:
                if name:
                    raise Conflict(
                        Text(
                            f"A source named “{name}” exists. Choose another name.",
                            f"已有名为“{name}”的来源，请换一个名称。",
                        )
                    )
                fields["name"] = f"{plan.suggested_name}-{next(numbers)}"
            await store.request(tx, source_id)
            return await store.get(tx, scope, str(fields["name"]))

    async def delete(self, scope: Scope, source: Source, *, keep_documents: bool) -> int:
        """Returns how many documents went with it. Those hidden from the scope stay."""
        deleted = 0
        while True:
            async with claims.turn(self._db, source):
                own = {} if keep_documents else await claims.owned(self._db, source)
                remaining = await documents.by_ids(self._db, scope, list(own.values()))
                for document in remaining[:_DELETIONS_PER_TURN]:
                    await managing.delete(self._db, document)
                    deleted += 1
                if len(remaining) <= _DELETIONS_PER_TURN:
                    await self._db.execute("DELETE FROM sync_sources WHERE id = %s", [source.id])
                    return deleted

    async def _run(self, source_id: int) -> None:
        lease = uuid4()
        if (source := await self._leased(source_id, lease)) is None:
            return
        heartbeat = asyncio.create_task(
            jobs.repeat(lambda: store.renew_lease(self._db, source_id, lease), jobs.HEARTBEAT_SECONDS)
        )
        try:
            mirror = Mirror(self._db, self._intake, source, lease, self._settings.max_file_bytes)
            await store.finish(self._db, source, lease, await mirror.follow(self._listing(source)))
        except Superseded:
            return
        finally:
            heartbeat.cancel()
            await store.release_lease(self._db, source_id, lease)

    async def _give_up(self, source_id: int) -> None:
        lease = uuid4()
        if source := await self._leased(source_id, lease):
            await store.finish(self._db, source, lease, Report(error=_GAVE_UP))

    async def _leased(self, source_id: int, lease: UUID) -> Source | None:
        """Waits for the holder to finish or fall silent. None if there is then nothing left to do."""
        while not await store.take_lease(self._db, source_id, lease):
            source = await store.by_id(self._db, source_id)
            if source is None or source.requested == source.served:
                return None
            await asyncio.sleep(0.5)
        return await store.by_id(self._db, source_id)

    def _listing(self, source: Source) -> Items:
        # Imported here, so that commands which sync nothing start without httpx.
        from sparkx.ingest.sync.listings import listing_of

        return listing_of(self._settings, self._secrets, source)

"""The job that extracts a batch of a base's chunks, with one call for each, and then queues the next batch."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from psycopg.types.json import Jsonb

from sparkx.core.errors import ModelFailure, SparkXError
from sparkx.core.metering import ModelCall
from sparkx.core.text import Text, joined
from sparkx.graph import backlog, budget, builds, communities, extracting, merging, types
from sparkx.graph.backlog import Waiting
from sparkx.graph.recording import record
from sparkx.knowledge import bases
from sparkx.models.gateway import Models
from sparkx.storage import jobs
from sparkx.storage.database import Database

CALLS_AT_ONCE = 4
MOST_MISFITS = 10
_BATCH = 48
_LONGEST_REPLY_TOKENS = 6000
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 15, 900
# Finding what a halted build has paid for means hashing its whole backlog. Changes announce themselves anyway.
_HALTED_SEARCH_SECONDS = 3600

_MISFITS = Text(
    f"{MOST_MISFITS} replies in a row were of no use. Choose another model with /graph build --model.",
    f"连续 {MOST_MISFITS} 次回答都无法使用。请用 /graph build --model 换一个模型。",
)
_GAVE_UP = Text("It failed repeatedly; the server's log has the cause.", "多次失败，原因见服务器日志。")

_HOLD = """
    UPDATE graph_builds SET lease = %(lease)s, leased_until = now() + make_interval(secs => %(seconds)s)
    WHERE kb_id = %(base)s AND (lease = %(lease)s OR %(is_new)s AND (lease IS NULL OR leased_until < now()))
"""
_MAY_PAY = "state = 'on' AND due_at <= now()"
_STILL_ANSWERS = "SELECT 1 FROM keyword_entries JOIN chunks c ON c.id = chunk_id WHERE c.id = %s AND text = %s"
_KEEP = """
    INSERT INTO graph_replies SELECT id, %s, %s FROM documents JOIN graph_builds USING (kb_id) WHERE id = %s
    FOR KEY SHARE ON CONFLICT DO NOTHING
"""
_PAUSE = f"""
    UPDATE graph_builds SET problem = %s, setbacks = setbacks + 1, due_at = now() + make_interval(
        secs => least({_FIRST_PAUSE_SECONDS} * 2 ^ least(setbacks, 10), {_LONGEST_PAUSE_SECONDS})
    ) WHERE kb_id = %s AND state = 'on'
"""
_CAUGHT_UP = "UPDATE graph_builds SET is_changed = false WHERE kb_id = %s AND is_changed AND due_at <= now()"
_INDEXING = """
    SELECT 1 FROM documents d JOIN versions v ON v.id = latest_version_id
    WHERE d.kb_id = %s AND v.status IN ('queued', 'reading', 'embedding') LIMIT 1
"""


@dataclass
class _Batch:
    base_id: int
    lease: UUID = field(default_factory=uuid4)
    chunks: deque[Waiting] = field(default_factory=deque)
    finished: int = 0
    setback: SparkXError | None = None


@dataclass(frozen=True)
class ExtractJob:
    """A lease keeps twin jobs apart, and a reply is stored before anything else is done with it."""

    db: Database
    models: Models
    # For each base that may not pay: when a round next searches its backlog.
    _next_search: dict[int, float] = field(default_factory=dict)

    @property
    def job_kinds(self) -> list[jobs.JobKind]:
        return [jobs.JobKind(builds.EXTRACT, self.run, self.give_up, concurrency=2)]

    async def run(self, base_id: int) -> None:
        batch = _Batch(base_id)
        if not await self._hold(batch, is_new=True):
            return
        async with self._holding(batch), asyncio.TaskGroup() as tasks:
            batch.chunks += await self._waiting(base_id, _BATCH)
            for _ in range(CALLS_AT_ONCE):
                tasks.create_task(self._work_through(batch))
        await self._go_on(base_id)

    async def give_up(self, base_id: int) -> None:
        await self._halt(base_id, "stopped", _GAVE_UP)

    async def queue_due(self) -> None:
        """Ends pauses, and finds the work that nobody announced or whose job was lost."""
        for base_id, may_pay in await self.db.tuples(f"SELECT kb_id, {_MAY_PAY} FROM graph_builds"):
            await merging.follow(self.db, base_id)
            if may_pay or self._next_search.get(base_id, 0) <= time.monotonic():
                await self._go_on(base_id)
                self._next_search[base_id] = 0 if may_pay else time.monotonic() + _HALTED_SEARCH_SECONDS
            else:
                await self._settle(base_id)

    async def _go_on(self, base_id: int) -> None:
        if await self._waiting(base_id, 1):
            await builds.wake(self.db, base_id)
        else:
            await self._settle(base_id)

    async def _settle(self, base_id: int) -> None:
        # During a bulk load it catches up again and again, and summaries would be paid for each time.
        if not await self.db.value(_INDEXING, [base_id]):
            async with self.db.transaction() as tx:
                if await tx.execute(_CAUGHT_UP, [base_id]):
                    await communities.queue_refresh(tx, base_id)

    async def _waiting(self, base_id: int, limit: int) -> list[Waiting]:
        """What is paid for is used even in a stopped build, so a new version keeps its unchanged chunks' facts."""
        may_pay = await self.db.value(f"SELECT {_MAY_PAY} FROM graph_builds WHERE kb_id = %s", [base_id])
        return await backlog.waiting(self.db, base_id, limit, only_paid=not may_pay)

    async def _hold(self, batch: _Batch, *, is_new: bool = False) -> bool:
        held = {"base": batch.base_id, "lease": batch.lease, "seconds": jobs.STALLED_SECONDS, "is_new": is_new}
        return bool(await self.db.execute(_HOLD, held))

    @asynccontextmanager
    async def _holding(self, batch: _Batch) -> AsyncIterator[None]:
        """A setback is stored before the lease ends, or a twin would start by making the same call."""
        renewing = asyncio.create_task(jobs.repeat(lambda: self._hold(batch), jobs.HEARTBEAT_SECONDS))
        try:
            yield
            if isinstance(batch.setback, budget.Withheld):
                # Calls that were under way may have cost less than was set aside, so it takes a batch with none.
                if not batch.finished:
                    await self._halt(batch.base_id, "capped", None)
            elif batch.setback:
                await self.db.execute(_PAUSE, [Jsonb(batch.setback.message.to_json()), batch.base_id])
        finally:
            renewing.cancel()
            await self.db.execute("UPDATE graph_builds SET lease = NULL WHERE lease = %s", [batch.lease])

    async def _halt(self, base_id: int, state: str, problem: Text | None) -> None:
        query = "UPDATE graph_builds SET state = %s, problem = %s WHERE kb_id = %s AND state = 'on'"
        await self.db.execute(query, [state, problem and Jsonb(problem.to_json()), base_id])

    async def _work_through(self, batch: _Batch) -> None:
        while batch.chunks and not batch.setback:
            chunk = batch.chunks.popleft()
            if not await self._hold(batch):
                return
            # A batch takes minutes, in which its documents may be deleted, disabled or edited.
            if not await self.db.value(_STILL_ANSWERS, [chunk.id, chunk.text]):
                continue
            try:
                reply = chunk.reply if chunk.is_paid else await self._ask(batch.base_id, chunk)
            except SparkXError as error:
                batch.setback = error
                return
            await self._record(batch.base_id, chunk, reply)
            batch.finished += 1

    async def _ask(self, base_id: int, chunk: Waiting) -> extracting.Reply | None:
        """Raises where nothing was paid and a later call may do better."""
        entity_types, reply, cause = await types.of_base(self.db, base_id), None, None
        made: list[ModelCall] = []
        async with budget.paid_call(self.db, self.models, base_id, *chunk.expected_tokens(entity_types), made) as model:
            try:
                answer = await model.llm.ainvoke(
                    extracting.messages(chunk.passage, entity_types),
                    json_schema=extracting.schema(entity_types),
                    temperature=0,
                    max_tokens=min(_LONGEST_REPLY_TOKENS, model.context_tokens // 2),
                )
                reply = extracting.parsed(answer.text, entity_types)
            except ModelFailure as error:
                if not budget.is_final(error, made):
                    raise
                cause = error.message
            await self.db.execute(_KEEP, [chunk.digest, reply and Jsonb(reply), chunk.document_id])
        misfits = await self.db.value(
            "UPDATE graph_builds SET misfits = (misfits + 1) * %s, setbacks = 0, problem = NULL"
            " WHERE kb_id = %s AND state = 'on' RETURNING misfits",
            [int(reply is None), base_id],
        )
        if misfits and misfits >= MOST_MISFITS:
            await self._halt(base_id, "stopped", joined(filter(None, [_MISFITS, cause])))
        return reply

    async def _record(self, base_id: int, chunk: Waiting, reply: extracting.Reply | None) -> None:
        found, relations = extracting.borne_out(reply, chunk.passage) if reply else ([], [])
        async with self.db.transaction() as tx:
            await bases.lock(tx, base_id)
            is_wanted = await tx.value("SELECT 1 FROM chunks WHERE id = %s AND text = %s", [chunk.id, chunk.text])
            if not (is_wanted and await tx.value("SELECT 1 FROM graph_builds WHERE kb_id = %s", [base_id])):
                return
            new_nodes = await record(tx, base_id, chunk.document_id, chunk.id, found, relations)
            await tx.execute("UPDATE graph_extracted SET is_failed = %s WHERE chunk_id = %s", [not reply, chunk.id])
            await tx.execute("UPDATE graph_builds SET is_changed = true WHERE kb_id = %s", [base_id])
        await merging.merge_alike(self.db, self.models, base_id, new_nodes)

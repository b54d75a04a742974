"""The samples of an agent in the database. Every read is under the reader's present rights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sparkx.access.scope import Scope
from sparkx.agents.samples.reading import wording_key
from sparkx.agents.samples.sample import Sample, Source
from sparkx.agents.samples.sources import FINGERPRINT, READABLE, reader
from sparkx.core.errors import Conflict, NotFound
from sparkx.core.text import Text
from sparkx.storage.database import Database

_SAMPLES = f"""
    SELECT id, question, answer, rewordings, counter_examples, expires, hits,
        EXISTS (SELECT FROM sample_sources WHERE sample_id = s.id) AS cites
    FROM samples s WHERE agent_id = %(agent)s AND {READABLE}
"""
_SOURCES = f"""
    SELECT sample_id, n, coalesce(b.name, kb) AS kb, coalesce(d.name, document) AS document, page, quote, fingerprint,
        cited.kb_id, d.id AS document_id, chunk_id,
        fingerprint IS DISTINCT FROM {FINGERPRINT} OR chunk_id IS NOT NULL AND NOT EXISTS (
            SELECT FROM chunks WHERE id = chunk_id AND version_id = d.live_version_id) AS has_changed
    FROM sample_sources cited LEFT JOIN documents d ON d.id = document_id
    LEFT JOIN knowledge_bases b ON b.id = cited.kb_id WHERE sample_id = ANY(%s::int[]) ORDER BY n
"""
_SOURCE_COLUMNS = ("n", "kb_id", "document_id", "chunk_id", "kb", "document", "page", "quote", "fingerprint")
_COLUMNS = ("question", "answer", "rewordings", "counter_examples", "expires", "hits")


async def readable(db: Database, scope: Scope, agent_id: int, ids: Sequence[int] | None = None) -> list[Sample]:
    chosen = "" if ids is None else "AND id = ANY(%(ids)s::int[])"
    rows = await db.rows(f"{_SAMPLES} {chosen} ORDER BY id", {"agent": agent_id, "ids": ids, **reader(scope)})
    citing = [row["id"] for row in rows if row.pop("cites")]
    sources: dict[int, list[Source]] = defaultdict(list)
    for row in await db.rows(_SOURCES, [citing]) if citing else ():
        sample_id = row.pop("sample_id")
        sources[sample_id].append(Source(**row))
    return [Sample(**row, sources=sources[row["id"]]) for row in rows]


async def get(db: Database, scope: Scope, agent_id: int, sample_id: int) -> Sample:
    if found := await readable(db, scope, agent_id, [sample_id]):
        return found[0]
    raise NotFound(
        Text(
            f"This agent has no sample {sample_id}. /sample list shows their numbers.",
            f"此智能体没有样例 {sample_id}。可用 /sample list 查看编号。",
        )
    )


async def locked(tx: Database, scope: Scope, agent_id: int) -> list[Sample]:
    """The readable samples, which nobody else can change until the transaction ends."""
    await tx.execute("SELECT FROM agents WHERE id = %s FOR NO KEY UPDATE", [agent_id])
    return await readable(tx, scope, agent_id)


def refuse_repeats(sample: Sample, others: Sequence[Sample]) -> None:
    taken = {wording_key(wording): other for other in others if other.id != sample.id for wording in other.wordings}
    for wording in sample.wordings:
        if other := taken.get(wording_key(wording)):
            raise Conflict(
                Text(
                    f"Sample {other.id} answers “{wording}” already. Change it with /sample set.",
                    f"样例 {other.id} 已回答“{wording}”。可用 /sample set 修改。",
                )
            )


async def save(tx: Database, agent_id: int, samples: Sequence[Sample]) -> list[Sample]:
    """Those with an id replace what is stored under it."""
    count = sum(not sample.id for sample in samples)
    fresh = iter(await tx.column("SELECT nextval('samples_id_seq') FROM generate_series(1, %s::int)", [count]))
    await delete(tx, [sample.id for sample in samples if sample.id])
    saved = [sample if sample.id else replace(sample, id=next(fresh)) for sample in samples]
    await tx.copy(
        f"COPY samples (id, agent_id, {', '.join(_COLUMNS)}) FROM STDIN",
        ([sample.id, agent_id, *(getattr(sample, name) for name in _COLUMNS)] for sample in saved),
    )
    await tx.copy(
        f"COPY sample_sources (sample_id, {', '.join(_SOURCE_COLUMNS)}) FROM STDIN",
        ([s.id, *(getattr(source, name) for name in _SOURCE_COLUMNS)] for s in saved for source in s.sources),
    )
    return saved


async def delete(db: Database, ids: Sequence[int]) -> None:
    await db.execute("DELETE FROM samples WHERE id = ANY(%s::int[])", [list(ids)])


async def count_hit(db: Database, sample_id: int) -> None:
    await db.execute("UPDATE samples SET hits = hits + 1 WHERE id = %s", [sample_id])

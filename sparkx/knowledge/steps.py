"""The log of each version's way through ingestion: one row for each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from psycopg.types.json import Jsonb

from sparkx.core.text import Text
from sparkx.storage.database import Database

StepName = Literal["fetch", "parse", "chunk", "enrich", "enhance", "index"]
StepStatus = Literal["waiting", "running", "done", "skipped", "failed", "cancelled"]


@dataclass(frozen=True, slots=True)
class Step:
    """A failed step has its cause among the `warnings`."""

    name: StepName
    status: StepStatus
    milliseconds: float = 0
    counts: Mapping[str, int] = field(default_factory=dict)
    warnings: Sequence[Text] = ()


async def begin(tx: Database, version_id: int, fetched: Step) -> None:
    await record(tx, version_id, fetched, *(Step(name, "waiting") for name in get_args(StepName)[1:]))


async def record(tx: Database, version_id: int, *steps: Step) -> None:
    rows = [
        {
            "name": step.name,
            "status": step.status,
            "milliseconds": step.milliseconds,
            "counts": dict(step.counts),
            "warnings": [warning.to_json() for warning in step.warnings],
        }
        for step in steps
    ]
    await tx.execute(
        """
        INSERT INTO ingestion_steps
        SELECT %s, name, status, milliseconds, counts, warnings FROM jsonb_populate_recordset(NULL::ingestion_steps, %s)
        ON CONFLICT (version_id, name) DO UPDATE SET (status, milliseconds, counts, warnings) =
            (excluded.status, excluded.milliseconds, excluded.counts, excluded.warnings)
        """,
        [version_id, Jsonb(rows)],
    )


async def advance(tx: Database, version_id: int, more: Step) -> None:
    """For a step that is done in parts: its time and counts are added to those of the parts before."""
    await tx.execute(
        """
        UPDATE ingestion_steps SET status = %s, milliseconds = milliseconds + %s, warnings = %s, counts = counts || (
            SELECT coalesce(jsonb_object_agg(key, value::bigint + coalesce((counts ->> key)::bigint, 0)), '{}')
            FROM jsonb_each_text(%s)
        ) WHERE version_id = %s AND name = %s
        """,
        [
            more.status,
            more.milliseconds,
            Jsonb([warning.to_json() for warning in more.warnings]),
            Jsonb(dict(more.counts)),
            version_id,
            more.name,
        ],
    )


async def end_early(tx: Database, version_id: int, cause: Text | None) -> None:
    """The step under way has failed for this cause, or without one is cancelled. Those after it are skipped."""
    unfinished = [step for step in await of_version(tx, version_id) if step.status in ("running", "waiting")]
    if unfinished:
        stopped = next((step for step in unfinished if step.status == "running"), unfinished[0])
        ended = Step(
            stopped.name,
            "failed" if cause else "cancelled",
            stopped.milliseconds,
            stopped.counts,
            [cause] if cause else [],
        )
        await record(tx, version_id, ended, *(Step(step.name, "skipped") for step in unfinished if step is not stopped))


async def of_version(db: Database, version_id: int) -> list[Step]:
    rows = await db.rows(
        "SELECT name, status, milliseconds, counts, warnings FROM ingestion_steps WHERE version_id = %s"
        " ORDER BY array_position(%s::text[], name)",
        [version_id, list(get_args(StepName))],
    )
    return [Step(warnings=list(map(Text.from_json, row.pop("warnings"))), **row) for row in rows]

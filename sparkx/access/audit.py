"""The record of who changed, approved or exported what."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.storage.database import Database

_BATCH = 2000
_MATCHING = """
    FROM audit_log
    WHERE (%(actor)s::text IS NULL OR lower(actor) = lower(%(actor)s))
      AND (%(action)s::text IS NULL OR strpos(' ' || action || ' ', ' ' || lower(%(action)s) || ' ') > 0)
      AND (%(containing)s::text IS NULL OR EXISTS (
          SELECT FROM jsonb_each_text(arguments) WHERE strpos(lower(value), lower(%(containing)s)) > 0))
      AND (%(succeeded)s::boolean IS NULL OR (outcome = 'ok') = %(succeeded)s)
      AND (%(after)s::timestamptz IS NULL OR at >= %(after)s)
      AND (%(before)s::timestamptz IS NULL OR at < %(before)s)
"""


@dataclass(frozen=True, slots=True)
class Act:
    id: int
    at: datetime
    actor: str
    door: str
    action: str
    arguments: dict[str, Any]
    outcome: str

    @property
    def line(self) -> str:
        return str(self.arguments.get("line", self.action))

    @property
    def details(self) -> dict[str, Any]:
        return {name: value for name, value in self.arguments.items() if name != "line" and value not in ([], None)}


@dataclass(frozen=True, slots=True)
class Filter:
    """`action` is whole words of the action, such as "kb", "export" or "kb share"."""

    actor: str | None = None
    action: str | None = None
    containing: str | None = None
    succeeded: bool | None = None
    after: datetime | None = None
    before: datetime | None = None


async def record(
    db: Database, actor: Principal, *, door: str, action: str, arguments: Mapping[str, Any], outcome: str
) -> None:
    """`arguments` must hold no secret and nothing personal: admins read it, and the act outlives its user.

    `outcome` is "ok" or an error's code.
    """
    await db.execute(
        "INSERT INTO audit_log (actor, door, action, arguments, outcome) VALUES (%s, %s, %s, %s, %s)",
        [actor.name, door, action, Jsonb(dict(arguments)), outcome],
    )


async def count(db: Database, wanted: Filter) -> int:
    return int(await db.value(f"SELECT count(*) {_MATCHING}", asdict(wanted)))


async def newest(db: Database, wanted: Filter, limit: int, *, offset: int = 0, below: int | None = None) -> list[Act]:
    """`below` is the id of the last act of the previous batch."""
    return await db.records(
        Act,
        f"SELECT id, at, actor, door, action, arguments, outcome {_MATCHING}"
        " AND (%(below)s::bigint IS NULL OR id < %(below)s) ORDER BY id DESC LIMIT %(limit)s OFFSET %(offset)s",
        asdict(wanted) | {"limit": limit, "offset": offset, "below": below},
    )


async def mentioning(db: Database, texts: Sequence[str]) -> AsyncIterator[Act]:
    """Every act whose actor or arguments hold one of the texts, in any case."""
    last = 0
    while acts := await db.records(
        Act,
        """
        SELECT id, at, actor, door, action, arguments, outcome FROM audit_log WHERE id > %s AND EXISTS (
            SELECT FROM unnest(%s::text[]) wanted
            WHERE strpos(lower(concat_ws(' ', actor, arguments ->> 'line', arguments ->> 'user')), lower(wanted)) > 0
        ) ORDER BY id LIMIT %s
        """,
        [last, list(texts), _BATCH],
    ):
        for act in acts:
            yield act
        last = acts[-1].id


async def rewrite(db: Database, act: Act) -> None:
    """For erasing a person alone. When, what kind of act and how it ended never change."""
    await db.execute(
        "UPDATE audit_log SET actor = %s, arguments = %s WHERE id = %s", [act.actor, Jsonb(act.arguments), act.id]
    )

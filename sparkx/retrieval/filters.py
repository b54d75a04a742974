"""Narrowing a search by document, metadata and date. A filter becomes part of the `Scope`, so it precedes every cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.access.scope import Scope, visible
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.storage.database import Database

_NAMES_COMPARED = 2000
_VISIBLE = visible("d.kb_id", "d.id")

# People write the date of a document's metadata as they like, so it is read as up to three numbers.
_DATE = r"([0-9]{4})\D?([0-9]{1,2})?\D?([0-9]{1,2})?"
_MATCHING = f"""
    SELECT d.id FROM documents d JOIN versions v ON v.id = coalesce(d.live_version_id, d.latest_version_id),
    LATERAL (SELECT v.metadata || d.metadata AS fields) m,
    LATERAL (SELECT coalesce(
        regexp_match(coalesce(fields ->> 'date', fields ->> 'created'), '{_DATE}'),
        string_to_array(to_char(v.created_at, 'YYYY-MM-DD'), '-')
    ) AS parts) p,
    LATERAL (SELECT parts[1]::int * 10000 + coalesce(parts[2]::int, 1) * 100 + coalesce(parts[3]::int, 1) AS day) t
    WHERE {_VISIBLE}
      AND (cardinality(%(names)s::text[]) = 0 OR d.name = ANY(%(names)s::text[]))
      AND (%(after)s::int IS NULL OR day >= %(after)s::int) AND (%(before)s::int IS NULL OR day < %(before)s::int)
      AND NOT EXISTS (
          SELECT FROM jsonb_each_text(%(metadata)s) wanted WHERE NOT EXISTS (
              SELECT FROM jsonb_each_text(fields) held
              WHERE lower(held.key) = lower(wanted.key) AND lower(held.value) = lower(wanted.value)
          )
      )
"""


@dataclass(frozen=True)
class Filters:
    """A document must meet all of these. `after` takes in its own day, and `before` does not.

    A document's date is the `date` of its metadata, else the day its file was created, else the day it was added.
    """

    documents: Sequence[str] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    after: date | None = None
    before: date | None = None

    def __bool__(self) -> bool:
        return bool(self.documents or self.metadata or self.after or self.before)

    def as_data(self) -> dict[str, Any]:
        return {
            "documents": [storable(name) for name in self.documents],
            "metadata": {storable(key): storable(value) for key, value in self.metadata.items()},
            "after": self.after and self.after.isoformat(),
            "before": self.before and self.before.isoformat(),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Filters":
        after, before = (date.fromisoformat(data[end]) if data.get(end) else None for end in ("after", "before"))
        return cls(tuple(data.get("documents", ())), dict(data.get("metadata", {})), after, before)


NO_FILTERS = Filters()


async def filtered(db: Database, scope: Scope, filters: Filters) -> Scope:
    if not filters:
        return scope
    if filters.after and filters.before and filters.after >= filters.before:
        raise InvalidInput(
            Text(
                f"No day is on or after {filters.after} and before {filters.before}. Swap or widen the dates.",
                f"不存在不早于 {filters.after} 且早于 {filters.before} 的日期。请调换或放宽日期。",
            )
        )
    data = filters.as_data()
    await _check_names(db, scope, data["documents"])
    params = {
        "names": data["documents"],
        "metadata": Jsonb(data["metadata"]),
        "after": _day_number(filters.after),
        "before": _day_number(filters.before),
    }
    return scope.within(await db.column(_MATCHING, params | scope.params))


def _day_number(day: date | None) -> int | None:
    return day.year * 10000 + day.month * 100 + day.day if day else None


async def _check_names(db: Database, scope: Scope, names: list[str]) -> None:
    """A mistyped name would otherwise pass for a document that says nothing on the subject."""
    listed = f"SELECT d.name FROM documents d WHERE {_VISIBLE}"
    found = await db.column(f"{listed} AND d.name = ANY(%(names)s)", {"names": names, **scope.params}) if names else []
    for name in names:
        if name not in found:
            known = await db.column(f"{listed} LIMIT {_NAMES_COMPARED}", scope.params)
            missing = Text(f"There is no document named “{name}” to search.", f"没有名为“{name}”的文档可供检索。")
            listing = Text("/doc list shows the documents.", "可用 /doc list 查看文档。")
            raise NotFound(joined([missing, did_you_mean(name, known, listing)]))

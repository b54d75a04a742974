"""Narrowing a search by comparisons on documents' metadata, which is text that people typed."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Literal

from sparkx.access.scope import Scope, visible
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.storage.database import Database

Comparison = Literal[
    "is", "is not", "contains", "not contains", "start with", "end with", "in", "not in", "empty", "not empty",
    "=", "≠", ">", "<", "≥", "≤", "before", "after",
]  # fmt: skip
Value = str | float | Sequence[str] | None

_OPPOSITES = {"is not": "is", "not contains": "contains", "not in": "in", "not empty": "empty", "≠": "="}
_OF_TEXT: Mapping[str, Callable[[str, str], bool]] = {
    "is": operator.eq,
    "contains": operator.contains,
    "start with": str.startswith,
    "end with": str.endswith,
}
_OF_NUMBERS = {"=": operator.eq, ">": operator.gt, "<": operator.lt, "≥": operator.ge, "≤": operator.le}
_OF_DAYS = {"before": operator.lt, "after": operator.gt}
_DAY = re.compile(r"([0-9]{4})\D?([0-9]{1,2})?\D?([0-9]{1,2})?")
_TIMESTAMP = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")

# Documents that agree on the fields asked about are compared once.
_GROUPED = f"""
    SELECT fields, array_agg(d.id)
    FROM documents d JOIN versions v ON v.id = coalesce(d.live_version_id, d.latest_version_id),
    LATERAL (
        SELECT coalesce(jsonb_object_agg(lower(key), value), '{{}}') AS fields
        FROM jsonb_each_text(jsonb_build_object('document_name', d.name) || v.metadata || d.metadata)
        WHERE lower(key) = ANY(%(names)s::text[])
    ) asked
    WHERE {visible("d.kb_id", "d.id")} GROUP BY fields
"""


@dataclass(frozen=True)
class Condition:
    """On any of the fields in `names`. Case is ignored, and a negation also holds where the field is missing."""

    names: Sequence[str]
    comparison: Comparison
    value: Value = None

    def test(self) -> Callable[[Mapping[str, str]], bool]:
        plain, names = _OPPOSITES.get(self.comparison, self.comparison), [name.lower() for name in self.names]
        fits = bool if plain == "empty" else self._fits(plain)
        expected = (self.comparison not in _OPPOSITES) != (plain == "empty")
        return lambda fields: any(fits((fields.get(name) or "").strip()) for name in names) == expected

    def _fits(self, plain: str) -> Callable[[str], bool]:
        if plain in _OF_NUMBERS:
            return self._ordered(_OF_NUMBERS[plain], _number, Text("a number", "数字"))
        if plain in _OF_DAYS:
            return self._ordered(_OF_DAYS[plain], _day, Text("a date such as 2025-03-01", "形如 2025-03-01 的日期"))
        given = _texts(self.value)
        if plain == "in":
            listed = self.value.split(",") if isinstance(self.value, str) else given
            chosen = {each.strip().casefold() for each in listed}
            return lambda held: held.casefold() in chosen
        wanted = [each.strip().casefold() for each in given]
        return lambda held: any(_OF_TEXT[plain](held.casefold(), each) for each in wanted)

    def _ordered(
        self, compare: Callable[[Any, Any], Any], read: Callable[[str], Any], kind: Text
    ) -> Callable[[str], bool]:
        if (wanted := read(" ".join(_texts(self.value)))) is None:
            names = ", ".join(self.names)
            raise InvalidInput(
                Text(
                    f"The condition “{names} {self.comparison}” needs {kind.en} as its value.",
                    f"条件“{names} {self.comparison}”的值须为{kind.zh}。",
                )
            )
        return lambda held: (found := read(held)) is not None and compare(found, wanted)


async def meeting(db: Database, scope: Scope, conditions: Sequence[Condition], *, all_of_them: bool) -> Scope:
    if not conditions:
        return scope
    tests, combine = [each.test() for each in conditions], all if all_of_them else any
    names = [name.lower() for each in conditions for name in each.names]
    groups = await db.tuples(_GROUPED, {"names": names, **scope.params})
    return scope.within([each for fields, ids in groups if combine(test(fields) for test in tests) for each in ids])


def _texts(value: Value) -> Sequence[str]:
    if isinstance(value, int | float):
        return [str(value).removesuffix(".0")]
    return [value] if isinstance(value, str) else value or []


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float(text.replace(",", ""))
    return None


def _day(text: str) -> date | None:
    if _TIMESTAMP.fullmatch(text):
        return datetime.fromtimestamp(float(text), UTC).date()
    if written := _DAY.search(text):
        with suppress(ValueError):
            return date(*(int(part or 1) for part in written.groups()))
    return None

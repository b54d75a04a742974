"""Sums over the record of calls to models. An admin sees everyone's, and anybody else their own."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

from sparkx.access.principal import Principal
from sparkx.conversations.usage import start_of, today
from sparkx.storage.database import Database

Grouping = Literal["day", "user", "agent", "model", "turn"]

MOST_TURNS = 1000

_SUMS = """
    count(*) AS calls, count(*) FILTER (WHERE NOT succeeded) AS failed,
    coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens, sum(cost) AS cost
"""
_CALLS = """
    FROM model_calls c LEFT JOIN users u ON u.id = c.user_id
    WHERE at >= %(since)s AND (%(everyone)s OR c.user_id = %(user)s)
"""
# A widget's guests count as one user.
_USER = "CASE WHEN c.realm LIKE 'widget/%%' THEN c.realm ELSE u.name END"
_NAMES = {"user": _USER, "agent": "agent", "model": "model"}


@dataclass(frozen=True, slots=True)
class Spent:
    """`name` is None for work done for no user or agent. `cost` is None where no model had a price."""

    name: str | None = None
    calls: int = 0
    failed: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class SpentOnTurn(Spent):
    """`name` is the id of the turn's trace. Only whoever asked is given the `question`."""

    at: datetime
    user: str | None
    question: str | None


async def total(db: Database, viewer: Principal, days: int) -> Spent:
    return await db.record(Spent, f"SELECT {_SUMS} {_CALLS}", _window(viewer, days)) or Spent()


async def grouped(db: Database, viewer: Principal, days: int, by: Grouping) -> list[Spent]:
    """Days and turns come newest first, and the rest largest first. Days without calls are there too."""
    if by == "day":
        return await _by_day(db, viewer, days)
    if by == "turn":
        return [*await _by_turn(db, viewer, days)]
    order = "ORDER BY sum(input_tokens) + sum(output_tokens) DESC, 1"
    query = f"SELECT {_NAMES[by]} AS name, {_SUMS} {_CALLS} GROUP BY 1 {order}"
    return await db.records(Spent, query, _window(viewer, days))


async def _by_day(db: Database, viewer: Principal, days: int) -> list[Spent]:
    # The days begin where the quotas' do, whatever time zone the database is in.
    dates = _dates(days)
    names = [day.isoformat() for day in dates]
    query = f"SELECT (%(names)s::text[])[width_bucket(at, %(starts)s)] AS name, {_SUMS} {_CALLS} GROUP BY 1"
    given = _window(viewer, days) | {"names": names, "starts": [start_of(day) for day in dates]}
    found = {each.name: each for each in await db.records(Spent, query, given)}
    return [found.get(name, Spent(name)) for name in reversed(names)]


async def _by_turn(db: Database, viewer: Principal, days: int) -> list[SpentOnTurn]:
    query = f"""
        SELECT trace_id::text AS name, min(at) AS at, min({_USER}) AS "user", {_SUMS},
               (SELECT query FROM traces t WHERE t.id = trace_id AND t.user_id = %(user)s) AS question
        {_CALLS} AND trace_id IS NOT NULL GROUP BY trace_id ORDER BY 2 DESC LIMIT {MOST_TURNS}
    """
    return await db.records(SpentOnTurn, query, _window(viewer, days))


def _dates(days: int) -> list[date]:
    last = today()
    return [last - timedelta(days=back) for back in reversed(range(days))]


def _window(viewer: Principal, days: int) -> dict[str, Any]:
    return {"since": start_of(_dates(days)[0]), "everyone": viewer.is_admin, "user": viewer.id}

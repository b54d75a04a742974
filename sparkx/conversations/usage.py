"""The record of calls to models, and the daily quotas on them. A day runs from midnight to midnight on the server."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from uuid import UUID

from sparkx.access import widgets
from sparkx.access.principal import Principal
from sparkx.core import watching
from sparkx.core.errors import SparkXError
from sparkx.core.metering import ModelCall
from sparkx.core.text import Text, counted, joined
from sparkx.storage.database import Database

# A call that failed before it wrote anything is the provider's fault. One that the person stopped still counts.
_SPENT = """
    SELECT quota.*, spent.*
    FROM (SELECT NULL::integer AS key_id, name, daily_tokens, daily_calls FROM users WHERE id = %(user)s
          UNION ALL
          SELECT id, name, daily_tokens, daily_calls FROM api_keys WHERE id = %(key)s) quota,
    LATERAL (SELECT coalesce(sum(input_tokens::bigint + output_tokens), 0)::bigint AS tokens,
                    count(*) FILTER (WHERE succeeded OR output_tokens > 0) AS calls
             FROM model_calls c
             WHERE c.user_id = %(user)s AND at >= %(since)s AND (quota.key_id IS NULL OR c.key_id = quota.key_id)) spent
    WHERE num_nonnulls(daily_tokens, daily_calls) > 0
    ORDER BY quota.key_id NULLS FIRST
"""
# The counts come from the provider, and a wild one must not fail the turn.
_LARGEST_COUNT = 2**31 - 1

_PAYER: ContextVar[tuple[Principal, str | None, UUID] | None] = ContextVar("payer", default=None)


class QuotaExceeded(SparkXError):
    code = "quota_exceeded"
    status = 429


@dataclass(frozen=True, slots=True)
class Allowance:
    """A quota and what was spent of it today. `name` is the key's, or without `key_id` the user's."""

    key_id: int | None
    name: str
    daily_tokens: int | None
    daily_calls: int | None
    tokens: int
    calls: int


def start_of(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def today() -> date:
    return datetime.now().astimezone().date()


@contextmanager
def charged_to(principal: Principal, agent: str | None, trace_id: UUID) -> Iterator[None]:
    """For a search, whose embedders and rerankers are shared by everyone and record their own calls."""
    token = _PAYER.set((principal, agent, trace_id))
    try:
        yield
    finally:
        _PAYER.reset(token)


async def record(
    db: Database,
    calls: Sequence[ModelCall],
    *,
    principal: Principal | None = None,
    agent: str | None = None,
    trace_id: UUID | None = None,
) -> None:
    """Without `principal`, the calls belong to whoever `charged_to` names, or else are background work."""
    if not calls:
        return
    watching.tell(calls)
    if principal is None and (payer := _PAYER.get()):
        principal, agent, trace_id = payer
    await db.execute(
        # The key is looked up, because it may have been revoked since the turn began.
        """INSERT INTO model_calls
               (model, input_tokens, output_tokens, cost, succeeded, user_id, key_id, realm, agent, trace_id)
           SELECT *, %s::integer, (SELECT id FROM api_keys WHERE id = %s), %s::text, %s::text, %s::uuid
           FROM unnest(%s::text[], %s::integer[], %s::integer[], %s::float8[], %s::boolean[])""",
        [
            principal and principal.account.id,
            principal and principal.key_id,
            principal and principal.realm,
            agent,
            trace_id,
            [call.model for call in calls],
            [_count(call.input_tokens) for call in calls],
            [_count(call.output_tokens) for call in calls],
            [None if call.cost is None else float(call.cost) for call in calls],
            [call.succeeded for call in calls],
        ],
    )


async def allowances(db: Database, principal: Principal) -> list[Allowance]:
    """The user's quota covers all their keys too, and a key's own is a further limit."""
    given = {"user": principal.account.id, "key": principal.key_id, "since": start_of(today())}
    return await db.records(Allowance, _SPENT, given)


async def check_quota(db: Database, principal: Principal) -> None:
    """Checked before a turn, so the turn that crosses a limit is finished."""
    if principal.is_guest and (cause := await widgets.spent_limit(db, principal, start_of(today()))):
        raise QuotaExceeded(cause)
    for each in await allowances(db, principal):
        if (limit := each.daily_tokens) is not None and each.tokens >= limit:
            raise _exceeded(each, Text(counted(limit, "token"), f"{limit:,} 个词元"))
        if (limit := each.daily_calls) is not None and each.calls >= limit:
            raise _exceeded(each, Text(counted(limit, "model call"), f"{limit:,} 次模型调用"))


def _count(tokens: int) -> int:
    return min(max(tokens, 0), _LARGEST_COUNT)


def _exceeded(allowance: Allowance, limit: Text) -> QuotaExceeded:
    used_up = (
        Text(f"Your daily quota of {limit.en} is used up.", f"您每日 {limit.zh}的配额已用完。")
        if allowance.key_id is None
        else Text(
            f"The key “{allowance.name}” has used up its daily quota of {limit.en}.",
            f"密钥“{allowance.name}”每日 {limit.zh}的配额已用完。",
        )
    )
    reset = start_of(today() + timedelta(days=1))
    hours, minutes = divmod(math.ceil((reset.timestamp() - datetime.now().timestamp()) / 60), 60)
    zone = f"UTC{reset.isoformat()[-6:]}".removesuffix("+00:00")
    when = Text(
        f"It resets at 00:00 {zone}, in {hours} h {minutes} min. An admin can raise it.",
        f"配额将于 00:00（{zone}）重置，还有 {hours} 小时 {minutes} 分钟。管理员可以调高配额。",
    )
    return QuotaExceeded(joined([used_up, when]))

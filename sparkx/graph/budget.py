"""The cap on what one base's graph may spend. Every call that a model makes for the graph goes through `paid_call`."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from sparkx.access import users
from sparkx.access.principal import Principal
from sparkx.conversations import usage
from sparkx.core.errors import Conflict, ModelFailure, Unavailable
from sparkx.core.metering import ModelCall
from sparkx.core.text import Text
from sparkx.models.chats import NO_CHAT_MODEL, ChatModel
from sparkx.models.gateway import Models
from sparkx.storage.database import Database

_WITHHELD = Text(
    "The graph is stopped or has reached its cap. An owner can go on with /graph resume.",
    "图谱已停止构建或已达到上限。所有者可用 /graph resume 继续。",
)
_NO_PRICES = Text(
    "A cap on cost needs the model's prices. An admin can enter them with /model set, or cap calls or tokens instead.",
    "按费用设上限需要模型的价格。管理员可用 /model set 填写，也可改为限制调用次数或词元数。",
)

_RESERVE = """
    UPDATE graph_builds SET calls = calls + 1, tokens = tokens + %(tokens)s, cost = cost + %(cost)s
    WHERE kb_id = %(base)s AND state = 'on' AND (calls + 1 > most_calls OR tokens + %(tokens)s > most_tokens
                                                 OR cost + %(cost)s > most_cost) IS NOT true
"""
# A new cap starts the count afresh, and may have done so during the call.
_SETTLE = """
    UPDATE graph_builds SET calls = greatest(0, calls + %s), tokens = greatest(0, tokens + %s),
                            cost = greatest(0, cost + %s) WHERE kb_id = %s
"""


class Withheld(Conflict):
    """No call was made: the base has no build, or it is stopped, or the call would pass its cap."""


@dataclass(frozen=True, slots=True)
class Amount:
    """Spent, expected or allowed. In a cap, None is no limit."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None


def price(model: ChatModel, input_tokens: int, output_tokens: int) -> float | None:
    first = next(each.endpoint for each in model.llm.candidates if each.endpoint.name == model.name)
    return first.cost(input_tokens, output_tokens)


def check_priced(model: ChatModel, most_cost: float | None) -> None:
    if most_cost is not None and price(model, 0, 0) is None:
        raise Conflict(_NO_PRICES)


def billed(calls: Sequence[ModelCall]) -> list[ModelCall]:
    """A call that failed before it wrote anything costs nothing, as with quotas."""
    return [call for call in calls if call.succeeded or call.output_tokens]


def is_final(error: ModelFailure, made: Sequence[ModelCall]) -> bool:
    """Not to be asked again unbidden: it was paid for, or a content filter refuses the same text every time."""
    from sparkx.models.chat.failures import CallFailure, Fault

    cause = error.__cause__
    return bool(billed(made)) or (isinstance(cause, CallFailure) and cause.fault in (Fault.REQUEST, Fault.OVERFLOW))


@asynccontextmanager
async def paid_call(
    db: Database,
    models: Models,
    base_id: int,
    input_tokens: int,
    output_tokens: int,
    made: list[ModelCall] | None = None,
) -> AsyncIterator[ChatModel]:
    """The base's chat model, for one call of about this size. `db` must not be a transaction.

    The expected amount is charged first and corrected afterwards, so neither calls side by side nor a crash get round
    the cap. `made` receives the calls. Raises `Withheld`, `QuotaExceeded`, `Conflict` or `Unavailable`.
    """
    made = [] if made is None else made
    build = await db.row("SELECT model, user_id, key_id, most_cost FROM graph_builds WHERE kb_id = %s", [base_id])
    if build is None:
        raise Withheld(_WITHHELD)
    payer = await _payer(db, build["user_id"], build["key_id"])
    model = await models.chats.get(build["model"], meter=made.append)
    if model is None:
        raise Unavailable(NO_CHAT_MODEL)
    check_priced(model, build["most_cost"])
    tokens, cost = input_tokens + output_tokens, price(model, input_tokens, output_tokens) or 0.0
    if not await db.execute(_RESERVE, {"base": base_id, "tokens": tokens, "cost": cost}):
        raise Withheld(_WITHHELD)
    try:
        yield model
    finally:
        paid = billed(made)
        used = sum(call.input_tokens + call.output_tokens for call in paid)
        # A backup model with no prices is taken to cost what the first would have.
        spent = sum(cost if call.cost is None else call.cost for call in paid)
        await db.execute(_SETTLE, [len(paid) - 1, used - tokens, spent - cost, base_id])
        await usage.record(db, made, principal=payer)


async def _payer(db: Database, user_id: int | None, key_id: int | None) -> Principal | None:
    if user_id is None:
        return None
    payer = replace(await users.principal_of(db, user_id), key_id=key_id)
    await usage.check_quota(db, payer)
    return payer

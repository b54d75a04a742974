"""What /user set and /key set share: a daily quota as people type and read it."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Annotated

from sparkx.access import quotas
from sparkx.commands.call import Call
from sparkx.commands.common import clears
from sparkx.commands.events import Field
from sparkx.commands.key_bounds import refuse_key_with_quota
from sparkx.commands.parameters import Ask
from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text, counted, joined

QUOTA = Text("Daily quota", "每日配额")
_EMPTY = Text("Leave empty for no limit", "留空表示不限")
_LABELS = {
    "daily_tokens": Text("Tokens a day", "每日词元数"),
    "daily_calls": Text("Model calls a day", "每日模型调用次数"),
}
_COUNT = re.compile(r"\d{1,15}|\d{1,3}(?:,\d{3}){1,4}")

DailyTokens = Annotated[str, Ask(_LABELS["daily_tokens"], _EMPTY, in_form=False, clears=True)]
DailyCalls = Annotated[str, Ask(_LABELS["daily_calls"], _EMPTY, in_form=False, clears=True)]


def described(tokens: int | None, calls: int | None) -> Text:
    limits = [] if tokens is None else [Text(counted(tokens, "token"), f"{tokens:,} 个词元")]
    limits += [] if calls is None else [Text(counted(calls, "call"), f"{calls:,} 次调用")]
    return joined(limits, ", ", "，") if limits else Text("No limit", "不限")


def quota_fields(quota: quotas.Quota) -> list[Field]:
    shown = {name: "" if limit is None else str(limit) for name, limit in asdict(quota).items()}
    return [Field(name, _LABELS[name], "number", value=value, hint=_EMPTY) for name, value in shown.items()]


async def changed_quota(call: Call, quota: quotas.Quota, typed: Mapping[str, str | None]) -> quotas.Quota:
    changes = {name: _limit(name, text) for name, text in typed.items() if text is not None}
    if changes and not call.principal.is_admin:
        raise Forbidden(Text("Only an admin can set a quota. Ask an admin.", "只有管理员可以设置配额，请联系管理员。"))
    if changes:
        await refuse_key_with_quota(call)
    return replace(quota, **changes)


def _limit(name: str, text: str) -> int | None:
    if clears(text):
        return None
    if not _COUNT.fullmatch(text):
        raise InvalidInput(
            Text(
                f"{name} must be a whole number from 0 up, or none for no limit, not “{text}”.",
                f"{name} 应为从 0 开始的整数，或用 none 表示不限，而不是“{text}”。",
            )
        )
    return int(text.replace(",", ""))

"""What /user set and /key set share: a daily quota as people type and read it."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Annotated

from sparkx.access import quotas
from sparkx.access.principal import Principal
from sparkx.commands.call import Call
from sparkx.commands.common import clears
from sparkx.commands.events import Field, Form, Result
from sparkx.commands.parameters import Ask
from sparkx.conversations import usage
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


async def set_quota(call: Call, owner: Principal, key: str | None, typed: Mapping[str, str | None]) -> Result | Form:
    """The quota of the owner's key, or without `key` the owner's own."""
    quota = await quotas.get(call.db, owner, key)
    whose = Text(f"the key “{key}”", f"密钥“{key}”") if key else Text(f"“{owner.name}”", f"“{owner.name}”")
    title = Text(f"Daily quota of {whose.en}", f"{whose.zh}的每日配额")
    changes = {name: _limit(name, text) for name, text in typed.items() if text is not None}
    if changes:
        await refuse_limited_key(call)
        quota = replace(quota, **changes)
        await quotas.save(call.db, quota, owner, key)
    elif call.door == "chat":
        shown = {name: "" if limit is None else str(limit) for name, limit in asdict(quota).items()}
        fields = [Field(name, _LABELS[name], "number", value=value, hint=_EMPTY) for name, value in shown.items()]
        return Form(title, call.line, fields)
    return Result(
        joined([title, described(quota.daily_tokens, quota.daily_calls)], ": ", "："),
        {"user": owner.name} | ({"name": key} if key else {}) | asdict(quota),
        tone="success" if changes else "plain",
    )


async def refuse_limited_key(call: Call) -> None:
    """A key's quota would mean nothing if the key could lift it, or make another key."""
    if any(each.key_id for each in await usage.allowances(call.db, call.principal)):
        raise Forbidden(
            Text(
                "A key that has a quota cannot create keys or change quotas. Do it in the chat.",
                "设有配额的密钥不能创建密钥或修改配额。请在聊天中操作。",
            )
        )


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

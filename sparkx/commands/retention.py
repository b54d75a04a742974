"""/retention: how long conversations and traces are kept."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.conversations import retention
from sparkx.conversations.retention import Kind
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined

commands = Noun("retention", Text("How long conversations and traces are kept", "对话和追踪记录的保留期限"), "timer")

_LONGEST_DAYS = 36_500
_DAYS = re.compile(r"([0-9]{1,5})\s*(?:d|days?|天|日)?")
_OFF = ("off", "none", "never", "forever", "for ever", "永久", "关闭")
_LABELS: dict[Kind, Text] = {"conversations": Text("Conversations", "对话"), "traces": Text("Traces", "追踪记录")}
_HINT = Text("A number of days, or off to keep them for ever", "填写天数；填 off 表示永久保留")
_EFFECT = Text(
    "A conversation's days count from its last use. Its files, topics, feedback, runs and traces go with it.",
    "对话的天数从最后一次使用算起，其中的文件、话题、反馈、运行和追踪记录会一并删除。",
)


@commands.verb("list", Text("Show the retention periods", "查看保留期限"), role="admin", changes=False)
async def show(call: Call) -> Result:
    periods = await retention.periods(call.db)
    return Result(
        _EFFECT,
        {kind: periods.get(kind) for kind in _LABELS},
        Text("Retention", "保留期限"),
        tables=[Table([], [Row([label, _kept(periods.get(kind))]) for kind, label in _LABELS.items()])],
        buttons=[Button(Text("Change", "更改"), "retention set", "primary")],
    )


@commands.verb("set", Text("Set the retention periods, in days", "设置保留期限（天）"), role="admin")
async def set_periods(
    call: Call,
    *,
    conversations: Annotated[str, Ask(_LABELS["conversations"], _HINT)] | None = None,
    traces: Annotated[str, Ask(_LABELS["traces"], _HINT)] | None = None,
    yes: Yes = False,
) -> Result | Form | Confirm:
    given: dict[Kind, str | None] = {"conversations": conversations, "traces": traces}
    wanted = {kind: _days(text) for kind, text in given.items() if text is not None}
    if not wanted:
        periods = await retention.periods(call.db)
        return await commands.verbs["set"].form(call, {kind: periods.get(kind, "off") for kind in _LABELS})
    doomed = {kind: await retention.expired(call.db, kind, days) for kind, days in wanted.items() if days}
    if any(doomed.values()) and not yes:
        what = _amounts(doomed)
        return call.confirm(
            Text(
                f"That deletes {what.en} now, and it cannot be undone. Go ahead?",
                f"这会立即删除 {what.zh}，且无法撤销。要继续吗？",
            )
        )
    async with call.db.transaction() as tx:
        for kind, days in wanted.items():
            await retention.set_period(tx, kind, days)
    return replace(await show(call), title="", text=joined([Text("Saved.", "已保存。"), _EFFECT]), tone="success")


def _days(text: str) -> int | None:
    written = unicodedata.normalize("NFKC", text).strip().lower()
    if written in _OFF:
        return None
    if not (found := _DAYS.fullmatch(written)) or not 1 <= int(found[1]) <= _LONGEST_DAYS:
        raise InvalidInput(
            Text(
                f"“{text[:40]}” is not a period. Write a number of days from 1 to {_LONGEST_DAYS:,}, or off.",
                f"“{text[:40]}”不是有效的期限。请填写 1 到 {_LONGEST_DAYS} 的天数，或 off。",
            )
        )
    return int(found[1])


def _kept(days: int | None) -> Text:
    return Text(f"Kept for {counted(days, 'day')}", f"保留 {days} 天") if days else Text("Kept for ever", "永久保留")


def _amounts(counts: Mapping[Kind, int]) -> Text:
    parts = (Text(counted(n, kind[:-1]), f"{n} 条{_LABELS[kind].zh}") for kind, n in counts.items() if n)
    return joined(parts, " and ", "和 ")

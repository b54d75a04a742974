"""/usage: what the calls to models have used and cost."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.common import USER, Page, PageNumber, one_line
from sparkx.commands.events import Bar, Button, Chart, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.conversations import usage, usage_report
from sparkx.conversations.usage_report import Grouping, Spent, SpentOnTurn
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined, money

commands = Noun("usage", Text("Tokens, calls and cost", "词元、调用次数与费用"), "chart-column")

_MOST_DAYS = 366
_GROUPS: dict[Grouping, Text] = {
    "day": Text("Day", "日期"),
    "user": USER,
    "agent": Text("Agent", "智能体"),
    "model": Text("Model", "模型"),
    "turn": Text("Turn", "轮次"),
}
_SERIES = (Text("Input tokens", "输入词元"), Text("Output tokens", "输出词元"))
_BACKGROUND = Text("Background work", "后台任务")


@commands.verb("", commands.summary, role="member", changes=False)
async def show_usage(
    call: Call,
    *,
    by: Annotated[Grouping, Ask(Text("Group by", "分组方式"), labels=_GROUPS)] = "day",
    days: Annotated[int, Ask(Text("Days", "天数"))] = 7,
    page: PageNumber | None = None,
) -> Result:
    if days > _MOST_DAYS:
        raise InvalidInput(Text(f"--days can be {_MOST_DAYS} at most.", f"--days 最大为 {_MOST_DAYS}。"))
    total = await usage_report.total(call.db, call.principal, days)
    groups = await usage_report.grouped(call.db, call.principal, days, by)
    used = [each for each in groups if each.calls]
    paged = Page.of(call, page, len(used), command_line("usage", by=by, days=days))
    shown, allowances = used[paged.rows], await usage.allowances(call.db, call.principal)
    return Result(
        joined([_summary(total), *map(_allowance, allowances)]),
        {
            "by": by,
            "days": days,
            "total": {name: value for name, value in asdict(total).items() if name != "name"},
            "rows": [asdict(each) for each in shown],
        },
        title=_title(call, days),
        chart=(_daily_chart(groups) if by == "day" else _chart(shown)) if shown else None,
        tables=[_table(by, shown, priced=total.cost is not None)] if shown else [],
        buttons=[*paged.buttons, *_other_views(call, by, days)],
    )


def _title(call: Call, days: int) -> Text:
    who = Text("Everyone's usage", "所有人的用量") if call.principal.is_admin else Text("Your usage", "您的用量")
    when = Text("today", "今天") if days == 1 else Text(f"last {days} days", f"最近 {days} 天")
    return joined([who, when], ", ", " · ")


def _summary(total: Spent) -> Text:
    if not total.calls:
        return Text("No model was called in this time.", "这段时间内没有调用模型。")
    tokens = total.input_tokens + total.output_tokens
    parts = [
        Text(
            f"{counted(tokens, 'token')} in {counted(total.calls, 'call')}",
            f"共 {tokens:,} 个词元，{total.calls:,} 次调用",
        )
    ]
    if total.cost is not None:
        parts.append(Text(f"at a cost of {money(total.cost)}", f"费用 {money(total.cost)}"))
    return joined([joined(parts, ", ", "，"), Text(".", "。")], "")


def _allowance(quota: usage.Allowance) -> Text:
    parts = []
    if (limit := quota.daily_tokens) is not None:
        parts.append(Text(f"{quota.tokens:,} of {counted(limit, 'token')}", f"{quota.tokens:,} / {limit:,} 个词元"))
    if (limit := quota.daily_calls) is not None:
        parts.append(Text(f"{quota.calls:,} of {counted(limit, 'call')}", f"{quota.calls:,} / {limit:,} 次调用"))
    who, used = Text("This key's", "此密钥") if quota.key_id else Text("Your", "您"), joined(parts, " and ", "，")
    return Text(f"{who.en} quota today: {used.en} used.", f"{who.zh}今天的配额已用 {used.zh}。")


def _table(by: Grouping, groups: Sequence[Spent], *, priced: bool) -> Table:
    named = [Text("Time", "时间"), USER, Text("Question", "问题")] if by == "turn" else [_GROUPS[by]]
    columns = [*named, Text("Calls", "调用"), *_SERIES, *[Text("Cost", "费用")] * priced]
    rows = [
        Row([*_names(each), _calls(each), *(f"{n:,}" for n in _tokens(each)), *[money(each.cost)] * priced])
        for each in groups
    ]
    return Table(columns, rows)


def _names(group: Spent) -> list[Words]:
    if isinstance(group, SpentOnTurn):
        return [f"{group.at.astimezone():%m-%d %H:%M}", group.user or _BACKGROUND, one_line(group.question or "—")]
    return [group.name or _BACKGROUND]


def _calls(group: Spent) -> Words:
    calls, failed = f"{group.calls:,}", f"{group.failed:,}"
    return Text(f"{calls} ({failed} unfinished)", f"{calls}（{failed} 次未完成）") if group.failed else calls


def _chart(groups: Sequence[Spent]) -> Chart:
    return Chart(_SERIES, [_bar(joined(_names(each)[:2], " · ", " · "), each) for each in groups])


def _daily_chart(days: Sequence[Spent]) -> Chart:
    return Chart(_SERIES, [_bar(str(day.name).partition("-")[2], day) for day in reversed(days)], upright=True)


def _bar(label: Words, group: Spent) -> Bar:
    tokens = sum(_tokens(group))
    english = _shortened(tokens, {10**9: "B", 10**6: "M", 10**3: "k"})
    return Bar(label, _tokens(group), Text(english, _shortened(tokens, {10**8: "亿", 10**4: "万"})))


def _tokens(group: Spent) -> tuple[int, int]:
    return group.input_tokens, group.output_tokens


def _shortened(number: int, units: dict[int, str]) -> str:
    size = next((size for size in units if number >= size), None)
    return f"{number / size:.1f}".removesuffix(".0") + units[size] if size else f"{number:,}"


def _other_views(call: Call, by: Grouping, days: int) -> list[Button]:
    groupings = [
        Button(Text(f"By {other}", f"按{label.zh}"), command_line("usage", by=other, days=days))
        for other, label in _GROUPS.items()
        if other != by and (other != "user" or call.principal.is_admin)
    ]
    span = 7 if days == 30 else 30
    return [*groupings, Button(Text(f"Last {span} days", f"最近 {span} 天"), command_line("usage", by=by, days=span))]

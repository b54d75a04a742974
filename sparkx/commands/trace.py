"""/trace: what a question or a search went through, and how long each stage took."""

from dataclasses import asdict
from typing import Annotated, Any

from sparkx.commands.call import Call
from sparkx.commands.common import Page, PageNumber, one_line
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.inspecting import stages
from sparkx.commands.inspecting.waterfall import Waterfall
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.why import why_button
from sparkx.conversations import traces
from sparkx.conversations.traces import StoredTrace
from sparkx.core.text import Text, counted, joined
from sparkx.core.tracing import duration
from sparkx.knowledge import bases

commands = Noun("trace", Text("See the stages of an answer", "查看回答的各个阶段"), "chart-gantt")

_RECENT = Text("Recent traces", "最近的追踪记录")
_SUMMARY = Text(
    "Draw the stages of your last question or search, or of the one named. /trace list shows recent ones",
    "绘制上一次提问或检索（或指定记录）的各个阶段。/trace list 可列出最近的记录",
)


@commands.verb("", _SUMMARY, role="member", changes=False)
async def trace(
    call: Call, id: Annotated[str | None, Ask(Text("Trace id", "追踪 ID"))] = None, *, page: PageNumber | None = None
) -> Result:
    if id and id.lower() == "list":
        return await _recent(call, page)
    stored = await stages.chosen(call, id, "trace")
    traced = await stages.read(call, stored)
    names = {base.id: base.name for base in await bases.readable(call.db, traced.scope)}
    waterfall = Waterfall(traced, await traces.calls_of(call.db, stored), names)
    data = {
        "spans": [waterfall.span_data(span) for span in stored.spans],
        "calls": [asdict(each) for each in waterfall.calls],
        "answer": waterfall.answer_text,
        "status": traced.answer and traced.answer.status,
    }
    return Result(
        _overview(call, waterfall),
        _described(stored) | data,
        title=one_line(stored.query),
        waterfall=waterfall.intervals(),
        buttons=[*[why_button(stored.id)] * traced.ran("retrieve"), Button(_RECENT, "trace list")],
    )


async def _recent(call: Call, page: int | None) -> Result:
    total = await traces.count_of(call.db, call.principal)
    # Each is read with all its spans, so programs get a page at a time too.
    shown = Page.of(call, page or 1, total, "trace list")
    found = await traces.recent(call.db, call.principal, shown.size, offset=shown.rows.start)
    # The chat has a button where the other doors need the id.
    has_ids = call.door != "chat"
    rows = [
        Row(
            [one_line(each.query), _when(each), duration(each.milliseconds), *[str(each.id)] * has_ids],
            [Button(Text("Open", "打开"), command_line("trace", str(each.id)))],
        )
        for each in found
    ]
    columns = [Text("Question", "问题"), Text("When", "时间"), Text("Took", "耗时"), *[Text("Id", "ID")] * has_ids]
    return Result(
        "" if total else Text("None yet. Ask a question or /search first.", "暂无记录。请先提问或使用 /search。"),
        {"traces": [_described(each) for each in found], "total": total},
        title=_RECENT,
        tables=[Table(columns, rows)] if found else [],
        buttons=shown.buttons,
    )


def _overview(call: Call, waterfall: Waterfall) -> Text:
    stored, calls = waterfall.stages.trace, waterfall.calls
    tokens = sum(each.input_tokens + each.output_tokens for each in calls)
    used = Text(
        f"{counted(len(calls), 'model call')}, {counted(tokens, 'token')}", f"{len(calls)} 次模型调用，{tokens:,} 词元"
    )
    asker = Text(f"Asked by {stored.user_name}", f"提问者：{stored.user_name}")
    parts: list[Text | str] = [asker] if stored.user_id != call.principal.id else []
    parts += [_when(stored), duration(stored.milliseconds)]
    return joined([*parts, used] if calls else parts, " · ", " · ")


def _when(stored: StoredTrace) -> str:
    return f"{stored.created_at.astimezone():%m-%d %H:%M}"


def _described(stored: StoredTrace) -> dict[str, Any]:
    return {
        "trace_id": str(stored.id),
        "query": stored.query,
        "user": stored.user_name,
        "at": stored.created_at.isoformat(),
        "milliseconds": stored.milliseconds,
    }

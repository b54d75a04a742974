"""The part of /status that tells admins of queues, latency and cost."""

from dataclasses import asdict
from typing import Any

from sparkx.commands.call import Call
from sparkx.commands.events import Row, Table, Words
from sparkx.conversations import usage_report
from sparkx.core.text import Text, counted, money
from sparkx.core.tracing import duration
from sparkx.monitoring import load

_LATE_SECONDS = 300
_NONE = "—"


async def load_tables(call: Call) -> tuple[dict[str, Any], list[Table]]:
    jobs, runs, latency = await load.all_jobs(call.db), await load.runs(call.db), await load.latency(call.db)
    today, month = [await usage_report.total(call.db, call.principal, days) for days in (1, 30)]
    queues = {each.name: _figures(each) for each in (jobs, runs)}
    rows = [_queue(Text("Jobs", "后台任务"), jobs), _queue(Text("Runs", "运行"), runs)]
    # A shell command is a process of its own, which answers nobody.
    if call.door != "shell":
        gate = call.services.admission
        queues["questions"] = {"waiting": gate.waiting, "running": gate.answering, "refused": gate.refused}
        label = Text(f"Questions here ({gate.refused:,} refused)", f"本进程的提问（已拒绝 {gate.refused} 个）")
        rows.append(Row([label, f"{gate.waiting:,}", f"{gate.answering:,}", _NONE]))
    columns = [Text("Queue", "队列"), Text("Waiting", "排队"), Text("Running", "进行中"), Text("Oldest", "最久等待")]
    data = {"queues": queues, "latency": asdict(latency), "cost": {"today": _figures(today), "month": _figures(month)}}
    return data, [Table(columns, rows), *[_latency(latency)] * bool(latency.turns), _cost(today, month)]


def _figures(record: load.Queue | usage_report.Spent) -> dict[str, Any]:
    return {name: value for name, value in asdict(record).items() if name != "name"}


def _queue(label: Text, queue: load.Queue) -> Row:
    seconds = queue.oldest_seconds
    age = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
    cells: list[Words] = [label, f"{queue.waiting:,}", f"{queue.running:,}", age if queue.waiting else _NONE]
    return Row(cells, tone="warning" if seconds > _LATE_SECONDS else "plain")


def _latency(latency: load.Latency) -> Table:
    times = {
        Text("First token", "首个词元"): (latency.first_token_p50_ms, latency.first_token_p95_ms),
        Text("Whole answer", "完整回答"): (latency.p50_ms, latency.p95_ms),
    }
    rows = [Row([label, *(_NONE if ms is None else duration(ms) for ms in pair)]) for label, pair in times.items()]
    heading = Text(f"Latency, last {counted(latency.turns, 'turn')}", f"延迟（最近 {latency.turns} 轮）")
    return Table([heading, "p50", "p95"], rows)


def _cost(today: usage_report.Spent, month: usage_report.Spent) -> Table:
    rows = [
        Row([label, f"{spent.calls:,}", f"{spent.input_tokens + spent.output_tokens:,}", money(spent.cost)])
        for label, spent in ((Text("Today", "今天"), today), (Text("30 days", "近 30 天"), month))
    ]
    return Table([Text("Models", "模型"), Text("Calls", "调用"), Text("Tokens", "词元"), Text("Cost", "费用")], rows)

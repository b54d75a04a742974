"""/run: answers that used tools or were submitted, and the calls that wait for a person."""

import json
from collections.abc import AsyncGenerator
from typing import Annotated

from sparkx.agents import recovery
from sparkx.agents.turn import decide
from sparkx.commands.ask import followed
from sparkx.commands.call import Call, Door
from sparkx.commands.common import STATUS, one_line
from sparkx.commands.events import Button, CommandEvent, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.conversations import outcomes
from sparkx.core.errors import Conflict
from sparkx.core.events import CALL_LABELS
from sparkx.core.text import Text, joined
from sparkx.runs import budget, calls, reports, store
from sparkx.runs.decisions import Decision, Verdict, arguments_from
from sparkx.runs.store import OPEN, Run, RunStatus

commands = Noun("run", Text("Runs, and their approvals", "运行及其审批"), "play")

RunId = Annotated[str, Ask(Text("Run", "运行"))]
CallId = Annotated[str, Ask(Text("Call", "调用"))]
Note = Annotated[str, Ask(Text("Note for the agent", "给智能体的说明"), long=True)]

_MOST_LISTED = 30
_FOR_PROGRAMS: tuple[Door, ...] = ("shell", "api")
_STOP = Text("Stop", "停止")
_LABELS: dict[RunStatus, Text] = {
    "queued": Text("Waiting", "排队中"),
    "running": Text("Running", "运行中"),
    "needs_input": Text("Waits for you", "等待您处理"),
    "finished": Text("Finished", "已完成"),
    "stopped": Text("Stopped", "已停止"),
    "failed": Text("Failed", "失败"),
}


@commands.verb("list", Text("List your runs", "列出您的运行"), role="member", changes=False)
async def list_runs(call: Call) -> Result:
    runs = await store.recent(call.db, call.principal, _MOST_LISTED)
    rows = [
        Row(
            [one_line(run.title), run.agent, _LABELS[run.status], f"{run.created_at.astimezone():%m-%d %H:%M}"],
            [Button(Text("Show", "查看"), command_line("run show", str(run.id))), *_buttons(run)],
            "warning" if run.status == "needs_input" else "plain",
        )
        for run in runs
    ]
    columns = [Text("Question", "问题"), Text("Agent", "智能体"), STATUS, Text("Began", "开始时间")]
    return Result(
        "" if runs else Text("No agent has used a tool for you yet.", "还没有智能体为您使用过工具。"),
        {"runs": [reports.summary(run) for run in runs]},
        Text("Runs", "运行"),
        tables=[Table(columns, rows)] if rows else [],
    )


@commands.verb("show", Text("Show a run's calls and budget", "查看运行的调用和预算"), role="member", changes=False)
async def show(call: Call, run_id: RunId) -> Result:
    run = await store.get(call.db, call.principal, run_id)
    steps = await reports.steps_of(call.db, call.principal, run)
    rows = [
        Row(
            [
                *[str(step.id)] * (call.door != "chat"),
                step.tool,
                one_line(json.dumps(step.arguments, ensure_ascii=False)),
                CALL_LABELS[step.status],
            ],
            tone="error" if step.status == "failed" else "warning" if step.status in calls.FOR_A_PERSON else "plain",
        )
        for step in steps
    ]
    columns = [*[Text("Call", "调用")] * (call.door != "chat"), Text("Tool", "工具"), Text("Arguments", "参数"), STATUS]
    spent = [Row([f"{run.spent.get(kind, 0):,.0f}", budget.amount(kind, run.limits[kind])]) for kind in budget.UNITS]
    outcome = await outcomes.of_run(call.db, call.principal, run)
    return Result(
        joined([_LABELS[run.status], *([outcome.error.text] if outcome.error else [])], ": ", "："),
        reports.summary(run) | {"steps": [step.as_data() for step in steps]} | outcome.as_data(call.language),
        one_line(run.title),
        tables=[*[Table(columns, rows)] * bool(rows), Table([Text("Spent", "已用"), Text("Budget", "预算")], spent)],
        buttons=_buttons(run),
    )


@commands.verb("stop", Text("Stop a run", "停止运行"), role="member")
async def stop(call: Call, run_id: RunId) -> Result:
    run = await store.get(call.db, call.principal, run_id)
    if run.status not in OPEN:
        raise Conflict(Text("That run has ended already.", "该运行已经结束。"))
    await recovery.stop(call.db, run)
    said = Text("Stopped. It begins no further call.", "已停止，不会再发起新的调用。")
    return Result(said, {"run_id": str(run.id)}, tone="success")


# A decision is audited where it is recorded, whichever door it came by.
@commands.verb("approve", Text("Approve a call", "批准调用"), role="member", changes=False, doors=_FOR_PROGRAMS)
async def approve(
    call: Call,
    call_id: CallId,
    *,
    arguments: Annotated[str, Ask(Text("Other arguments, as JSON", "改用的参数（JSON）"), long=True)] = "",
) -> AsyncGenerator[CommandEvent, None]:
    async for event in _deciding(call, call_id, "approve", arguments=arguments):
        yield event


def _add_verdict(verdict: Verdict, summary: Text) -> None:
    @commands.verb(verdict, summary, role="member", changes=False, doors=_FOR_PROGRAMS)
    async def give(call: Call, call_id: CallId, *, note: Note = "") -> AsyncGenerator[CommandEvent, None]:
        async for event in _deciding(call, call_id, verdict, note=note):
            yield event


_add_verdict("reject", Text("Reject a call", "拒绝调用"))
_add_verdict("done", Text("Say that an interrupted call took effect", "确认中断的调用已生效"))
_add_verdict("retry", Text("Make an interrupted call again", "重新执行中断的调用"))


async def _deciding(
    call: Call, call_id: str, verdict: Verdict, *, arguments: str = "", note: str = ""
) -> AsyncGenerator[CommandEvent, None]:
    waiting = await calls.get(call.db, call.principal, call_id)
    decision = Decision(waiting.id, verdict, call.door, arguments_from(arguments) if arguments else None, note)
    async for event in followed(call, decide(call.services, call.principal, decision)):
        yield event


def _buttons(run: Run) -> list[Button]:
    return [Button(_STOP, command_line("run stop", str(run.id)), "danger")] * (run.status in OPEN)

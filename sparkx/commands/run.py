"""/run: flows, answers that used tools or were submitted, and the calls that wait for a person."""

import json
from collections.abc import AsyncGenerator
from typing import Annotated

from sparkx.agents import flows
from sparkx.agents.acting import runs as acting
from sparkx.agents.turn import decide
from sparkx.commands.ask import followed
from sparkx.commands.call import Call, Door
from sparkx.commands.common import STATUS, Page, PageNumber, one_line
from sparkx.commands.events import Button, CommandEvent, Result, Row, Table
from sparkx.commands.flow_running import Input, Wait, conversation_of, message_table, node_table, node_values, reported
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.conversations import outcomes
from sparkx.core.errors import Conflict
from sparkx.core.events import CALL_LABELS
from sparkx.core.text import Text, joined
from sparkx.runs import budget, calls, reports, store
from sparkx.runs.decisions import Decision, Verdict, arguments_from
from sparkx.runs.store import FLOW, OPEN, Run, RunStatus
from sparkx.workflows import starting
from sparkx.workflows import steps as nodes
from sparkx.workflows.teams import mail

commands = Noun("run", Text("Runs, and their approvals", "运行及其审批"), "play")

RunId = Annotated[str, Ask(Text("Run", "运行"))]
CallId = Annotated[str, Ask(Text("Call", "调用"))]
Note = Annotated[str, Ask(Text("Note for the agent", "给智能体的说明"), long=True)]

_NONE_YET = Text(
    "No flow or tool has run for you yet. /flow lists the flows that you can run.",
    "还没有为您运行过流程或工具。可用 /flow 查看能运行的流程。",
)
_FOR_PROGRAMS: tuple[Door, ...] = ("shell", "api")
_STOP = Text("Stop", "停止")
_WAITS = Text(
    "It waits for you. Reply or decide in its conversation, or answer a flow's question with --input.",
    "它正在等待您处理。请在对应的对话中回答或审批，或用 --input 回答流程的提问。",
)
_NOT_RESUMABLE = Text(
    "Only a flow that was stopped or has failed can be resumed. To an agent, just write again.",
    "只有已停止或失败的流程才能继续。对智能体，直接再发消息即可。",
)
_LABELS: dict[RunStatus, Text] = {
    "queued": Text("Waiting", "排队中"),
    "running": Text("Running", "运行中"),
    "needs_input": Text("Waits for you", "等待您处理"),
    "finished": Text("Finished", "已完成"),
    "stopped": Text("Stopped", "已停止"),
    "failed": Text("Failed", "失败"),
}


@commands.verb("list", Text("List your runs", "列出您的运行"), role="member", changes=False)
async def list_runs(call: Call, *, page: PageNumber | None = None) -> Result:
    total = await store.count(call.db, call.principal)
    shown = Page.of(call, page, total, "run list")
    runs = await store.recent(call.db, call.principal, shown.size, shown.rows.start)
    rows = [
        Row(
            [one_line(run.title), run.agent, _LABELS[run.status], f"{run.created_at.astimezone():%m-%d %H:%M}"],
            [Button(Text("Show", "查看"), command_line("run show", str(run.id))), *_buttons(run)],
            "warning" if run.status == "needs_input" else "plain",
        )
        for run in runs
    ]
    columns = [Text("Question", "问题"), Text("Agent or flow", "智能体或流程"), STATUS, Text("Began", "开始时间")]
    return Result(
        "" if total else _NONE_YET,
        {"runs": [reports.summary(run) for run in runs], "total": total},
        Text("Runs", "运行"),
        tables=[Table(columns, rows)] if rows else [],
        buttons=shown.buttons,
    )


@commands.verb("show", Text("Show a run's steps and budget", "查看运行的步骤和预算"), role="member", changes=False)
async def show(
    call: Call,
    run_id: RunId,
    *,
    node: Annotated[str, Ask(Text("Values of the node", "查看节点的值"), in_form=False)] = "",
    page: PageNumber | None = None,
) -> Result:
    run = await store.get(call.db, call.principal, run_id)
    if node:
        return await node_values(call, run, node)
    visited, steps, _ = await nodes.readable(call.db, call.principal, run)
    if run.kind != FLOW:
        steps = await reports.steps_of(call.db, call.principal, run)
    paged = Page.of(call, page, len(visited if run.kind == FLOW else steps), command_line("run show", str(run.id)))
    visited, steps = (visited[paged.rows], steps) if run.kind == FLOW else (visited, steps[paged.rows])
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
    made = {"steps": [step.as_data() for step in steps], "nodes": [each.as_data() for each in visited]}
    messages = await mail.readable(call.db, call.principal, run)
    made["messages"] = [each.as_data() for each in messages]
    # A card is stored, and a flow's arguments may be a document's words.
    shown = Table(columns, [] if run.kind == FLOW and call.door == "chat" else rows)
    tables = [node_table(run, visited), shown, Table([Text("Spent", "已用"), Text("Budget", "预算")], spent)]
    tables += [message_table(messages)] * (call.door != "chat")
    return Result(
        joined([_LABELS[run.status], *([outcome.error.text] if outcome.error else [])], ": ", "："),
        reports.summary(run) | made | outcome.as_data(call.language),
        one_line(run.title),
        tables=[table for table in tables if table.rows],
        buttons=[*paged.buttons, *_buttons(run)],
        sequence_of=run.id if messages else None,
        link=conversation_of(run) if run.conversation_id != call.conversation_id else None,
    )


@commands.verb(
    "resume", Text("Go on with a flow's run, or answer its question", "继续运行流程，或回答它的提问"), role="member"
)
async def resume(
    call: Call, run_id: RunId, *, input: Input = "", wait: Wait = False
) -> AsyncGenerator[CommandEvent, None]:
    run = await store.get(call.db, call.principal, run_id)
    if run.kind == FLOW and run.status == "needs_input" and input:
        run = await starting.reply(call.services, call.principal, run, input, call.language)
    elif run.kind == FLOW and run.status in ("stopped", "failed"):
        run = await flows.resume(call.db, call.principal, run)
    else:
        raise Conflict(_WAITS if run.status == "needs_input" else _NOT_RESUMABLE)
    async for event in reported(call, run, wait):
        yield event


@commands.verb("stop", Text("Stop a run", "停止运行"), role="member")
async def stop(call: Call, run_id: RunId) -> Result:
    run = await store.get(call.db, call.principal, run_id)
    if run.status not in OPEN:
        raise Conflict(Text("That run has ended already.", "该运行已经结束。"))
    await acting.stop(call.db, run)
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
    if run.kind == FLOW and run.status in ("stopped", "failed"):
        return [Button(Text("Resume", "继续"), command_line("run resume", str(run.id)))]
    return [Button(_STOP, command_line("run stop", str(run.id)), "danger")] * (run.status in OPEN)

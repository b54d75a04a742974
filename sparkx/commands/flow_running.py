"""/flow run, and a flow's run as /run shows it."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated, Any

from sparkx.agents import flows
from sparkx.commands.ask import followed
from sparkx.commands.call import Call
from sparkx.commands.common import STATUS, one_line
from sparkx.commands.events import Button, CommandEvent, Link, Result, Row, Table
from sparkx.commands.flow import NODE, FlowName, commands
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, say
from sparkx.core.tracing import duration
from sparkx.runs import store as runs
from sparkx.runs.store import Run
from sparkx.workflows import starting, steps, store
from sparkx.workflows.steps import Step
from sparkx.workflows.teams.mail import Message

Input = Annotated[str, Ask(Text("Input", "输入"), long=True)]
Wait = Annotated[bool, Ask(Text("Wait for its answer", "等待回答"), in_form=False)]

_BEGUN = Text("It runs in the background. /run shows how far it is.", "已在后台运行。可用 /run 查看进度。")
_WITHHELD = Text(
    "Its values are withheld: a source was deleted, or is no longer shared with you.",
    "来源已被删除或不再与您共享，因此不再显示其值。",
)


@commands.verb("run", Text("Run a published flow", "运行已发布的流程"), role="member", changes=False)
async def run_flow(
    call: Call, name: FlowName, *, input: Input, wait: Wait = False
) -> AsyncGenerator[CommandEvent, None]:
    flow = await store.get(call.db, call.principal, name)
    async for event in reported(call, await starting.begin(call.services, call.principal, flow.name, input), wait):
        yield event


async def reported(call: Call, run: Run, wait: bool) -> AsyncGenerator[CommandEvent, None]:
    """The chat always waits. It keeps no copy of the answer, which stays in the run's own conversation."""
    data: dict[str, Any] = {"status": run.status, "output": None, "run_id": str(run.id)}
    if not wait and call.door != "chat":
        yield Result(_BEGUN, data)
        return
    async with aclosing(followed(call, flows.followed(call.db, call.principal, run))) as events:
        async for event in events:
            if isinstance(event, Result):
                status = (await runs.get(call.db, call.principal, run.id)).status
                event = replace(event, data={**event.data, **data, "status": status, "output": event.data["answer"]})
            if isinstance(event, Result) and call.door == "chat":
                show = Button(Text("Show its steps", "查看步骤"), command_line("run show", str(run.id)))
                body = say(event.text, call.language)
                event = Result(
                    "", event.data, run.agent, event.tone, body=body, buttons=[show], link=conversation_of(run)
                )
            yield event


def conversation_of(run: Run) -> Link:
    return Link(Text("Open its conversation", "打开对应的对话"), f"/thread/{run.conversation_id}")


def node_table(run: Run, found: list[Step]) -> Table:
    """A card is stored, so the values are only shown on request."""
    rows = [
        Row(
            [
                step.key.rpartition("/")[0] + " / " * ("/" in step.key) + step.title,
                steps.LABELS[step.status],
                duration(step.milliseconds),
                f"{step.tokens:,}" if step.model_calls else "",
                "" if step.cost is None else f"{step.cost:.4f}",
            ],
            [Button(Text("Values", "查看值"), command_line("run show", str(run.id), node=step.key))],
            "error" if step.status == "failed" else "warning" if step.status == "waiting" else "plain",
        )
        for step in found
    ]
    return Table([NODE, STATUS, Text("Time", "耗时"), Text("Tokens", "词元"), Text("Cost", "费用")], rows)


async def node_values(call: Call, run: Run, key: str) -> Result:
    found, _, is_whole = await steps.readable(call.db, call.principal, run)
    if not (step := next((each for each in found if each.key == key), None)):
        raise NotFound(
            Text("This run has no such node. /run show lists them.", "此运行没有该节点。可用 /run show 查看。")
        )
    body = json.dumps({"input": step.input, "output": step.output}, ensure_ascii=False, indent=2)
    return Result("" if is_whole else _WITHHELD, step.as_data(), step.title, body=body if is_whole else "")


def message_table(messages: Sequence[Message]) -> Table:
    """For the shell, which draws no diagram."""
    return Table([], [Row([message_heading(each), one_line(each.text)]) for each in messages], Text("Messages", "消息"))


def message_heading(message: Message) -> str:
    when = f"{message.sent_at.astimezone():%H:%M:%S}" if message.sent_at else ""
    return f"{when} {message.sender} → {', '.join(message.receivers)}"

"""ask: one turn from the shell or a script. In the chat, people simply type the question."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.turn import Question, answer
from sparkx.agents.turn_state import Events
from sparkx.commands.call import Call
from sparkx.commands.common import DOCUMENT, BaseNames
from sparkx.commands.events import CommandEvent, Progress, Result, Row, Table
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.search_filters import After, Before, Documents, Where, filters_from
from sparkx.commands.stand_in import StandIn
from sparkx.core.events import Answer, Stage, ToolStep
from sparkx.core.text import Text, joined
from sparkx.core.tracing import STAGES
from sparkx.graph.view.links import LABELS, MENTIONS
from sparkx.runs.store import FLOW

commands = Noun("ask", Text("Ask a question", "提问"), "message-circle")


@commands.verb("", commands.summary, role="member", changes=False, doors=("shell", "api"))
async def ask(
    call: Call,
    question: Annotated[str, Ask(Text("Question", "问题"), rest=True)],
    *,
    agent: Annotated[str, Ask(Text("Agent", "智能体"))] = DEFAULT_AGENT,
    kb: BaseNames = (),
    document: Documents = (),
    where: Where = (),
    after: After = None,
    before: Before = None,
) -> AsyncGenerator[CommandEvent, None]:
    asked = Question(question, agent=agent, kbs=kb, filters=filters_from(document, where, after, before))
    async with aclosing(followed(call, answer(call.services, call.principal, asked))) as events:
        async for event in events:
            yield event


async def followed(call: Call, turn: Events) -> AsyncGenerator[CommandEvent, None]:
    """A flow runs on a worker. In a shell with none running, this process is that worker."""
    async with StandIn(call) as stand_in, aclosing(turn) as events:
        async for event in events:
            if event == Stage(FLOW) and call.door == "shell":
                await stand_in.find_worker()
            if isinstance(event, Stage) and event.milliseconds is None:
                yield Progress(STAGES.get(event.name, event.name), event.done or 0, event.total)
            elif isinstance(event, Answer):
                yield _result(call, event)


def _result(call: Call, reply: Answer) -> Result:
    rows = [Row([f"[{each.n}]", each.document, str(each.page or "")]) for each in reply.citations]
    steps = [
        Row([f"[{each.n}]", step.source, step.label or LABELS[MENTIONS], step.target, step.document])
        for each in reply.citations
        for step in each.path
    ]
    tables = [Table(["", DOCUMENT, Text("Page", "页码")], rows), Table([], steps, Text("Path", "路径"))]
    return Result(
        joined(
            [reply.text, *(notice.text for notice in reply.notices), *filter(None, map(_how_to_decide, reply.steps))],
            "\n\n",
            "\n\n",
        ),
        reply.as_data(call.language),
        tone="error" if reply.failure else "plain",
        tables=[table for table in tables if table.rows],
    )


def _how_to_decide(step: ToolStep) -> str:
    verdicts = {"waiting": ("approve", "reject"), "needs_checking": ("done", "retry", "reject")}.get(step.status, ())
    lines = [f"  sparkx run {verdict} {step.id}" for verdict in verdicts]
    return "\n".join([f"{step.tool} {json.dumps(step.arguments, ensure_ascii=False)}", *lines]) if lines else ""

"""/research: a plan to approve, and then a report."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from sparkx.agents import flows
from sparkx.agents import store as agents
from sparkx.commands.call import Call
from sparkx.commands.events import Asks, CommandEvent, Result
from sparkx.commands.flow_running import reported
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.retrieval.search import checked_query
from sparkx.runs import calls, store
from sparkx.runs.decisions import Decision
from sparkx.runs.plans import PLAN
from sparkx.workflows import starting
from sparkx.workflows.store import RESEARCH

commands = Noun("research", Text("Research a question in depth", "深入研究一个问题"), "telescope")

_FIRST_A_PLAN = Text("You will see a plan and its cost before it begins.", "开始之前会先显示计划及其费用。")
_SWITCHED_OFF = Text(
    f"Research is switched off. An admin can switch it on with /flow publish {RESEARCH}.",
    f"研究功能已关闭。管理员可用 /flow publish {RESEARCH} 开启。",
)


@commands.verb("", commands.summary, role="member", changes=False)
async def research(
    call: Call,
    question: Annotated[str, Ask(Text("Question", "问题"), rest=True, long=True)],
    *,
    approve: Annotated[bool, Ask(Text("Approve the plan unseen", "不查看计划，直接批准"), in_form=False)] = False,
) -> AsyncGenerator[CommandEvent, None]:
    if not any(each.is_flow and each.name == RESEARCH for each in await agents.askable(call.db, call.principal)):
        raise NotFound(_SWITCHED_OFF)
    if call.door == "chat" and not approve:
        yield Result(
            _FIRST_A_PLAN, title=Text("Deep research", "深度研究"), asks=Asks(RESEARCH, checked_query(question))
        )
        return
    run = await starting.begin(call.services, call.principal, RESEARCH, question)
    async with aclosing(reported(call, run, wait=True)) as events:
        async for event in events:
            plans = await calls.of_run(call.db, run.id) if approve and isinstance(event, Result) else ()
            if not (plan := next((each for each in plans if (each.tool, each.status) == (PLAN, "waiting")), None)):
                yield event
    if plan:
        run = await store.get(call.db, call.principal, run.id)
        run = await flows.decide(call.db, call.principal, run, Decision(plan.id, "approve", call.door))
        async with aclosing(reported(call, run, wait=True)) as events:
            async for event in events:
                yield event

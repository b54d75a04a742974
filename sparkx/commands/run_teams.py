"""/run thread and redirect: one member of a team."""

from collections.abc import AsyncGenerator
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.events import Button, CommandEvent, Result
from sparkx.commands.flow_running import Wait, message_heading, reported
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.run import RunId, commands
from sparkx.core.text import Text
from sparkx.runs import store
from sparkx.runs.store import OPEN
from sparkx.workflows import steps
from sparkx.workflows.teams import mail, redirecting

MemberName = Annotated[str, Ask(Text("Member", "成员"))]


@commands.verb("thread", Text("Show a team member's messages", "查看团队成员的消息"), role="member", changes=False)
async def thread(call: Call, run_id: RunId, member: MemberName) -> Result:
    run = await store.get(call.db, call.principal, run_id)
    team, name = redirecting.member_named(await steps.of_run(call.db, run.id), member)
    found = await mail.readable(call.db, call.principal, run)
    own = [each for each in found if each.team == team.key and name in (each.sender, *each.receivers)]
    redirect = Button(Text("Redirect it", "调整方向"), command_line("run redirect", str(run.id), name), "primary")
    return Result(
        "" if own else Text("It has had no message yet.", "还没有消息。"),
        {"member": name, "messages": [each.as_data() for each in own]},
        Text(f"Thread of “{name}”", f"“{name}”的对话"),
        body="\n\n".join(f"{message_heading(each)}\n{each.text}" for each in own),
        buttons=[redirect] * (run.status in OPEN and not team.port),
    )


@commands.verb(
    "redirect", Text("Tell a team member to change course", "让团队成员调整方向"), role="member", changes=False
)
async def redirect(
    call: Call,
    run_id: RunId,
    member: MemberName,
    text: Annotated[str, Ask(Text("What it should do", "希望它怎么做"), rest=True, long=True)],
    *,
    wait: Wait = False,
) -> AsyncGenerator[CommandEvent, None]:
    before = await store.get(call.db, call.principal, run_id)
    run = await redirecting.redirect(call.db, call.principal, before, member, text, call.door)
    if before.status == "needs_input" and run.status == "queued":
        async for event in reported(call, run, wait):
            yield event
    else:
        said = Text("It will read this in its next turn.", "它将在下一次发言前读到这条消息。")
        yield Result(said, {"status": run.status, "run_id": str(run.id)}, tone="success")

"""/kb publish and unpublish."""

from dataclasses import replace

from sparkx.access.grants import Level
from sparkx.agents import store
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import Agent
from sparkx.commands import publishing
from sparkx.commands.agent import AgentOrFlow
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName
from sparkx.commands.events import Button, Result
from sparkx.commands.kb import commands
from sparkx.commands.line import command_line
from sparkx.core.text import Text, joined
from sparkx.knowledge import bases


@commands.verb("publish", publishing.PUBLISH, role="member")
async def publish(call: Call, kb: BaseName, *, agent: AgentOrFlow) -> Result:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb, Level.OWNER)
    through = await store.usable(call.db, call.principal, agent)
    done = await publishing.publish(call, base.resource, base.name, through, _who_gains(base.name, through))
    is_searched = base.id in (await store.scope_of(call.db, scope, through.settings)).levels
    done = replace(done, data={"kb": base.name, "agent": through.name, "searched": is_searched})
    if is_searched:
        return done
    left_out = Text(
        f"But the knowledge setting of “{through.name}” leaves “{base.name}” out, so it finds nothing there"
        " until an editor of the agent adds it.",
        f"但“{through.name}”的知识范围不含“{base.name}”，在智能体的编辑者把它加入之前，不会检索到其中的内容。",
    )
    change = Button(Text("Change its settings", "更改其设置"), command_line("agent set", through.name), "primary")
    buttons = [change] * (through.level >= Level.EDITOR)
    return replace(done, text=joined([done.text, left_out]), tone="warning", buttons=buttons)


@commands.verb("unpublish", publishing.UNPUBLISH, role="member")
async def unpublish(call: Call, kb: BaseName, *, agent: AgentOrFlow) -> Result:
    base = await bases.get(call.db, await call.scope(), kb, Level.OWNER)
    done = await publishing.unpublish(call, base.resource, base.name, agent)
    return replace(done, data={"kb": base.name, "agent": agent})


def _who_gains(kb: str, agent: Agent) -> Text:
    who = (
        Text("Everyone with an account", "所有拥有账号的人")
        if agent.name == DEFAULT_AGENT
        else Text(f"Everyone who may use “{agent.name}”, now or later,", f"现在或将来可使用“{agent.name}”的所有人")
    )
    return Text(
        f"{who.en} can get answers from “{kb}” through “{agent.name}” and open their sources."
        " So can the guests of any widget on that agent. Restricted documents stay restricted.",
        f"{who.zh}都能通过“{agent.name}”获得来自“{kb}”的回答并打开其来源，该智能体所有网页挂件的访客也可以。"
        "受限文档的限制不变。",
    )

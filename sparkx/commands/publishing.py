"""Publishing a base, an MCP server or a skill through an agent, and taking that back."""

from sparkx.access import publications
from sparkx.access.grants import Level, Resource
from sparkx.access.scope import Scope, load_scope
from sparkx.agents import store
from sparkx.agents.store import Agent
from sparkx.commands.call import Call
from sparkx.commands.common import BASE
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.holders import holder_tables
from sparkx.commands.line import command_line
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.knowledge import bases

PUBLISH = Text("Open it to everyone who uses an agent", "向某个智能体的所有用户开放")
UNPUBLISH = Text("Stop publishing it through an agent", "取消通过智能体发布")


async def publish(call: Call, resource: Resource, name: str, agent: Agent, said: Text) -> Result:
    """The caller must own the resource."""
    await publications.publish(call.db, resource, agent.id)
    data = {"name": name, "agent": agent.name}
    return Result(said, data, tone="success", tables=await holder_tables(call, resource, name))


async def unpublish(call: Call, resource: Resource, name: str, agent: str) -> Result:
    """The caller must own the resource, but may since have lost the agent."""
    if not await publications.withdraw(call.db, resource, agent):
        raise NotFound(
            Text(
                f"“{name}” is not published through “{agent}”. /{resource.kind} show lists where it is.",
                f"“{name}”并未通过“{agent}”发布。可用 /{resource.kind} show 查看。",
            )
        )
    said = Text(f"“{name}” is no longer published through “{agent}”.", f"已取消通过“{agent}”发布“{name}”。")
    return Result(said, {"name": name, "agent": agent}, tone="success")


async def published_bases(call: Call, agent: Agent) -> tuple[list[str], list[Table]]:
    """Their names, and a table of them. Everyone who may use the agent may know them."""
    scope = await load_scope(call.db, call.principal, agent=agent.name)
    scope = scope.narrowed_to(await publications.bases_of(call.db, agent.id))
    searched, found = await store.scope_of(call.db, scope, agent.settings), await bases.readable(call.db, scope)
    rows = [
        Row(
            [base.name, _whether(searched, base.id)],
            [Button(Text("Remove", "移除"), command_line("kb unpublish", base.name, agent=agent.name))]
            * (scope.levels[base.id] == Level.OWNER),
            "plain" if base.id in searched.levels else "warning",
        )
        for base in found
    ]
    table = Table([BASE, Text("Searched", "是否检索")], rows, Text("Published through it", "通过它发布的知识库"))
    return [base.name for base in found], [table] * bool(rows)


def _whether(searched: Scope, base_id: int) -> Text:
    if base_id in searched.levels:
        return Text("Yes", "是")
    return Text("No: its knowledge setting leaves it out", "否：它的知识范围不含此知识库")

"""What keeps a widget's visitors from the MCP tools of its agent or flow. Nobody else sees their runs fail."""

from sparkx.access import publications
from sparkx.access.grants import Resource
from sparkx.agents import flows
from sparkx.agents.acting.offer import offer_for
from sparkx.agents.store import Agent
from sparkx.commands.agent_abilities import publish_button, reachable_servers
from sparkx.commands.call import Call
from sparkx.commands.events import Button
from sparkx.commands.line import command_line
from sparkx.core.text import Text, joined
from sparkx.workflows import definition, kinds


async def hindrances(call: Call, agent: Agent) -> tuple[list[Text], list[Button]]:
    named, said, buttons = await _tool_names(call, agent), [], []
    used = {name.partition(".")[0].casefold() for name in named}
    servers = {name: key for name, key in (await reachable_servers(call)).items() if name.casefold() in used}
    for name, key in servers.items():
        if agent.name not in await publications.agents_of(call.db, Resource("mcp", key)):
            said.append(
                Text(
                    f"Visitors cannot use the tools of “{name}” until it is published through “{agent.name}”.",
                    f"通过“{agent.name}”发布“{name}”之后，访客才能使用它的工具。",
                )
            )
            buttons.append(publish_button("mcp", name, agent))
    offered = (await offer_for(call.db, call.services.tools, call.principal, agent.id, named)).tools.values()
    if unsafe := [tool for tool in offered if tool.server in servers and not tool.safe]:
        names = joined((tool.name for tool in unsafe), ", ", "、")
        said.append(
            Text(f"Visitors get no tool that needs approval: {names.en}.", f"访客不能使用需要审批的工具：{names.zh}。")
        )
        buttons.append(Button(Text("Mark tools", "标记工具"), command_line("tool list", unsafe[0].server)))
    return said, buttons


async def _tool_names(call: Call, agent: Agent) -> list[str]:
    if not agent.is_flow:
        return list(agent.settings.tools)
    if not agent.is_published:
        return []
    version = await flows.published(call.db, call.principal, agent.id, agent.name)
    return [node.tool for node in definition.read(version.text).nodes.values() if isinstance(node, kinds.Tool)]

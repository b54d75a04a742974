"""The tools and skills that are given to an agent."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from sparkx.access import grants, publications
from sparkx.access.grants import Resource
from sparkx.agents.acting.offer import offer_for
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import Agent
from sparkx.commands.call import Call
from sparkx.commands.events import Button
from sparkx.commands.line import command_line
from sparkx.core.errors import NotFound, Unavailable
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined


async def checked(call: Call, setting: str, names: Sequence[str], present: Sequence[str]) -> list[str]:
    """Each as it is really spelled. What the agent has already may stay, even if this person cannot use it."""
    check = _tool if setting == "tools" else _skill
    return list(dict.fromkeys([name if name in present else await check(call, name) for name in names]))


async def advice(call: Call, agent: Agent, changes: Mapping[str, Any]) -> tuple[list[Text], list[Button]]:
    """What will keep the new tools from working, for this person or for the agent's other users."""
    tools, skills = changes.get("tools") or (), changes.get("skills") or ()
    if not (tools or skills):
        return [], []
    said = (await offer_for(call.db, call.services.tools, call.principal, agent.id, tools, skills)).problems
    if not await call.services.models.chats.describe():
        said.append(
            Text("Tools need a chat model: add one with /model add.", "使用工具需要对话模型，请用 /model add 添加。")
        )
    servers = {name.partition(".")[0] for name in tools}
    chosen = {Resource("mcp", key): name for name, key in (await reachable_servers(call)).items() if name in servers}
    chosen |= {Resource("skill", key): name for name, key in (await reachable_skills(call)).items() if name in skills}
    private = {
        each: name for each, name in chosen.items() if agent.name not in await publications.agents_of(call.db, each)
    }
    if not (private and (agent.name == DEFAULT_AGENT or await grants.held_on(call.db, agent.resource))):
        return said, []
    names = joined(private.values(), ", ", "、")
    said.append(
        Text(
            f"Its other users get {names.en} only if it is shared with them, or published through this agent.",
            f"其他用户只有在获得 {names.zh} 的共享，或它通过此智能体发布后才能使用。",
        )
    )
    return said, [publish_button(each.kind, name, agent) for each, name in private.items()]


def publish_button(noun: str, name: str, agent: Agent) -> Button:
    return Button(Text(f"Publish {name}", f"发布 {name}"), command_line(f"{noun} publish", name, agent=agent.name))


async def reachable_servers(call: Call) -> dict[str, int]:
    theirs = await publications.reachable(call.db, call.principal, "mcp")
    return {
        each.name: each.id for each in await call.services.tools.mcp.servers() if theirs is None or each.id in theirs
    }


async def reachable_skills(call: Call) -> dict[str, int]:
    theirs = await publications.reachable(call.db, call.principal, "skill")
    return {
        each.name: each.id for each in await call.services.tools.skills.all() if theirs is None or each.id in theirs
    }


async def _tool(call: Call, name: str) -> str:
    toolbox, (server_name, _, wanted) = call.services.tools, name.partition(".")
    known = [tool.name for tool in await toolbox.built_in(principal=call.principal) if tool.server != "skills"]
    servers = [*dict.fromkeys(each.partition(".")[0] for each in known), *await reachable_servers(call)]
    server_name = among(server_name, servers, "tool")
    if not wanted:
        return server_name
    if server := next((each for each in await toolbox.mcp.servers() if each.name == server_name), None):
        # A server that is down cannot say which tools it has.
        known = [f"{server_name}.{wanted}"]
        with suppress(Unavailable):
            known = [tool.name for tool in await toolbox.mcp.tools_of(server)]
    return among(f"{server_name}.{wanted}", known, "tool")


async def _skill(call: Call, name: str) -> str:
    return among(name, list(await reachable_skills(call)), "skill")


def among(name: str, known: Sequence[str], noun: str) -> str:
    if found := name if name in known else next((each for each in known if each.casefold() == name.casefold()), None):
        return found
    missing = Text(f"You have nothing named “{name}”.", f"您没有名为“{name}”的项目。")
    raise NotFound(joined([missing, did_you_mean(name, known, Text(f"/{noun} lists them.", f"可用 /{noun} 查看。"))]))

"""The tools that one person gets from one agent."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sparkx.access import publications
from sparkx.access.principal import Principal
from sparkx.core.errors import Unavailable
from sparkx.core.text import Text, joined
from sparkx.storage.database import Database
from sparkx.tools import marks
from sparkx.tools.tool import BUILT_IN, Tool
from sparkx.tools.toolbox import Toolbox

_NOT_THEIRS = Text(
    "It was deleted, or is not shared with you. Ask an admin.", "它已被删除，或未与您共享。请联系管理员。"
)
_NO_SUCH_TOOL = Text("Its server has no such tool now.", "其服务器上已没有这个工具。")


@dataclass
class Offer:
    """`missing` says why, for each name that the agent has and that gave no tool."""

    tools: dict[str, Tool] = field(default_factory=dict)
    missing: dict[str, Text] = field(default_factory=dict)

    @property
    def problems(self) -> list[Text]:
        return [
            joined([Text(f"“{name}” is not available.", f"“{name}”不可用。"), why])
            for name, why in self.missing.items()
        ]


async def offer_for(
    db: Database,
    toolbox: Toolbox,
    principal: Principal,
    agent_id: int,
    names: Sequence[str],
    skills: Sequence[str] = (),
) -> Offer:
    """Each of `names` is a server or SERVER.tool. Servers are asked side by side, and one that fails costs its own."""
    servers = list(dict.fromkeys(name.partition(".")[0].casefold() for name in names))
    listed = await asyncio.gather(*(_of_server(db, toolbox, principal, agent_id, server) for server in servers))
    by_server, offer = dict(zip(servers, listed, strict=True)), Offer()
    for name in names:
        server, _, wanted = name.partition(".")
        if isinstance(known := by_server[server.casefold()], Text):
            offer.missing[server] = known
            continue
        meant = [tool for tool in known if wanted in ("", tool.name.partition(".")[2])]
        offer.tools |= {tool.name: tool for tool in meant if not tool.off}
        if all(tool.off for tool in meant):
            offer.missing[name] = next((tool.off for tool in meant if tool.off), _NO_SUCH_TOOL)
    if skills:
        await _add_skills(offer, db, toolbox, await publications.reachable(db, principal, "skill", agent_id), skills)
    if principal.is_guest:
        # A call is approved by whoever asked, and a guest is anybody.
        offer = replace(offer, tools={name: tool for name, tool in offer.tools.items() if tool.safe})
    return offer


async def _of_server(
    db: Database, toolbox: Toolbox, principal: Principal, agent_id: int, name: str
) -> list[Tool] | Text:
    if name in BUILT_IN:
        return await toolbox.built_in(name, principal=principal)
    theirs = await publications.reachable(db, principal, "mcp", agent_id)
    server = next((each for each in await toolbox.mcp.servers() if each.name.casefold() == name), None)
    if server is None or (theirs is not None and server.id not in theirs):
        return _NOT_THEIRS
    try:
        return await marks.marked(db, await toolbox.mcp.tools_of(server))
    except Unavailable as error:
        # The cause may name the server's address.
        return error.message if principal.is_admin else Text("Its server does not answer.", "其服务器没有响应。")


async def _add_skills(
    offer: Offer, db: Database, toolbox: Toolbox, theirs: set[int] | None, names: Sequence[str]
) -> None:
    known = {each.name.casefold(): each for each in await toolbox.skills.all() if theirs is None or each.id in theirs}
    offer.missing |= {name: _NOT_THEIRS for name in names if name.casefold() not in known}
    if chosen := [known[name.casefold()] for name in names if name.casefold() in known]:
        tools = await marks.marked(db, await toolbox.skills.tools_for(chosen))
        offer.tools |= {tool.name: tool for tool in tools if not tool.off}

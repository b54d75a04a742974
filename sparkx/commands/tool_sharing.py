"""Who may use an MCP server or a skill: share, unshare, publish and unpublish, for both nouns."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from sparkx.access import grants
from sparkx.access.grants import Level, Resource
from sparkx.access.principal import Role
from sparkx.agents import store
from sparkx.commands import mcp, publishing, skill
from sparkx.commands.agent import AgentOrFlow
from sparkx.commands.agent_abilities import among, reachable_servers, reachable_skills
from sparkx.commands.call import Call
from sparkx.commands.common import NAME, GroupNames, UserNames, ask_for_holders, unshared
from sparkx.commands.events import Form, Result
from sparkx.commands.holders import holder_tables
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import Forbidden
from sparkx.core.text import Text, joined


@dataclass(frozen=True)
class _Kind:
    name: Literal["mcp", "skill"]
    noun: Noun
    role: Role
    reachable: Callable[[Call], Awaitable[dict[str, int]]]

    async def names(self, call: Call) -> list[str]:
        return list(await self.reachable(call))

    async def owned(self, call: Call, name: str) -> tuple[str, Resource]:
        known = await self.reachable(call)
        name = among(name, list(known), self.name)
        resource = Resource(self.name, known[name])
        if await grants.level_of(call.db, call.principal, resource) != Level.OWNER:
            raise Forbidden(Text(f"Only an owner of “{name}” may do that.", f"只有“{name}”的所有者才能执行此操作。"))
        return name, resource


def _add_sharing(kind: _Kind) -> None:
    noun, name_of = kind.noun, Ask(NAME, choices=kind.names)

    @noun.verb("share", Text("Let a user or a group use it", "允许用户或用户组使用"), role=kind.role)
    async def share(
        call: Call, name: Annotated[str, name_of], *, user: UserNames = (), group: GroupNames = ()
    ) -> Result | Form:
        name, resource = await kind.owned(call, name)
        if not user and not group:
            return await ask_for_holders(call, noun.verbs["share"], {"name": name})
        holders = await grants.find_holders(call.db, user, group)
        async with call.db.transaction() as tx:
            held = await grants.held_on(tx, resource)
            for holder in holders:
                await grants.grant(tx, resource, holder, held.get(holder, Level.READER))
        who = joined((holder.name for holder in holders), ", ", "、")
        said = Text(f"{who.en} may now use “{name}” in any agent.", f"{who.zh} 现在可以在任何智能体中使用“{name}”。")
        data = {"name": name, "users": list(user), "groups": list(group)}
        return Result(said, data, tone="success", tables=await holder_tables(call, resource, name))

    @noun.verb("unshare", Text("Stop sharing it", "取消共享"), role=kind.role)
    async def unshare(
        call: Call, name: Annotated[str, name_of], *, user: UserNames = (), group: GroupNames = ()
    ) -> Result | Form:
        name, resource = await kind.owned(call, name)
        if not user and not group:
            return await ask_for_holders(call, noun.verbs["unshare"], {"name": name})
        data = {"name": name, "users": list(user), "groups": list(group)}
        return Result(await unshared(call, resource, name, user, group), data, tone="success")


def _add_publishing(kind: _Kind) -> None:
    noun, name_of = kind.noun, Ask(NAME, choices=kind.names)

    @noun.verb("publish", publishing.PUBLISH, role=kind.role)
    async def publish(call: Call, name: Annotated[str, name_of], *, agent: AgentOrFlow) -> Result:
        name, resource = await kind.owned(call, name)
        through = await store.usable(call.db, call.principal, agent)
        said = Text(
            f"Everyone who may use “{through.name}” can now use “{name}” through it.",
            f"所有可使用“{through.name}”的人现在都能通过它使用“{name}”。",
        )
        return await publishing.publish(call, resource, name, through, said)

    @noun.verb("unpublish", publishing.UNPUBLISH, role=kind.role)
    async def unpublish(call: Call, name: Annotated[str, name_of], *, agent: AgentOrFlow) -> Result:
        name, resource = await kind.owned(call, name)
        return await publishing.unpublish(call, resource, name, agent)


for _kind in (
    _Kind("mcp", mcp.commands, "admin", reachable_servers),
    _Kind("skill", skill.commands, "editor", reachable_skills),
):
    _add_sharing(_kind)
    _add_publishing(_kind)

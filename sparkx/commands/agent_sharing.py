"""/agent share and unshare."""

from typing import Annotated, Literal

from sparkx.access import publications
from sparkx.access.grants import Level
from sparkx.agents import store
from sparkx.agents.store import Agent
from sparkx.commands.agent import EditableAgent, commands, sharing_tables
from sparkx.commands.call import Call
from sparkx.commands.common import ROLE, GroupNames, UserNames, ask_for_holders, shared, unshared
from sparkx.commands.events import Button, Form, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.core.text import Text
from sparkx.knowledge import bases

_ROLES = {"reader": Text("May use it", "可使用"), "editor": Text("May use and change it", "可使用和更改")}


@commands.verb("share", Text("Share an agent with a user or a group", "与用户或用户组共享智能体"), role="editor")
async def share(
    call: Call,
    name: EditableAgent,
    *,
    user: UserNames = (),
    group: GroupNames = (),
    role: Annotated[Literal["reader", "editor"], Ask(ROLE, labels=_ROLES)] = "reader",
) -> Result | Form:
    agent = await store.editable(call.db, call.principal, name, Level.OWNER)
    store.refuse_default(agent)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["share"], {"name": agent.name, "role": role})
    names = await shared(call, agent.resource, Level[role.upper()], user, group)
    return Result(
        Text(
            f"Shared “{agent.name}” with {names.en}. It searches only the bases that they may read themselves,"
            " and those published through it.",
            f"已将“{agent.name}”共享给 {names.zh}。它只会检索对方本身有权阅读的知识库，以及通过它发布的知识库。",
        ),
        {"name": agent.name, "role": role, "users": list(user), "groups": list(group)},
        tone="success",
        tables=await sharing_tables(call, agent),
        buttons=await _publishing_buttons(call, agent),
    )


@commands.verb("unshare", Text("Stop sharing an agent", "取消共享智能体"), role="member")
async def unshare(call: Call, name: EditableAgent, *, user: UserNames = (), group: GroupNames = ()) -> Result | Form:
    agent = await store.editable(call.db, call.principal, name, Level.OWNER)
    store.refuse_default(agent)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["unshare"], {"name": agent.name})
    return Result(
        await unshared(call, agent.resource, agent.name, user, group),
        {"name": agent.name, "users": list(user), "groups": list(group)},
        tone="success",
    )


async def _publishing_buttons(call: Call, agent: Agent) -> list[Button]:
    """For the caller's own bases among those chosen for the agent, as sharing it does not open them."""
    if agent.settings.knowledge != "chosen":
        return []
    searched = await store.scope_of(call.db, await call.scope(), agent.settings)
    published = await publications.bases_of(call.db, agent.id)
    return [
        Button(
            Text(f"Publish “{base.name}” through it", f"通过它发布“{base.name}”"),
            command_line("kb publish", base.name, agent=agent.name),
        )
        for base in await bases.readable(call.db, searched, Level.OWNER)
        if base.id in agent.settings.kbs and base.id not in published
    ]

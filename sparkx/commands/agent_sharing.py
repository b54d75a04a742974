"""/agent share and unshare."""

from typing import Annotated, Literal

from sparkx.access import grants
from sparkx.access.grants import Level
from sparkx.agents import store
from sparkx.commands.agent import EditableAgent, commands, sharing_tables
from sparkx.commands.call import Call
from sparkx.commands.common import ROLE, GroupNames, UserNames, ask_for_holders, unshared
from sparkx.commands.events import Form, Result
from sparkx.commands.parameters import Ask
from sparkx.core.text import Text, joined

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
    holders = await grants.find_holders(call.db, user, group)
    async with call.db.transaction() as tx:
        for holder in holders:
            await grants.grant(tx, agent.resource, holder, Level[role.upper()])
    names = joined((holder.name for holder in holders), ", ", "、")
    return Result(
        Text(
            f"Shared “{agent.name}” with {names.en}. It searches only the bases that they may read themselves,"
            " and those published through it.",
            f"已将“{agent.name}”共享给 {names.zh}。它只会检索对方本身有权阅读的知识库，以及通过它发布的知识库。",
        ),
        {"name": agent.name, "role": role, "users": list(user), "groups": list(group)},
        tone="success",
        tables=await sharing_tables(call, agent),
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

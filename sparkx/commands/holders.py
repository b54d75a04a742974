"""The table of who may use something, with a button to take each grant back."""

from sparkx.access import grants, publications
from sparkx.access.grants import Level, Resource
from sparkx.commands.call import Call
from sparkx.commands.common import GROUP, NAME, ROLE, USER
from sparkx.commands.events import Button, Row, Table
from sparkx.commands.line import command_line
from sparkx.core.text import Text

_REMOVE = Text("Remove", "移除")


async def holder_tables(
    call: Call, resource: Resource, name: str, level: Level | None = None, noun: str = ""
) -> list[Table]:
    """For its owners alone. `level` is the caller's, where it does not come from grants.

    `noun` is the command that shares it, where that is not its kind.
    """
    if (level or await grants.level_of(call.db, call.principal, resource)) != Level.OWNER:
        return []
    rows = [
        Row(
            [holder.name, USER if holder.kind == "user" else GROUP, held.label],
            [Button(_REMOVE, command_line(f"{noun or resource.kind} unshare", name, **{holder.kind: holder.name}))],
        )
        for holder, held in (await grants.held_on(call.db, resource)).items()
    ]
    rows += [
        Row(
            [agent, Text("Users of this agent", "该智能体的用户"), Level.READER.label],
            [Button(_REMOVE, command_line(f"{resource.kind} unpublish", name, agent=agent))],
        )
        for agent in await publications.agents_of(call.db, resource)
    ]
    return [Table([NAME, Text("Kind", "类型"), ROLE], rows, Text("Shared with", "共享对象"))] if rows else []

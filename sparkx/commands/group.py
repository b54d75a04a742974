"""/group: groups of users."""

from sparkx.access import groups, users
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, NAME, GroupName, NewName, Page, PageNumber, UserNames
from sparkx.commands.events import Button, Confirm, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Yes
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, counted, joined

commands = Noun("group", Text("Groups of users", "用户组"), "users")

_ADD_MEMBER = Text("Add a member", "添加成员")


@commands.verb("list", Text("List groups and their members", "列出用户组及其成员"), role="admin", changes=False)
async def list_groups(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await groups.every_group(call.db)
    shown = Page.of(call, page, len(every), "group list")
    actions = [
        (_ADD_MEMBER, "group add"),
        (Text("Remove a member", "移除成员"), "group remove"),
        (DELETE, "group delete"),
    ]
    rows = [
        Row(
            [group.name, joined(group.members, ", ", "、")],
            [Button(label, command_line(command, group.name)) for label, command in actions],
        )
        for group in every[shown.rows]
    ]
    empty = Text(
        "There are no groups yet. A group lets you share a knowledge base with many people at once.",
        "还没有用户组。通过用户组可以一次与多人共享知识库。",
    )
    return Result(
        "" if every else empty,
        {"groups": [{"name": group.name, "members": group.members} for group in every[shown.rows]]},
        title=Text("Groups", "用户组"),
        tables=[Table([NAME, Text("Members", "成员")], rows)] if rows else [],
        buttons=[*shown.buttons, Button(Text("New group", "新建用户组"), "group create", "primary")],
    )


@commands.verb("create", Text("Create a group", "新建用户组"), role="admin")
async def create(call: Call, name: NewName) -> Result:
    group = await groups.create(call.db, name)
    return Result(
        Text(f"Created the group “{group.name}”.", f"已创建用户组“{group.name}”。"),
        {"group": group.name},
        tone="success",
        buttons=[Button(_ADD_MEMBER, command_line("group add", group.name), "primary")],
    )


@commands.verb("add", Text("Add users to a group", "向用户组添加用户"), role="admin")
async def add(call: Call, group: GroupName, user: UserNames) -> Result:
    members = [(await users.get(call.db, name)).id for name in user]
    await groups.add_members(call.db, await groups.get(call.db, group), members)
    return await _membership(call, group)


@commands.verb("remove", Text("Remove users from a group", "从用户组移除用户"), role="admin")
async def remove(call: Call, group: GroupName, user: UserNames) -> Result:
    members = [(await users.get(call.db, name)).id for name in user]
    await groups.remove_members(call.db, await groups.get(call.db, group), members)
    return await _membership(call, group)


@commands.verb("delete", Text("Delete a group", "删除用户组"), role="admin")
async def delete(call: Call, name: GroupName, *, yes: Yes = False) -> Result | Confirm:
    group = await groups.get(call.db, name)
    if not yes:
        return call.confirm(
            Text(
                f"Delete the group “{group.name}”? Its members lose what was shared with it.",
                f"要删除用户组“{group.name}”吗？其成员将失去共享给该组的内容。",
            )
        )
    await groups.delete(call.db, group)
    return Result(Text(f"Deleted “{group.name}”.", f"已删除“{group.name}”。"), {"group": group.name}, tone="success")


async def _membership(call: Call, name: str) -> Result:
    group = await groups.get(call.db, name)
    count = len(group.members)
    return Result(
        Text(f"“{group.name}” now has {counted(count, 'member')}.", f"“{group.name}”现有 {count} 名成员。"),
        {"group": group.name, "members": group.members},
        tone="success",
        buttons=[Button(_ADD_MEMBER, command_line("group add", group.name))],
    )

"""/group: groups of users, nested as departments."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from sparkx.access import groups, users
from sparkx.access.groups import Group, Tree
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, GroupName, NewName, Page, PageNumber, UserNames, first_names
from sparkx.commands.events import Branch, Button, Confirm, Form, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined

commands = Noun("group", Text("Groups and departments", "用户组与部门"), "users")

_ADD_MEMBER = Text("Add a member", "添加成员")
_TREE = Button(Text("All groups", "全部用户组"), "group list")
_MOST_NAMED = 10


async def _names(call: Call) -> list[str]:
    return [group.name for group in await groups.every_group(call.db)]


Parent = Annotated[str, Ask(Text("Under the group", "上级用户组"), choices=_names)]
Top = Annotated[bool, Ask(Text("To the top level", "移到最高层"))]


@commands.verb("list", Text("Show the tree of groups", "查看用户组树"), role="admin", changes=False)
async def list_groups(call: Call, *, page: PageNumber | None = None) -> Result:
    tree = await groups.tree(call.db)
    shown = Page.of(call, page, len(tree.groups), "group list")
    listed = tree.in_order()[shown.rows]
    # A page that begins inside a department shows the way down to it.
    drawn = list({above.id: above for group in listed for above in tree.path(group.id)}.values())
    empty = Text(
        "There are no groups yet. A group lets you share a knowledge base with many people at once.",
        "还没有用户组。通过用户组可以一次与多人共享知识库。",
    )
    return Result(
        "" if tree.groups else empty,
        {"groups": [{"name": g.name, "path": "/".join(tree.names(g.id)), "members": g.members} for g in listed]},
        title=Text("Groups", "用户组"),
        tree=_branches(drawn, None),
        buttons=[*shown.buttons, Button(Text("New group", "新建用户组"), "group create", "primary")],
    )


@commands.verb("show", Text("Show a group and its members", "查看用户组及其成员"), role="admin", changes=False)
async def show(call: Call, name: GroupName, *, page: PageNumber | None = None) -> Result:
    group, tree = await groups.get(call.db, name), await groups.tree(call.db)
    above, below = tree.names(group.parent_id), [each.name for each in tree.children(group.id)]
    shown = Page.of(call, page, len(group.members), command_line("group show", group.name))
    rows = [
        Row([member], [Button(Text("Remove", "移除"), command_line("group remove", group.name, member))])
        for member in group.members[shown.rows]
    ]
    directly_below = Text(f"Directly below it: {_some(below).en}.", f"直属下级：{_some(below).zh}。")
    return Result(
        joined([*_inheritance(above), *[directly_below] * bool(below)]),
        {"group": group.name, "above": above, "below": below, "members": group.members[shown.rows]},
        title=" › ".join([*above, group.name]),
        tables=[Table([Text("Members", "成员")], rows)] if rows else [],
        buttons=[
            *shown.buttons,
            Button(_ADD_MEMBER, command_line("group add", group.name), "primary"),
            Button(Text("New group under it", "新建下级"), command_line("group create", parent=group.name)),
            Button(Text("Move", "移动"), command_line("group move", group.name)),
            Button(DELETE, command_line("group delete", group.name), "danger"),
        ],
    )


@commands.verb("create", Text("Create a group", "新建用户组"), role="admin")
async def create(call: Call, name: NewName, *, parent: Parent | None = None) -> Result:
    group = await groups.create(call.db, name, parent)
    above = (await groups.tree(call.db)).names(group.parent_id)
    return Result(
        joined([Text(f"Created the group “{group.name}”.", f"已创建用户组“{group.name}”。"), *_inheritance(above)]),
        {"group": group.name, "above": above},
        tone="success",
        buttons=[Button(_ADD_MEMBER, command_line("group add", group.name), "primary"), _TREE],
    )


@commands.verb("move", Text("Put a group under another, or at the top", "把用户组移到另一组之下或最高层"), role="admin")
async def move(call: Call, name: GroupName, *, parent: Parent | None = None, top: Top = False) -> Result | Form:
    if bool(parent) == top:
        if call.door != "chat":
            raise InvalidInput(Text("Give either --parent GROUP or --top.", "请在 --parent 和 --top 中选用一个。"))
        form = await commands.verbs["move"].form(call, {"name": name})
        return replace(form, text=Text("Choose either a group or the top level.", "请选择一个上级用户组，或最高层。"))
    before, after = await groups.move(call.db, name, parent)
    gained, lost = [each for each in after if each not in before], [each for each in before if each not in after]
    path, new, old = " › ".join(after), _some(gained), _some(lost)
    said = [Text(f"It is now {path}.", f"现在的位置是 {path}。")]
    if gained:
        said.append(
            Text(
                f"People in and below it gain what is shared with {new.en}.",
                f"该组及下级的成员获得共享给 {new.zh} 的内容。",
            )
        )
    if lost:
        said.append(
            Text(
                f"People in and below it lose what is shared with {old.en}.",
                f"该组及下级的成员失去共享给 {old.zh} 的内容。",
            )
        )
    return Result(joined(said), {"group": after[-1], "above": after[:-1]}, tone="success", buttons=[_TREE])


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
    group, tree = await groups.get(call.db, name), await groups.tree(call.db)
    effects = _effects_of_deleting(group, tree)
    if not yes:
        return call.confirm(
            joined([Text(f"Delete the group “{group.name}”?", f"要删除用户组“{group.name}”吗？"), effects])
        )
    await groups.delete(call.db, group)
    return Result(
        joined([Text(f"Deleted “{group.name}”.", f"已删除“{group.name}”。"), effects]),
        {"group": group.name, "moved_up": [each.name for each in tree.children(group.id)]},
        tone="success",
    )


def _effects_of_deleting(group: Group, tree: Tree) -> Text:
    lost, below = _some(tree.names(group.id)), _some([each.name for each in tree.children(group.id)])
    said = [
        Text(
            f"Its members lose what it gave them: whatever is shared with {lost.en}.",
            f"其成员将失去通过它获得的、共享给 {lost.zh} 的内容。",
        )
    ]
    if below.en:
        above = tree.names(group.parent_id)
        place = Text(f"under “{above[-1]}”", f"“{above[-1]}”之下") if above else Text("to the top level", "最高层")
        said.append(
            Text(
                f"The groups below it ({below.en}) move up {place.en},"
                f" and lose only what is shared with “{group.name}”.",
                f"其下级（{below.zh}）上移到{place.zh}，只失去共享给“{group.name}”的内容。",
            )
        )
    return joined(said)


def _inheritance(above: Sequence[str]) -> list[Text]:
    names = _some(above)
    said = Text(f"Its members also get what is shared with {names.en}.", f"其成员也能获得共享给 {names.zh} 的内容。")
    return [said] * bool(above)


def _some(names: Sequence[str]) -> Text:
    return first_names(names, _MOST_NAMED)


def _branches(drawn: Sequence[Group], parent_id: int | None) -> list[Branch]:
    return [
        Branch(
            group.name,
            Text(counted(len(group.members), "member"), f"{len(group.members)} 名成员") if group.members else "",
            _some(group.members),
            [Button(Text("Open", "打开"), command_line("group show", group.name))],
            _branches(drawn, group.id),
        )
        for group in drawn
        if group.parent_id == parent_id
    ]


async def _membership(call: Call, name: str) -> Result:
    group = await groups.get(call.db, name)
    count = len(group.members)
    return Result(
        Text(f"“{group.name}” now has {counted(count, 'member')}.", f"“{group.name}”现有 {count} 名成员。"),
        {"group": group.name, "members": group.members},
        tone="success",
        buttons=[Button(_ADD_MEMBER, command_line("group add", group.name))],
    )

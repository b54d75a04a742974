"""/sso: which account and which groups a provider's user gets."""

from typing import Annotated

from sparkx.access import groups, users
from sparkx.access.sso import accounts, provider
from sparkx.commands.call import Call
from sparkx.commands.common import USER, GroupName, Page, PageNumber, UserName
from sparkx.commands.events import Button, Confirm, Result, Row, Table
from sparkx.commands.key_bounds import refuse_limited_key
from sparkx.commands.key_fields import moment_text
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.sso import CLAIMED, commands
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

_SUBJECT = Text("Subject", "主体标识")
_LONGEST = 255
_NOBODY = Text("Nobody has logged in by single sign-on yet.", "还没有人通过单点登录进入。")
_WHY_WAITING = Text(
    "People may choose their own name at the provider. Make sure who someone is before you link them to an account,"
    " or give them a new one with /user create.",
    "身份提供方处的名称可能由本人填写。关联到现有账号前请核实身份，或用 /user create 为其新建账号。",
)

Subject = Annotated[str, Ask(_SUBJECT, Text("The provider's id for the person", "此人在身份提供方的 ID"))]
Claimed = Annotated[str, Ask(CLAIMED, Text("Exactly as the claim has it", "须与声明中的写法完全一致"))]


@commands.verb(
    "users", Text("List who is linked, and who waits", "列出已关联和待关联的用户"), role="admin", changes=False
)
async def list_users(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await accounts.identities(call.db, await provider.get(call.db))
    shown = Page.of(call, page, len(every), "sso users")
    found = every[shown.rows]
    columns = [USER, Text("Name at the provider", "身份提供方处的名称"), _SUBJECT, Text("Last seen", "最近登录")]
    return Result(
        _WHY_WAITING if any(each.user is None for each in found) else "" if every else _NOBODY,
        {"users": [{"user": each.user, "subject": each.subject, "name": each.claimed_name} for each in found]},
        title=Text("Single sign-on users", "单点登录用户"),
        tables=[Table(columns, [_row(each) for each in found])] if found else [],
        buttons=shown.buttons,
    )


@commands.verb("link", Text("Let a provider's user into an account", "将身份提供方的用户关联到账号"), role="admin")
async def link(call: Call, subject: Subject, name: UserName) -> Result:
    await refuse_limited_key(call)
    user = await users.get(call.db, name)
    await accounts.link(call.db, await provider.get(call.db), _checked(subject), user)
    return Result(
        Text(f"“{subject}” now logs in as “{user.name}”.", f"“{subject}”今后将以“{user.name}”的身份登录。"),
        {"user": user.name, "subject": subject},
        tone="success",
    )


@commands.verb("unlink", Text("Take single sign-on from an account", "解除账号的单点登录关联"), role="admin")
async def unlink(call: Call, name: UserName, *, yes: Yes = False) -> Result | Confirm:
    present, user = await provider.get(call.db), await users.get(call.db, name)
    if not yes:
        return call.confirm(
            Text(
                f"Unlink “{user.name}”? They are logged out, and lose the groups that the provider gave.",
                f"要解除“{user.name}”的关联吗？其将退出登录，并失去身份提供方给予的用户组。",
            )
        )
    await accounts.unlink(call.db, present, user, by=call.principal)
    return Result(Text(f"Unlinked “{user.name}”.", f"已解除“{user.name}”的关联。"), {"user": user.name}, tone="success")


@commands.verb(
    "map", Text("Map a provider's group to a group here", "将身份提供方的用户组映射到本地用户组"), role="admin"
)
async def map_group(call: Call, claimed: Claimed, group: GroupName) -> Result:
    await provider.get(call.db)
    found = await groups.get(call.db, group)
    await accounts.map_group(call.db, _checked(claimed), found)
    return Result(
        Text(
            f"People in “{claimed}” join “{found.name}” at their next login.",
            f"“{claimed}”中的人将在下次登录时加入“{found.name}”。",
        ),
        {"claimed": claimed, "group": found.name},
        tone="success",
    )


@commands.verb("unmap", Text("Undo a group's mapping", "取消用户组映射"), role="admin")
async def unmap_group(call: Call, claimed: Claimed, group: GroupName) -> Result:
    found = await groups.get(call.db, group)
    await accounts.unmap_group(call.db, claimed, found)
    return Result(
        Text(
            f"“{claimed}” no longer gives “{found.name}”. People leave it at their next login.",
            f"“{claimed}”不再对应“{found.name}”。相关用户将在下次登录时退出该组。",
        ),
        {"claimed": claimed, "group": found.name},
        tone="success",
    )


def _row(identity: accounts.Identity) -> Row:
    cells = [identity.claimed_name, identity.subject, moment_text(identity.seen_at)]
    if identity.user is None:
        button = Button(Text("Link", "关联"), command_line("sso link", identity.subject), "primary")
        return Row([Text("Waiting", "待关联"), *cells], [button], "warning")
    return Row([identity.user, *cells], [Button(Text("Unlink", "解除关联"), command_line("sso unlink", identity.user))])


def _checked(value: str) -> str:
    if not 0 < len(value) <= _LONGEST:
        raise InvalidInput(
            Text(
                f"Give the provider's own value, of 1 to {_LONGEST} characters.",
                f"请填写身份提供方给出的值，长度为 1 到 {_LONGEST} 个字符。",
            )
        )
    return value

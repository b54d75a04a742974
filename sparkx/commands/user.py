"""/user: accounts, roles and passwords."""

from dataclasses import asdict, replace
from typing import Annotated

from sparkx.access import keys, passwords, quotas, users
from sparkx.access.principal import ROLE_LABELS, Role
from sparkx.commands.call import Call
from sparkx.commands.common import NAME, ROLE, STATUS, NewName, Page, PageNumber, UserName
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table
from sparkx.commands.key_bounds import refuse_limited_key
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.quota import QUOTA, DailyCalls, DailyTokens, changed_quota, described, quota_fields
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, joined

commands = Noun("user", Text("Users and roles", "用户与角色"), "user")

UserRole = Annotated[Role, Ask(ROLE, labels=ROLE_LABELS)]
Password = Annotated[
    str, Ask(Text("Password", "密码"), Text("Leave empty for a random one", "留空则随机生成"), secret=True)
]

_SHOWN_ONCE = Text("Copy the password now: it is shown only once.", "请立即复制密码，它只显示这一次。")
_STILL_DISABLED = Text(
    "The account is disabled, and /user enable lets it in again.", "该账号已停用，可用 /user enable 重新启用。"
)
_KEYS_STAY = Text("Their API keys still work; /key lists them.", "其 API 密钥仍然有效，可用 /key 查看。")


@commands.verb("list", Text("List users", "列出用户"), role="admin", changes=False)
async def list_users(call: Call, *, page: PageNumber | None = None) -> Result:
    everyone = await users.everyone(call.db)
    shown = Page.of(call, page, len(everyone), "user list")
    found = everyone[shown.rows]
    return Result(
        "",
        {"users": [{"name": u.name, "role": u.role, "active": u.active, "groups": u.groups} for u in found]},
        title=Text("Users", "用户"),
        tables=[Table([NAME, ROLE, Text("Groups", "用户组"), QUOTA, STATUS], [_row(user) for user in found])],
        buttons=[
            *shown.buttons,
            Button(Text("New user", "新建用户"), "user create", "primary"),
            Button(Text("Import", "导入"), "user import"),
            Button(Text("Visitors", "访客"), "user visitors"),
            Button(Text("All /user commands", "全部 /user 命令"), "help user"),
        ],
    )


@commands.verb("create", Text("Create a user", "新建用户"), role="admin")
async def create(call: Call, name: NewName, *, role: UserRole = "member", password: Password = "") -> Result:
    await refuse_limited_key(call)
    generated = None if password else passwords.random_password()
    user = await users.create(call.db, name, role, generated or password)
    created = Text(f"Created the {role} “{user.name}”.", f"已创建{ROLE_LABELS[role].zh}“{user.name}”。")
    return Result(
        joined([created, _SHOWN_ONCE]) if generated else created,
        {"user": user.name, "role": role, "password": generated},
        tone="success",
        secret=generated,
    )


@commands.verb("set", Text("Set a user's role and daily quota", "设置用户的角色和每日配额"), role="admin")
async def set_user(
    call: Call,
    name: UserName,
    *,
    role: UserRole | None = None,
    daily_tokens: DailyTokens | None = None,
    daily_calls: DailyCalls | None = None,
) -> Result | Form:
    user = await users.get(call.db, name)
    quota = quotas.Quota(user.daily_tokens, user.daily_calls)
    sets_quota = daily_tokens is not None or daily_calls is not None
    if not (role or sets_quota) and call.door == "chat":
        form = await commands.verbs["set"].form(call, {"role": user.role})
        roles = [replace(field, required=True) for field in form.fields if field.name == "role"]
        return Form(user.name, call.line, [*roles, *quota_fields(quota)])
    quota = await changed_quota(call, quota, {"daily_tokens": daily_tokens, "daily_calls": daily_calls})
    if role and role != user.role:
        await users.update(call.db, user, role=role)
    if sets_quota:
        await quotas.save(call.db, quota, user.principal)
    role, limits = role or user.role, described(quota.daily_tokens, quota.daily_calls)
    return Result(
        Text(
            f"“{user.name}” has the {role} role. Daily quota: {limits.en}",
            f"“{user.name}”的角色为{ROLE_LABELS[role].zh}。每日配额：{limits.zh}",
        ),
        {"user": user.name, "role": role} | asdict(quota),
        tone="success",
    )


@commands.verb("disable", Text("Stop a user's logins and keys", "停用用户的登录和密钥"), role="admin")
async def disable(call: Call, name: UserName) -> Result:
    user = await users.get(call.db, name)
    await users.update(call.db, user, active=False)
    return Result(Text(f"Disabled “{user.name}”.", f"已停用“{user.name}”。"), {"user": user.name}, tone="success")


@commands.verb("enable", Text("Let a disabled user in again", "重新启用用户"), role="admin")
async def enable(call: Call, name: UserName) -> Result:
    user = await users.get(call.db, name)
    await users.update(call.db, user, active=True)
    return Result(Text(f"Enabled “{user.name}”.", f"已启用“{user.name}”。"), {"user": user.name}, tone="success")


@commands.verb("reset-password", Text("Give a user a new password", "重置用户密码"), role="admin")
async def reset_password(call: Call, name: UserName, *, password: Password = "", yes: Yes = False) -> Result | Confirm:
    await refuse_limited_key(call)
    user = await users.get(call.db, name)
    # In the chat this is one click away, and it logs the user out.
    if call.door == "chat" and not yes and not password:
        return call.confirm(
            Text(f"Give “{user.name}” a new password and log them out?", f"要重置“{user.name}”的密码并使其退出登录吗？")
        )
    generated = None if password else passwords.random_password()
    await users.set_password(call.db, user.id, generated or password, by=call.principal)
    said = [Text(f"“{user.name}” has a new password.", f"“{user.name}”的密码已重置。")]
    said += [_SHOWN_ONCE] if generated else []
    if not user.active:
        said.append(_STILL_DISABLED)
    elif any(key.user == user.name for key in await keys.visible_to(call.db, user.principal)):
        said.append(_KEYS_STAY)
    return Result(
        joined(said),
        {"user": user.name, "password": generated},
        tone="success",
        secret=generated,
    )


def _row(user: users.User) -> Row:
    switch = (Text("Disable", "停用"), "user disable") if user.active else (Text("Enable", "启用"), "user enable")
    reset = (Text("Reset password", "重置密码"), "user reset-password")
    actions = [(Text("Role and quota", "角色与配额"), "user set"), reset, switch]
    status = Text("Active", "正常") if user.active else Text("Disabled", "已停用")
    quota = described(user.daily_tokens, user.daily_calls)
    return Row(
        [user.name, ROLE_LABELS[user.role], joined(user.groups, ", ", "、"), quota, status],
        [Button(label, command_line(command, user.name)) for label, command in actions],
        "plain" if user.active else "warning",
    )

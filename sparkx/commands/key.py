"""/key: API keys. A key acts with the rights of its user."""

from sparkx.access import keys, users
from sparkx.access.principal import Principal
from sparkx.commands.call import Call
from sparkx.commands.common import NAME, USER, NewName, Page, PageNumber, UserName
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Yes
from sparkx.commands.quota import QUOTA, DailyCalls, DailyTokens, described, refuse_limited_key, set_quota
from sparkx.commands.registry import Noun
from sparkx.core.errors import Forbidden
from sparkx.core.text import Text

commands = Noun("key", Text("API keys", "API 密钥"), "key-round")


@commands.verb("list", Text("List API keys", "列出 API 密钥"), role="member", changes=False)
async def list_keys(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await keys.visible_to(call.db, call.principal)
    shown = Page.of(call, page, len(every), "key list")
    rows = [_row(call, key) for key in every[shown.rows]]
    columns = [NAME, USER, Text("Begins with", "前缀"), QUOTA, Text("Created", "创建日期")]
    empty = Text(
        "There are no keys yet. A key lets a program use SparkX as you.",
        "还没有密钥。程序可凭密钥以您的身份使用 SparkX。",
    )
    return Result(
        "" if every else empty,
        {"keys": [{"name": key.name, "user": key.user, "prefix": key.prefix} for key in every[shown.rows]]},
        title=Text("API keys", "API 密钥"),
        tables=[Table(columns, rows)] if rows else [],
        buttons=[*shown.buttons, Button(Text("New key", "新建密钥"), "key create", "primary")],
    )


@commands.verb("create", Text("Create an API key", "新建 API 密钥"), role="member")
async def create(call: Call, name: NewName, *, user: UserName | None = None) -> Result:
    owner = await _owner(call, user)
    await refuse_limited_key(call)
    key = await keys.create(call.db, owner, name)
    return Result(
        Text(
            f"Created the key “{name}” for {owner.name}. Copy it now: it is shown only once.",
            f"已为 {owner.name} 创建密钥“{name}”。请立即复制，它只显示这一次。",
        ),
        {"key": key, "name": name, "user": owner.name},
        tone="success",
        secret=key,
    )


@commands.verb("set", Text("Set a key's daily quota", "设置密钥的每日配额"), role="admin")
async def set_key(
    call: Call,
    name: NewName,
    *,
    user: UserName | None = None,
    daily_tokens: DailyTokens | None = None,
    daily_calls: DailyCalls | None = None,
) -> Result | Form:
    owner = await _owner(call, user)
    return await set_quota(call, owner, name, {"daily_tokens": daily_tokens, "daily_calls": daily_calls})


@commands.verb("revoke", Text("Revoke an API key", "吊销 API 密钥"), role="member")
async def revoke(call: Call, name: NewName, *, user: UserName | None = None, yes: Yes = False) -> Result | Confirm:
    owner = await _owner(call, user)
    if not yes:
        return call.confirm(
            Text(
                f"Revoke the key “{name}”? Programs that use it stop working.",
                f"要吊销密钥“{name}”吗？使用它的程序将无法继续访问。",
            )
        )
    await keys.revoke(call.db, owner, name)
    return Result(Text(f"Revoked “{name}”.", f"已吊销“{name}”。"), {"name": name, "user": owner.name}, tone="success")


def _row(call: Call, key: keys.Key) -> Row:
    buttons = [Button(Text("Revoke", "吊销"), command_line("key revoke", key.name, user=key.user), "danger")]
    if call.principal.is_admin:
        buttons.insert(0, Button(Text("Quota", "配额"), command_line("key set", key.name, user=key.user)))
    quota = described(key.daily_tokens, key.daily_calls)
    return Row([key.name, key.user, f"{key.prefix}…", quota, f"{key.created_at:%Y-%m-%d}"], buttons)


async def _owner(call: Call, name: str | None) -> Principal:
    if name is None or name.lower() == call.principal.name.lower():
        return call.principal
    if not call.principal.is_admin:
        raise Forbidden(
            Text(
                "Only an admin can manage another user's keys. Leave out --user.",
                "只有管理员可以管理他人的密钥。请去掉 --user。",
            )
        )
    return (await users.get(call.db, name)).principal

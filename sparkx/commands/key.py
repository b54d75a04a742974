"""/key: API keys. A key acts with the rights of its user."""

from collections.abc import Collection
from dataclasses import asdict, replace

from sparkx.access import keys, quotas, users
from sparkx.access.principal import Principal
from sparkx.commands.call import Call
from sparkx.commands.common import NAME, USER, NewName, Page, PageNumber, UserName
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table
from sparkx.commands.key_bounds import check_changed_key, check_new_key
from sparkx.commands.key_fields import (
    EXPIRES,
    PER_MINUTE,
    SCOPES,
    ChangedExpiry,
    Expiry,
    PerMinute,
    Scopes,
    has_passed,
    limits_data,
    limits_fields,
    limits_rows,
    moment_text,
    typed_limits,
)
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Yes
from sparkx.commands.quota import QUOTA, DailyCalls, DailyTokens, changed_quota, described, quota_fields
from sparkx.commands.registry import Noun
from sparkx.core.errors import Forbidden
from sparkx.core.names import checked_name
from sparkx.core.text import Text

commands = Noun("key", Text("API keys", "API 密钥"), "key-round")


@commands.verb("list", Text("List API keys", "列出 API 密钥"), role="member", changes=False)
async def list_keys(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await keys.visible_to(call.db, call.principal)
    shown = Page.of(call, page, len(every), "key list")
    rows = [_row(key) for key in every[shown.rows]]
    columns = [NAME, USER, Text("Begins with", "前缀"), Text("Created", "创建日期"), EXPIRES, PER_MINUTE, QUOTA, SCOPES]
    empty = Text(
        "There are no keys yet. A key lets a program use SparkX as you.",
        "还没有密钥。程序可凭密钥以您的身份使用 SparkX。",
    )
    return Result(
        "" if every else empty,
        {
            "keys": [
                {"name": k.name, "user": k.user, "prefix": k.prefix} | limits_data(k.limits) for k in every[shown.rows]
            ]
        },
        title=Text("API keys", "API 密钥"),
        tables=[Table(columns, rows, listed=True)] if rows else [],
        buttons=[*shown.buttons, Button(Text("New key", "新建密钥"), "key create", "primary")],
    )


@commands.verb("create", Text("Create an API key", "新建 API 密钥"), role="member")
async def create(
    call: Call,
    name: NewName,
    *,
    user: UserName | None = None,
    scopes: Scopes | None = None,
    expires: Expiry | None = None,
    per_minute: PerMinute | None = None,
) -> Result:
    owner = await _owner(call, user)
    given = typed_limits(scopes, expires, per_minute)
    limits = replace(call.key.limits.handed_down() if call.key else keys.Limits(), **given)
    await check_new_key(call, limits)
    async with call.db.transaction() as tx:
        secret = await keys.create(tx, owner, name)
        key = await keys.get(tx, owner, checked_name(name))
        await keys.limit(tx, key, limits, _admins_own(call, owner, limits, given))
    return Result(
        Text(
            f"Created the key “{key.name}” for {owner.name}. Copy it now: it is shown only once.",
            f"已为 {owner.name} 创建密钥“{key.name}”。请立即复制，它只显示这一次。",
        ),
        {"key": secret, "name": key.name, "user": owner.name} | limits_data(limits),
        tone="success",
        tables=[Table([], [*limits_rows(limits), *_address_rows(call)])],
        secret=secret,
    )


@commands.verb(
    "set",
    Text("Set a key's scopes, expiry, rate limit and quota", "设置密钥的权限范围、有效期、频率和配额"),
    role="member",
)
async def set_key(
    call: Call,
    name: NewName,
    *,
    user: UserName | None = None,
    scopes: Scopes | None = None,
    expires: ChangedExpiry | None = None,
    per_minute: PerMinute | None = None,
    daily_tokens: DailyTokens | None = None,
    daily_calls: DailyCalls | None = None,
) -> Result | Form:
    owner = await _owner(call, user)
    title = Text(f"Limits of the key “{name}”", f"密钥“{name}”的限制")
    is_changing = any(each is not None for each in (scopes, expires, per_minute, daily_tokens, daily_calls))
    async with call.db.transaction() as tx:
        key = await keys.get(tx, owner, name)
        limits, quota = key.limits, quotas.Quota(key.daily_tokens, key.daily_calls)
        if is_changing:
            # A form sends back the expiry that it showed, which lacks its seconds.
            given = typed_limits(scopes, None if expires == moment_text(key.expires_at) else expires, per_minute)
            changes = {field: value for field, value in given.items() if value != getattr(limits, field)}
            limits = replace(limits, **changes)
            await check_changed_key(call, key, limits)
            quota = await changed_quota(call, quota, {"daily_tokens": daily_tokens, "daily_calls": daily_calls})
            kept = set(key.set_by_admin) - set(changes if call.principal.is_admin else ())
            await keys.limit(tx, key, limits, kept | _admins_own(call, owner, limits, changes))
            await quotas.save(tx, quota, owner, name)
        elif call.door == "chat":
            return Form(
                title, call.line, limits_fields(limits) + (quota_fields(quota) if call.principal.is_admin else [])
            )
    return Result(
        "",
        {"user": owner.name, "name": name} | limits_data(limits) | asdict(quota),
        title=title,
        tone="success" if is_changing else "plain",
        tables=[Table([], [*limits_rows(limits), Row([QUOTA, described(quota.daily_tokens, quota.daily_calls)])])],
    )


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


def _row(key: keys.Key) -> Row:
    buttons = [
        Button(Text("Limits", "限制"), command_line("key set", key.name, user=key.user)),
        Button(Text("Revoke", "吊销"), command_line("key revoke", key.name, user=key.user), "danger"),
    ]
    scopes, expiry, rate = (row.cells[1] for row in limits_rows(key.limits))
    quota = described(key.daily_tokens, key.daily_calls)
    cells = [key.name, key.user, f"{key.prefix}…", f"{key.created_at:%Y-%m-%d}", expiry, rate, quota, scopes]
    return Row(cells, buttons, "warning" if has_passed(key.expires_at) else "plain")


def _admins_own(call: Call, owner: Principal, limits: keys.Limits, fields: Collection[str]) -> set[str]:
    """Those of the fields that are an admin's limit on someone else. No expiry is no limit."""
    return set() if owner.id == call.principal.id else {each for each in fields if getattr(limits, each) is not None}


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


def _address_rows(call: Call) -> list[Row]:
    address = call.services.settings.address
    return [
        Row([Text("For OpenAI's clients", "OpenAI 客户端地址"), f"{address}/v1"]),
        Row([Text("For MCP clients", "MCP 客户端地址"), f"{address}/mcp"]),
    ]

"""A key's limits would mean nothing if the key, or the user whom an admin limited, could get round them."""

from collections.abc import Collection

from sparkx.access.keys import USUAL_PER_MINUTE, Key, Limits
from sparkx.commands.call import Call
from sparkx.conversations import usage
from sparkx.core.errors import Forbidden
from sparkx.core.text import Text, joined

_NAMES = {
    "scopes": Text("scopes", "权限范围"),
    "expires_at": Text("expiry", "有效期"),
    "per_minute": Text("rate limit", "频率限制"),
}


async def check_new_key(call: Call, limits: Limits) -> None:
    # Two keys would have twice the quota, or twice the rate, of one.
    await refuse_key_with_quota(call)
    if call.key is None:
        return
    if call.key.per_minute < USUAL_PER_MINUTE:
        raise Forbidden(
            Text(
                "A key that has a lowered rate limit cannot create or widen keys. Do it in the chat.",
                "调低了频率限制的密钥不能创建或放宽密钥。请在聊天中操作。",
            )
        )
    if beyond := limits.beyond(call.key.limits):
        named = _named(beyond)
        raise Forbidden(
            Text(
                f"A key cannot give a key more than its own {named.en}. Do it in the chat.",
                f"密钥不能授予超出其自身{named.zh}的权限。请在聊天中操作。",
            )
        )


async def check_changed_key(call: Call, key: Key, limits: Limits) -> None:
    """Whoever may change a key may narrow it."""
    widened = limits.beyond(key.limits)
    if not call.principal.is_admin and (lifted := widened.intersection(key.set_by_admin)):
        named = _named(lifted)
        raise Forbidden(
            Text(
                f"An admin set this key's {named.en}, so you can only narrow that. Ask an admin.",
                f"此密钥的{named.zh}由管理员设定，您只能收紧。如需放宽，请联系管理员。",
            )
        )
    if widened:
        # All of its limits count: a scope that is added to a key with no expiry would outlast the key that gave it.
        await check_new_key(call, limits)


async def refuse_key_with_quota(call: Call) -> None:
    if await _has_quota(call):
        raise Forbidden(
            Text(
                "A key that has a quota cannot create or widen keys, or change quotas. Do it in the chat.",
                "设有配额的密钥不能创建或放宽密钥，也不能修改配额。请在聊天中操作。",
            )
        )


async def refuse_limited_key(call: Call) -> None:
    """For a command that gives out a way to log in, since a login has none of a key's limits."""
    if call.key and (Limits().beyond(call.key.limits) or await _has_quota(call)):
        raise Forbidden(
            Text(
                "A key with fewer scopes, an expiry, a lowered rate limit or a quota cannot set passwords or single"
                " sign-on. Do it in the chat or the shell.",
                "缩小了权限范围，或设有有效期、较低频率限制或配额的密钥，不能设置密码或单点登录。请在聊天或终端中操作。",
            )
        )


async def _has_quota(call: Call) -> bool:
    return call.principal.key_id is not None and any(
        each.key_id for each in await usage.allowances(call.db, call.principal)
    )


def _named(fields: Collection[str]) -> Text:
    return joined((label for name, label in _NAMES.items() if name in fields), " and ", "和")

"""/sso: single sign-on, and its provider."""

from dataclasses import asdict, replace
from typing import Annotated, Any

from sparkx.access.sso import accounts, provider
from sparkx.access.sso.discovery import discover
from sparkx.access.sso.provider import CALLBACK_PATH, NewUsers, OtherGroups, Provider
from sparkx.commands.call import Call
from sparkx.commands.common import GROUP, key_from_environment
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table
from sparkx.commands.key_bounds import refuse_limited_key
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput
from sparkx.core.names import checked_name
from sparkx.core.text import Text

commands = Noun("sso", Text("Single sign-on", "单点登录"), "log-in")

CLAIMED = Text("Group at the provider", "身份提供方的用户组")

_ASKS = {
    "issuer": Ask(
        Text("Issuer", "颁发者"),
        Text("Such as https://id.example.com/realms/staff", "如 https://id.example.com/realms/staff"),
    ),
    "client_id": Ask(Text("Client ID", "客户端 ID")),
    "secret": Ask(
        Text("Client secret", "客户端密钥"),
        Text("Empty keeps the present one. A public client has none", "留空则沿用现有密钥。公共客户端没有密钥"),
        secret=True,
    ),
    "label": Ask(Text("Name on the button", "按钮上的名称")),
    "new_users": Ask(
        Text("New people", "新用户"),
        labels={
            "create": Text("Get a member's account", "自动获得成员账号"),
            "wait": Text("Wait for an admin to link them", "等待管理员关联"),
        },
    ),
    "scopes": Ask(Text("Scopes", "授权范围")),
    "name_claim": Ask(Text("Claim with the name", "用户名所在的声明")),
    "groups_claim": Ask(Text("Claim with the groups", "用户组所在的声明")),
    "other_groups": Ask(
        Text("Groups that are not mapped", "未映射的用户组"),
        labels={
            "ignore": Text("Are ignored", "忽略"),
            "match": Text("Give the group of the same name", "对应同名用户组"),
        },
    ),
}
_FOLDED = ("scopes", "name_claim", "groups_claim", "other_groups")
_VARIABLE = Ask(Text("Variable that holds the secret", "存放密钥的环境变量"), in_form=False)
_NONE_YET = Text(
    "Single sign-on is off. With it, people log in through your company's OpenID Connect provider.",
    "单点登录未开启。开启后，大家可通过公司的 OpenID Connect 身份提供方登录。",
)
_SAVED = Text("Saved. The login page has its button now.", "已保存，登录页面上已显示该按钮。")


@commands.verb("list", Text("Show how single sign-on is set up", "查看单点登录设置"), role="admin", changes=False)
async def show(call: Call) -> Result:
    if present := await provider.find(call.db):
        return await _card(call, present)
    buttons = [Button(Text("Set up", "设置"), "sso set", "primary")]
    return Result(_NONE_YET, {"issuer": None, "redirect_uri": _redirect_uri(call)}, commands.summary, buttons=buttons)


@commands.verb("set", Text("Set up or change the provider", "设置或更改身份提供方"), role="admin")
async def set_provider(
    call: Call,
    *,
    issuer: Annotated[str, _ASKS["issuer"]] | None = None,
    client_id: Annotated[str, _ASKS["client_id"]] | None = None,
    secret: Annotated[str, _ASKS["secret"]] | None = None,
    key_env: Annotated[str, _VARIABLE] | None = None,
    label: Annotated[str, _ASKS["label"]] | None = None,
    new_users: Annotated[NewUsers, _ASKS["new_users"]] | None = None,
    scopes: Annotated[str, _ASKS["scopes"]] | None = None,
    name_claim: Annotated[str, _ASKS["name_claim"]] | None = None,
    groups_claim: Annotated[str, _ASKS["groups_claim"]] | None = None,
    other_groups: Annotated[OtherGroups, _ASKS["other_groups"]] | None = None,
) -> Result | Form:
    await refuse_limited_key(call)
    before = await provider.find(call.db)
    typed: dict[str, Any] = {
        "issuer": issuer,
        "client_id": client_id,
        "label": label and checked_name(label),
        "new_users": new_users,
        "scopes": scopes and " ".join(dict.fromkeys(["openid", *scopes.replace(",", " ").split()])),
        "name_claim": name_claim,
        "groups_claim": groups_claim,
        "other_groups": other_groups,
    }
    given = {name: value for name, value in typed.items() if value}
    after = replace(before or Provider("", ""), **given)
    secret = key_from_environment(call, key_env) if key_env else secret
    is_whole = after.issuer and after.client_id
    if call.door == "chat" and not (is_whole and (given or secret)):
        return await _form(call, after)
    if not is_whole:
        raise InvalidInput(Text("Give --issuer and --client-id.", "请提供 --issuer 和 --client-id。"))
    after = replace(after, issuer=(await discover(after.issuer)).issuer)
    if secret:
        after = replace(after, encrypted_secret=call.services.secrets.encrypt(secret.strip()))
    elif before and (before.issuer, before.client_id) != (after.issuer, after.client_id):
        # A stored secret is never sent to another provider.
        after = replace(after, encrypted_secret=None)
    async with call.db.transaction() as tx:
        if before and before.issuer != after.issuer:
            await accounts.part_from(tx, before, by=call.principal)
        await provider.save(tx, after)
    return replace(await _card(call, after), text=_SAVED, tone="success")


@commands.verb("delete", Text("Turn single sign-on off", "关闭单点登录"), role="admin")
async def delete(call: Call, *, yes: Yes = False) -> Result | Confirm:
    present = await provider.get(call.db)
    if not yes:
        return call.confirm(
            Text(
                "Turn single sign-on off? Its users are logged out, and then need a password. Their accounts stay.",
                "要关闭单点登录吗？相关用户将退出登录，之后需要密码才能登录。其账号会保留。",
            )
        )
    async with call.db.transaction() as tx:
        await accounts.part_from(tx, present, by=call.principal)
        await provider.remove(tx)
    return Result(Text("Single sign-on is off.", "单点登录已关闭。"), {"issuer": None}, tone="success")


async def _form(call: Call, shown: Provider) -> Form:
    command, values = commands.verbs["set"], asdict(shown)
    form, address = await command.form(call, values), _redirect_uri(call)
    fields = [replace(each, required=each.name != "secret", folded=each.name in _FOLDED) for each in form.fields]
    text = Text(
        f"Register SparkX with the provider first, with this redirect address: {address}",
        f"请先在身份提供方注册 SparkX，回调地址为：{address}",
    )
    return replace(form, fields=fields, text=text)


async def _card(call: Call, present: Provider) -> Result:
    values = {name: value for name, value in asdict(present).items() if name in _ASKS}
    mapped, people = await accounts.mapped_groups(call.db), await accounts.identities(call.db, present)
    waiting, has_secret = sum(each.user is None for each in people), present.encrypted_secret is not None
    secret = Text("Stored encrypted", "已加密保存") if has_secret else Text("None: a public client", "无（公共客户端）")
    shown = values | {"secret": secret}
    rows = [Row([ask.label, ask.labels.get(shown[name], shown[name])]) for name, ask in _ASKS.items()]
    rows.append(Row([Text("Redirect address", "回调地址"), _redirect_uri(call)]))
    pairs = [Row(pair, [Button(Text("Remove", "移除"), command_line("sso unmap", *pair), "danger")]) for pair in mapped]
    data = values | {"has_secret": has_secret, "redirect_uri": _redirect_uri(call), "waiting": waiting}
    users = Text(f"Users ({waiting} waiting)", f"用户（{waiting} 人待关联）") if waiting else Text("Users", "用户")
    return Result(
        "",
        data | {"groups": [{"claimed": claimed, "group": group} for claimed, group in mapped]},
        title=commands.summary,
        tables=[Table([], rows), *([Table([CLAIMED, GROUP], pairs)] if pairs else [])],
        buttons=[
            Button(users, "sso users", "primary" if waiting else "plain"),
            Button(Text("Map a group", "映射用户组"), "sso map"),
            Button(Text("Change", "更改"), "sso set"),
            Button(Text("Turn off", "关闭"), "sso delete", "danger"),
        ],
    )


def _redirect_uri(call: Call) -> str:
    return call.services.settings.address + CALLBACK_PATH

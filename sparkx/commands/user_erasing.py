"""/user erase, and the same for visitors."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Annotated

from sparkx.access import users
from sparkx.commands.audit_names import Erased, strike_out
from sparkx.commands.call import Call
from sparkx.commands.common import PAGE_SIZE, Page, PageNumber, UserName, moment
from sparkx.commands.events import Button, Confirm, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.user import commands
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, counted, joined
from sparkx.operations import erasing
from sparkx.operations.erasing import Personal, Visitor

_NO_VISITORS = Text(
    "There are no visitors yet. /widget create puts an agent on a web site for them.",
    "还没有访客。可用 /widget create 把智能体放到网站上供访客使用。",
)
_ID = Text("Visitor's id", "访客标识")
_VIA = Text("Came by", "来源")
_IN_THE_LOG = Text("The audit log", "审计日志")
_USAGE = Row([Text("Usage", "用量"), Text("Counts of tokens and costs, with no name", "词元数和费用，不含姓名")])
_KINDS = {
    "kbs": Text("Knowledge bases", "知识库"),
    "agents": Text("Agents", "智能体"),
    "skills": Text("Skills", "技能"),
    "test_sets": Text("Test sets", "测试集"),
    "sources": Text("Sources, which sync no more until they are added anew", "来源（重新添加之前不再同步）"),
}
_SHARED_STAYS = Text(
    "What they added to knowledge bases and agents stays, and admins can manage all that they owned.",
    "其添加到知识库和智能体中的内容会保留，其拥有的各项均可由管理员管理。",
)

VisitorId = Annotated[str, Ask(_ID)]
Via = Annotated[str, Ask(_VIA, Text("widget/NAME or app/USER/KEY", "widget/名称 或 app/用户/密钥"))]


@commands.verb("erase", Text("Erase a user and everything personal", "清除用户及其全部个人数据"), role="admin")
async def erase(call: Call, name: UserName, *, yes: Yes = False) -> Result | Confirm:
    user = await users.get(call.db, name)
    erasing.check_erasable(user, call.principal)
    personal, owned = await erasing.personal(call.db, user.id), await erasing.owned(call.db, user)
    if not yes:
        return call.confirm(joined([_question(user.name, personal), _SHARED_STAYS]))
    alias = erasing.alias_of(user.id)
    async with erasing.erasing_user(call.db, call.services.blobs, user) as tx:
        await strike_out(tx, Erased(user.name, alias))
    return Result(
        joined([_erased(user.name, personal), _SHARED_STAYS]),
        {"user": user.name, "alias": alias, "erased": asdict(personal), "kept": owned},
        tone="success",
        tables=[_kept(_owned_rows(owned), alias)],
        audited_as=command_line("user erase", alias),
    )


@commands.verb(
    "visitors",
    Text("List widgets' guests and applications' end users", "列出挂件的访客和应用的终端用户"),
    role="admin",
    changes=False,
)
async def list_visitors(call: Call, *, via: Via | None = None, page: PageNumber | None = None) -> Result:
    total = await erasing.count_visitors(call.db, via)
    shown = Page.of(call, page, total, command_line("user visitors", via=via))
    found = await erasing.find_visitors(call.db, via, None, shown.rows)
    rows = [
        Row(
            [each.external_id, each.realm, moment(each.created_at)],
            [
                Button(
                    Text("Erase", "清除"),
                    command_line("user erase-visitor", each.external_id, via=each.realm),
                    "danger",
                )
            ],
        )
        for each in found
    ]
    return Result(
        Text(counted(total, "visitor"), f"{total} 位访客") if total else _NO_VISITORS,
        {"total": total, "visitors": [_data(each) for each in found]},
        Text("Visitors", "访客"),
        tables=[Table([_ID, _VIA, Text("First seen", "首次访问")], rows)] if rows else [],
        buttons=[*shown.buttons, *[Button(Text("Erase by id", "按标识清除"), "user erase-visitor")] * bool(total)],
    )


@commands.verb("erase-visitor", Text("Erase a guest or an end user", "清除一位访客或终端用户"), role="admin")
async def erase_visitor(call: Call, id: VisitorId, *, via: Via | None = None, yes: Yes = False) -> Result | Confirm:
    visitor = await _one_visitor(call, id, via)
    personal = await erasing.personal(call.db, visitor.id)
    if not yes:
        return call.confirm(_question(visitor.name, personal))
    alias = erasing.alias_of(visitor.id)
    async with erasing.erasing_visitor(call.db, call.services.blobs, visitor) as tx:
        await strike_out(tx, Erased(visitor.name, alias, visitor.external_id))
    return Result(
        _erased(visitor.external_id, personal),
        _data(visitor) | {"alias": alias, "erased": asdict(personal)},
        tone="success",
        tables=[_kept([], alias)],
        audited_as=command_line("user erase-visitor", alias),
    )


async def _one_visitor(call: Call, external_id: str, via: str | None) -> Visitor:
    found = await erasing.find_visitors(call.db, via, external_id, slice(0, PAGE_SIZE))
    if not found:
        raise NotFound(
            Text(
                f"There is no visitor “{external_id[:200]}”{' there' * bool(via)}. /user visitors lists them.",
                f"没有标识为“{external_id[:200]}”的访客。可用 /user visitors 查看。",
            )
        )
    if len(found) > 1:
        realms = joined(sorted(each.realm for each in found), ", ", "、")
        raise InvalidInput(
            Text(
                f"Several visitors have that id. Say which with --via: {realms.en}.",
                f"有多位访客使用此标识，请用 --via 指明来源：{realms.zh}。",
            )
        )
    return found[0]


def _data(visitor: Visitor) -> dict[str, object]:
    return {"id": visitor.external_id, "via": visitor.realm, "first_seen": visitor.created_at.isoformat()}


def _what(personal: Personal) -> Text:
    amounts = [
        (personal.conversations, "conversation", "个对话"),
        (personal.files, "file", "个文件"),
        (personal.keys, "key", "个密钥"),
        (personal.end_users, "end user", "位终端用户"),
    ]
    rest = Text("all their memory, traces and feedback", "全部记忆、追踪记录和反馈")
    return joined([*(Text(counted(n, en), f" {n} {zh}") for n, en, zh in amounts if n), rest], ", ", "、")


def _question(name: str, personal: Personal) -> Text:
    what = _what(personal)
    return Text(
        f"Erase “{name}” with {what.en}? This cannot be undone.", f"要清除“{name}”及其{what.zh}吗？此操作无法撤销。"
    )


def _erased(name: str, personal: Personal) -> Text:
    what = _what(personal)
    return Text(f"Erased “{name}” with {what.en}.", f"已清除“{name}”及其{what.zh}。")


def _owned_rows(owned: Mapping[str, Sequence[str]]) -> list[Row]:
    return [
        Row([_KINDS[kind], joined(names, ", ", "、")], tone="warning" if kind == "sources" else "plain")
        for kind, names in owned.items()
    ]


def _kept(rows: Sequence[Row], alias: str) -> Table:
    acts = Row([_IN_THE_LOG, Text(f"Their acts, under the name {alias}", f"其操作记录，名称改为 {alias}")])
    return Table([], [*rows, acts, _USAGE], Text("Kept", "保留的内容"))

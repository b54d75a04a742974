"""/access: why someone can or cannot see a document."""

from collections.abc import Sequence
from typing import Annotated

from sparkx.access import users
from sparkx.access.grants import Level
from sparkx.access.scope import Scope, visible
from sparkx.agents.reach import Reach, reach_of
from sparkx.commands.access_reasons import Inquiry
from sparkx.commands.call import Call
from sparkx.commands.common import DOCUMENT, UserName
from sparkx.commands.events import Result, Row, Table
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import Forbidden, InvalidInput, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, say
from sparkx.knowledge import documents
from sparkx.knowledge.documents import Document
from sparkx.storage.database import Database

commands = Noun(
    "access", Text("Why someone can or cannot see a document", "查看某人为何能或不能看到文档"), "shield-check"
)

DocumentPath = Annotated[str, Ask(DOCUMENT, Text("As hr/handbook.pdf", "格式如 hr/handbook.pdf"), rest=True)]

_NAMES_COMPARED = 2000
_MOST_NAMED = 10
_NAMED = f"""
    SELECT d.id FROM documents d JOIN knowledge_bases b ON b.id = d.kb_id
    WHERE (%(kb)s::text IS NULL OR lower(b.name) = lower(%(kb)s)) AND d.name = %(name)s AND {visible("d.kb_id", "d.id")}
"""


@commands.verb("", commands.summary, role="member", changes=False)
async def explain(call: Call, user: UserName, document: DocumentPath) -> Result:
    askers = await reach_of(call.db, call.principal)
    found = await _find(call.db, askers, document)
    is_owner = askers.own.levels.get(found.kb_id) == Level.OWNER
    if not is_owner and user.lower() != call.principal.name.lower():
        raise Forbidden(
            Text(
                f"Only an owner of “{found.kb}” may ask about other people. Name yourself, or ask one of its owners.",
                f"只有“{found.kb}”的所有者才能查询其他人。请填写您自己，或联系其所有者。",
            )
        )
    person = await users.get(call.db, user)
    reach = await reach_of(call.db, person.principal)
    directly = await _sees(call.db, reach.own, found)
    agents = [name for name, scope in reach.through.items() if await _sees(call.db, scope, found)]
    can_see = person.active and (directly or bool(agents))
    reasons = await Inquiry(call, is_owner, person, found, reach, agents).reasons()
    fixes = [] if can_see and found.enabled else [fix for each in reasons for fix in each.fixes]
    path = f"{found.kb}/{found.name}"
    return Result(
        _verdict(person.name, path, can_see, [] if directly else agents),
        {
            "user": person.name,
            "document": path,
            "can_see": can_see,
            "directly": person.active and directly,
            "through_agents": agents if person.active else [],
            "reasons": [say(each.text, call.language) for each in reasons],
            "fixes": [fix.line for fix in fixes],
        },
        tone="success" if can_see and found.enabled else "warning",
        tables=[Table([], [Row([r.topic, r.text], tone="warning" if r.hinders else "plain") for r in reasons])],
        buttons=fixes,
    )


async def _sees(db: Database, scope: Scope, document: Document) -> bool:
    return bool(await documents.by_ids(db, scope, [document.id]))


async def _find(db: Database, reach: Reach, typed: str) -> Document:
    """Among those that the asker may see, so that a hidden document and a missing one answer alike."""
    kb, _, rest = typed.replace("／", "/").partition("/")
    for wanted in ({"kb": kb, "name": rest}, {"kb": None, "name": typed}):
        found = {
            f"{each.kb}/{each.name}": each
            for scope in reach.scopes
            for each in await documents.by_ids(db, scope, await db.column(_NAMED, wanted | scope.params))
        }
        if len(found) == 1:
            return found.popitem()[1]
        if found:
            paths = joined(sorted(found)[:_MOST_NAMED], ", ", "、")
            raise InvalidInput(
                Text(
                    f"Several documents have that name. Write which: {paths.en}.",
                    f"有多个同名文档，请指明是哪一个：{paths.zh}。",
                )
            )
    known = [f"{each.kb}/{each.name}" for each in await documents.in_scope(db, reach.own, limit=_NAMES_COMPARED)]
    missing = Text(f"You can see no document named “{typed[:200]}”.", f"您看不到名为“{typed[:200]}”的文档。")
    otherwise = Text(
        "Write it as KB/NAME. If it exists, an owner of its base or an admin can look into it.",
        "请写成“知识库/名称”。如果它确实存在，可请其知识库的所有者或管理员查询。",
    )
    raise NotFound(joined([missing, did_you_mean(typed[:200], known, otherwise)]))


def _verdict(name: str, path: str, can_see: bool, only_through: Sequence[str]) -> Text:
    if not can_see:
        return Text(f"{name} cannot see “{path}”.", f"{name} 看不到“{path}”。")
    if agents := only_through and joined(only_through, ", ", "、"):
        return Text(
            f"{name} can see “{path}”, but only through {agents.en}.", f"{name} 只能通过 {agents.zh} 看到“{path}”。"
        )
    return Text(f"{name} can see “{path}”.", f"{name} 可以看到“{path}”。")

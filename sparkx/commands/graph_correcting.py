"""/graph merge and /graph split."""

from collections.abc import Sequence
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands.call import Call
from sparkx.commands.common import DOCUMENT, NAME, EditableBase
from sparkx.commands.events import Result
from sparkx.commands.graph import commands
from sparkx.commands.parameters import Ask
from sparkx.core.text import Text, joined
from sparkx.graph import correcting
from sparkx.knowledge import bases, documents

_KEPT = Text("Later extraction keeps to this.", "之后的抽取也会遵循此设置。")
_ELSEWHERE = Text("Optional: where the name means something else", "可不填：该名称另有所指的文档")


@commands.verb("merge", Text("Make several entities one", "合并实体"), role="member")
async def merge(
    call: Call,
    kb: EditableBase,
    name: Annotated[str, Ask(NAME)],
    other: Annotated[Sequence[str], Ask(Text("The same as", "等同于"))] = (),
) -> Result:
    scope, names = await call.scope(), [name, *other]
    base = await bases.get(call.db, scope, kb, Level.EDITOR)
    count, listed = await correcting.merge(call.db, scope, base.id, names), joined(names, "”, “", "”、“")
    merged = Text(f"{count} entities are now one: “{listed.en}”.", f"已将 {count} 个实体合并为一个：“{listed.zh}”。")
    return Result(joined([merged, _KEPT]), {"kb": base.name, "merged": count}, tone="success")


@commands.verb("split", Text("Make a name an entity of its own", "将名称拆分为独立实体"), role="member")
async def split(
    call: Call,
    kb: EditableBase,
    name: Annotated[str, Ask(NAME, rest=True)],
    *,
    document: Annotated[Sequence[str], Ask(DOCUMENT, _ELSEWHERE)] = (),
) -> Result:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb, Level.EDITOR)
    document_ids = [(await documents.get(call.db, scope, base, each)).id for each in document]
    await correcting.split(call.db, scope, base.id, name, document_ids)
    parted = Text(f"“{name}” is now an entity of its own.", f"“{name}”现在是独立的实体。")
    return Result(joined([parted, _KEPT]), {"kb": base.name, "name": name}, tone="success")

"""The /doc verbs that change a document which is there already."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from sparkx.access import grants
from sparkx.access.grants import Level
from sparkx.commands import indexing
from sparkx.commands.call import Call
from sparkx.commands.common import (
    DOCUMENT,
    BaseName,
    DocumentName,
    EditableBase,
    GroupNames,
    UserNames,
    Wait,
    ask_for_holders,
    metadata_from,
    named_document,
)
from sparkx.commands.doc import commands
from sparkx.commands.events import Button, CommandEvent, Confirm, Form, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, counted, joined
from sparkx.graph import builds
from sparkx.ingest import managing
from sparkx.knowledge import bases, documents, originals
from sparkx.knowledge.documents import Document, Filter


@commands.verb(
    "retry", Text("Read a document again, or all that failed", "重新解析文档，或所有失败的文档"), role="member"
)
async def retry(
    call: Call,
    kb: EditableBase,
    name: DocumentName | None = None,
    *,
    all: Annotated[bool, Ask(Text("Every document, to apply new settings", "全部文档（用于应用新设置）"))] = False,
    wait: Wait = False,
) -> AsyncGenerator[CommandEvent, None]:
    chosen = await _chosen(call, kb, name, None if all else "failed")
    if not chosen:
        yield Result(Text("There is nothing to read again.", "没有需要重新解析的文档。"), {"kb": kb, "documents": []})
        return
    for document in chosen:
        await managing.read_again(call.db, document)
    base = await bases.get(call.db, await call.scope(), kb)
    finishing = indexing.finish(call, base, [each.id for each in chosen], wait=wait or call.door == "chat")
    async with aclosing(finishing) as events:
        async for event in events:
            yield event


@commands.verb(
    "cancel", Text("Stop indexing a document, or all that wait", "取消索引某个文档，或所有未完成的文档"), role="member"
)
async def cancel(call: Call, kb: EditableBase, name: DocumentName | None = None) -> Result:
    cancelled = [
        each.name for each in await _chosen(call, kb, name, "indexing") if await managing.cancel(call.db, each)
    ]
    if not cancelled:
        raise Conflict(
            Text("Nothing is being indexed there, so there is nothing to cancel.", "没有正在索引的文档，无需取消。")
        )
    return Result(
        Text(f"Cancelled {counted(len(cancelled), 'document')}.", f"已取消 {len(cancelled)} 个文档。"),
        {"kb": kb, "documents": cancelled},
        tone="success",
        buttons=[Button(Text("Retry", "重试"), command_line("doc retry", kb, *([name] if name else [])))],
    )


@commands.verb("disable", Text("Leave a document out of searches", "停用文档，使其不参与检索"), role="member")
async def disable(call: Call, kb: EditableBase, name: DocumentName) -> Result:
    document = await named_document(call, kb, name, Level.EDITOR)
    await managing.set_enabled(call.db, document, False)
    return _done(document, Text(f"“{name}” is no longer searched.", f"“{name}”已不再参与检索。"))


@commands.verb("enable", Text("Search a disabled document again", "重新启用文档"), role="member")
async def enable(call: Call, kb: EditableBase, name: DocumentName) -> Result:
    document = await named_document(call, kb, name, Level.EDITOR)
    await managing.set_enabled(call.db, document, True)
    return _done(document, Text(f"“{name}” is searched again.", f"“{name}”已重新参与检索。"))


@commands.verb("rollback", Text("Go back to an earlier version", "回滚到旧版本"), role="member")
async def rollback(
    call: Call, kb: EditableBase, name: DocumentName, *, to: Annotated[int, Ask(Text("Version", "版本"))]
) -> Result:
    document = await named_document(call, kb, name, Level.EDITOR)
    await managing.roll_back(call.db, document, to)
    return _done(document, Text(f"Version {to} of “{name}” now answers.", f"现在使用“{name}”的第 {to} 版回答。"))


@commands.verb("set", Text("Set a document's metadata", "设置文档的元数据"), role="member")
async def set_metadata(
    call: Call,
    kb: EditableBase,
    name: Annotated[str, Ask(DOCUMENT)],
    key_value: Annotated[
        Sequence[str],
        Ask(
            Text("Metadata", "元数据"),
            Text("As team=sales. An empty value removes it", "格式如 部门=销售；值留空即删除"),
        ),
    ],
) -> Result:
    document = await named_document(call, kb, name, Level.EDITOR)
    await managing.set_metadata(call.db, document.id, metadata_from(key_value))
    return _done(document, Text(f"Saved the metadata of “{name}”.", f"已保存“{name}”的元数据。"))


@commands.verb("restrict", Text("Let only some people see a document", "只允许部分人查看文档"), role="member")
async def restrict(
    call: Call, kb: BaseName, name: DocumentName, *, user: UserNames = (), group: GroupNames = ()
) -> Result | Form:
    document = await named_document(call, kb, name, Level.OWNER)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["restrict"], {"kb": document.kb, "name": name})
    readers = await grants.find_holders(call.db, user, group)
    await documents.restrict(call.db, document, readers)
    await builds.document_changed(call.db, document.kb_id, document.id)
    names = joined((reader.name for reader in readers), ", ", "、")
    done = _done(
        document,
        Text(
            f"Of those who can read “{document.kb}”, only its owners and {names.en} can now see “{name}”.",
            f"在可以读取“{document.kb}”的人中，现在只有所有者和 {names.zh} 能看到“{name}”。",
        ),
    )
    return replace(done, data={**done.data, "users": list(user), "groups": list(group)})


@commands.verb(
    "unrestrict", Text("Let all readers of its base see a document", "允许知识库的所有读者查看文档"), role="member"
)
async def unrestrict(call: Call, kb: BaseName, name: DocumentName) -> Result:
    document = await named_document(call, kb, name, Level.OWNER)
    await documents.restrict(call.db, document, None)
    await builds.document_changed(call.db, document.kb_id, document.id)
    return _done(
        document,
        Text(
            f"Everyone who can read “{document.kb}” can now see “{name}”.",
            f"所有能读取“{document.kb}”的人现在都能看到“{name}”。",
        ),
    )


@commands.verb("delete", Text("Delete a document and all its versions", "删除文档及其所有版本"), role="member")
async def delete(call: Call, kb: BaseName, name: DocumentName, *, yes: Yes = False) -> Result | Confirm:
    document = await named_document(call, kb, name, Level.EDITOR)
    if not yes:
        return call.confirm(
            Text(
                f"Delete “{name}” from “{kb}”? This cannot be undone.", f"要从“{kb}”中删除“{name}”吗？此操作无法撤销。"
            )
        )
    await managing.delete(call.db, document)
    await originals.sweep(call.db, call.services.blobs)
    return _done(document, Text(f"Deleted “{name}”.", f"已删除“{name}”。"))


async def _chosen(call: Call, kb: str, name: str | None, otherwise: Filter | None) -> list[Document]:
    if name:
        return [await named_document(call, kb, name, Level.EDITOR)]
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb, Level.EDITOR)
    return await documents.in_scope(call.db, scope.narrowed_to({base.id}), only=otherwise)


def _done(document: Document, text: Text) -> Result:
    return Result(text, {"kb": document.kb, "document": document.name}, tone="success")

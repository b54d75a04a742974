"""/doc: adding, listing, restricting and deleting documents."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Annotated

from sparkx.access import grants
from sparkx.access.grants import Level
from sparkx.commands import indexing
from sparkx.commands.call import Attachment, Call
from sparkx.commands.common import (
    ADD_DOCUMENTS,
    BASE,
    DELETE,
    DOCUMENT,
    STATUS,
    BaseName,
    DocumentName,
    EditableBase,
    GroupNames,
    Page,
    PageNumber,
    UserNames,
    ask_for_holders,
    editable_bases,
)
from sparkx.commands.events import AskFiles, Button, CommandEvent, Confirm, Form, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import Conflict, Forbidden, InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.ingest.folders import files_at
from sparkx.knowledge import bases, documents, originals
from sparkx.knowledge.documents import Document

commands = Noun("doc", Text("Add and manage documents", "添加和管理文档"), "file-text")

Paths = Annotated[Sequence[str], Ask(Text("Files or folders", "文件或目录"), in_form=False)]
Wait = Annotated[bool, Ask(Text("Wait until indexed", "等待索引完成"), in_form=False)]
Records = Annotated[bool, Ask(Text("Each row is a document (_id, title, text)", "每行是一个文档（_id、title、text）"))]

_LONGEST_TEXT_IN_CHAT = 30_000
_RESTRICTED = Text("Restricted", "已限制")


@commands.verb("list", Text("List documents", "列出文档"), role="member", changes=False)
async def list_documents(call: Call, kb: BaseName | None = None, *, page: PageNumber | None = None) -> Result:
    scope = await bases.narrow(call.db, await call.scope(), [kb] if kb else [])
    total = sum(contents.documents for contents in (await bases.contents(call.db, scope)).values())
    shown = Page.of(call, page, total, command_line("doc list", *([kb] if kb else [])))
    found = await documents.in_scope(call.db, scope, limit=shown.rows.stop - shown.rows.start, offset=shown.rows.start)
    rows = [
        Row(
            [each.name, each.kb or Text("This conversation", "本对话"), indexing.status_label(each)],
            [Button(Text("Open", "打开"), command_line("doc show", each.kb, each.name))] if each.kb else [],
            indexing.status_tone(each),
        )
        for each in found
    ]
    may_add = any(level >= Level.EDITOR for level in scope.levels.values())
    add = Button(ADD_DOCUMENTS, command_line("doc add", *([kb] if kb else [])), "primary")
    empty = Text(
        "There are no documents yet. Drop a file into the chat to begin.", "还没有文档。把文件拖进对话即可开始。"
    )
    return Result(
        Text(f"{counted(total, 'document')}.", f"共 {total} 个文档。") if total else empty,
        {"documents": [indexing.as_data(each) for each in found], "total": total},
        title=Text("Documents", "文档"),
        tables=[Table([DOCUMENT, BASE, STATUS], rows)] if rows else [],
        buttons=[
            *shown.buttons,
            *([add] if may_add else []),
            Button(Text("All /doc commands", "全部 /doc 命令"), "help doc"),
        ],
    )


@commands.verb("add", Text("Add files to a knowledge base", "向知识库添加文件"), role="member")
async def add(
    call: Call, kb: EditableBase, path: Paths = (), *, wait: Wait = False, records: Records = False
) -> AsyncGenerator[CommandEvent, None]:
    base = await bases.get(call.db, await call.scope(), kb, Level.EDITOR)
    if path and call.door != "shell":
        raise Forbidden(
            Text(
                "Paths on the server can be named only from its shell. Attach or upload the file instead.",
                "只有在服务器终端中才能使用路径。请改为附加或上传文件。",
            )
        )
    found = await asyncio.to_thread(lambda: [file for each in path for file in files_at(each, records=records)])
    files = [*call.attachments, *(Attachment(*file) for file in found)]
    if not files:
        yield AskFiles(
            Text(f"Choose the files to add to “{base.name}”.", f"请选择要添加到“{base.name}”的文件。"), call.line
        )
        return
    async for event in indexing.add_files(call, base, files, wait=wait or call.door == "chat", records=records):
        yield event


@commands.verb(
    "attach", Text("Use files in this conversation only", "仅在本对话中使用文件"), role="member", doors=("chat",)
)
async def attach(call: Call) -> AsyncGenerator[CommandEvent, None]:
    if not call.attachments or call.conversation_id is None:
        yield AskFiles(Text("Choose the files to ask about.", "请选择要提问的文件。"), call.line)
        return
    base = await bases.of_conversation(call.db, call.principal, call.conversation_id)
    async for event in indexing.add_files(call, base, call.attachments, wait=True):
        yield event


@commands.verb(
    "keep",
    Text("Keep this conversation's files in a knowledge base", "把本对话的文件保存到知识库"),
    role="member",
    doors=("chat",),
)
async def keep(
    call: Call,
    kb: EditableBase | None = None,
    *,
    new: Annotated[str, Ask(Text("Name of a new knowledge base", "新知识库的名称"))] = "",
    file: Annotated[Sequence[str], Ask(DOCUMENT, in_form=False)] = (),
) -> AsyncGenerator[CommandEvent, None]:
    dropped = await _dropped_here(call, file)
    if new and not call.principal.has_role("editor"):
        raise Forbidden(
            Text("Only editors and admins can create a knowledge base.", "只有编辑和管理员可以新建知识库。")
        )
    if new:
        base = await bases.create(call.db, call.principal, new)
    elif kb:
        base = await bases.get(call.db, await call.scope(), kb, Level.EDITOR)
    else:
        yield await _ask_where_to_keep(call, file)
        return
    files = [Attachment(each.name, call.services.blobs.path(each.blob)) for each in dropped]
    async for event in indexing.add_files(call, base, files, wait=True):
        yield event


@commands.verb("show", Text("Show a document's state", "查看文档状态"), role="member", changes=False)
async def show(call: Call, kb: BaseName, name: DocumentName) -> Result:
    document = await _named(call, kb, name, Level.READER)
    level = (await call.scope()).levels[document.kb_id]
    facts = [
        Row([BASE, document.kb]),
        Row([STATUS, indexing.status_label(document)], tone=indexing.status_tone(document)),
        Row([Text("Details", "详情"), indexing.remarks(document)]),
        Row(
            [
                Text("Version", "版本"),
                f"{document.version} · {document.added_at:%Y-%m-%d} · {document.size / 1024:,.0f} KB",
            ]
        ),
    ]
    buttons = [Button(Text("Read the text", "查看文本"), command_line("doc text", kb, name))]
    if level == Level.OWNER:
        verb, label = (
            ("unrestrict", Text("Lift restriction", "解除限制"))
            if document.restricted
            else ("restrict", Text("Restrict", "限制访问"))
        )
        buttons.append(Button(label, command_line(f"doc {verb}", kb, name)))
        if document.restricted:
            readers = await grants.held_on(call.db, document.resource)
            facts.append(Row([_RESTRICTED, joined([*(each.name for each in readers), Level.OWNER.label], ", ", "、")]))
    if level >= Level.EDITOR:
        buttons.append(Button(DELETE, command_line("doc delete", kb, name), "danger"))
    return Result("", indexing.as_data(document), title=document.name, tables=[Table([], facts)], buttons=buttons)


@commands.verb(
    "text", Text("Show a document as SparkX read it", "查看 SparkX 读到的文档内容"), role="member", changes=False
)
async def text(call: Call, kb: BaseName, name: DocumentName) -> Result:
    document = await _named(call, kb, name, Level.READER)
    markdown = await documents.markdown(call.db, document)
    if markdown is None:
        reason = document.error or Text(
            "It has not been read yet. Try again in a moment.", "尚未解析完成，请稍后再试。"
        )
        raise Conflict(joined([name, reason], ": ", "："))
    if call.door == "chat" and len(markdown) > _LONGEST_TEXT_IN_CHAT:
        cut = Text("Only the beginning is shown.", "仅显示开头部分。")
        return Result(cut, {"text": markdown}, title=name, body=markdown[:_LONGEST_TEXT_IN_CHAT])
    return Result("", {"text": markdown}, title=name, body=markdown)


@commands.verb("restrict", Text("Let only some people see a document", "只允许部分人查看文档"), role="member")
async def restrict(
    call: Call, kb: BaseName, name: DocumentName, *, user: UserNames = (), group: GroupNames = ()
) -> Result | Form:
    document = await _named(call, kb, name, Level.OWNER)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["restrict"], {"kb": document.kb, "name": name})
    readers = await grants.find_holders(call.db, user, group)
    await documents.restrict(call.db, document, readers)
    names = joined((reader.name for reader in readers), ", ", "、")
    return Result(
        Text(
            f"Of those who can read “{document.kb}”, only its owners and {names.en} can now see “{name}”.",
            f"在可以读取“{document.kb}”的人中，现在只有所有者和 {names.zh} 能看到“{name}”。",
        ),
        {"kb": document.kb, "document": name, "users": list(user), "groups": list(group)},
        tone="success",
    )


@commands.verb(
    "unrestrict", Text("Let all readers of its base see a document", "允许知识库的所有读者查看文档"), role="member"
)
async def unrestrict(call: Call, kb: BaseName, name: DocumentName) -> Result:
    document = await _named(call, kb, name, Level.OWNER)
    await documents.restrict(call.db, document, None)
    return Result(
        Text(
            f"Everyone who can read “{document.kb}” can now see “{name}”.",
            f"所有能读取“{document.kb}”的人现在都能看到“{name}”。",
        ),
        {"kb": document.kb, "document": name},
        tone="success",
    )


@commands.verb("delete", Text("Delete a document", "删除文档"), role="member")
async def delete(call: Call, kb: BaseName, name: DocumentName, *, yes: Yes = False) -> Result | Confirm:
    document = await _named(call, kb, name, Level.EDITOR)
    if not yes:
        return call.confirm(
            Text(
                f"Delete “{name}” from “{kb}”? This cannot be undone.", f"要从“{kb}”中删除“{name}”吗？此操作无法撤销。"
            )
        )
    await documents.delete(call.db, document)
    await originals.sweep(call.db, call.services.blobs)
    return Result(
        Text(f"Deleted “{name}”.", f"已删除“{name}”。"), {"kb": document.kb, "document": name}, tone="success"
    )


async def _named(call: Call, kb: str, name: str, needed: Level) -> Document:
    scope = await call.scope()
    return await documents.get(call.db, scope, await bases.get(call.db, scope, kb, needed), name)


async def _dropped_here(call: Call, names: Sequence[str]) -> list[Document]:
    scope = await call.scope()
    unnamed = scope.levels.keys() - {base.id for base in await bases.readable(call.db, scope)}
    found = await documents.in_scope(call.db, scope.narrowed_to(unnamed))
    dropped = [each for each in found if each.status != "failed" and (not names or each.name in names)]
    if not dropped:
        raise InvalidInput(
            Text("This conversation has no such file. Drop one in first.", "本对话中没有这样的文件，请先拖入文件。")
        )
    return dropped


async def _ask_where_to_keep(call: Call, files: Sequence[str]) -> Form:
    offered = {"kb": bool(await editable_bases(call)), "new": call.principal.has_role("editor")}
    if not any(offered.values()):
        raise Forbidden(
            Text(
                "You cannot add to any knowledge base. Ask an owner to make you an editor of one.",
                "您没有可编辑的知识库。请联系所有者授予编辑权限。",
            )
        )
    form = await commands.verbs["keep"].form(call, {"file": files})
    either = Text("Choose a knowledge base, or name a new one.", "请选择知识库，或填写新知识库的名称。")
    fields = [each for each in form.fields if offered[each.name]]
    return Form(form.title, form.line, fields, either if all(offered.values()) else "")

"""/doc add, attach and keep."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands.call import Attachment, Call
from sparkx.commands.common import DOCUMENT, EditableBase, Wait, editable_bases, metadata_from
from sparkx.commands.doc import commands
from sparkx.commands.events import AskFiles, CommandEvent, Form
from sparkx.commands.indexing import Delivery, Existing, add_files
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text
from sparkx.knowledge import bases, documents
from sparkx.knowledge.documents import Document

Locations = Annotated[
    Sequence[str],
    Ask(
        Text("Web address", "网址"),
        Text("A page, file or sitemap. Leave empty to upload", "网页、文件或站点地图；留空则上传文件"),
    ),
]
Records = Annotated[bool, Ask(Text("Each row is a document (_id, title, text)", "每行是一个文档（_id、title、text）"))]


@commands.verb(
    "add", Text("Add files, archives or web pages to a knowledge base", "向知识库添加文件、压缩包或网页"), role="member"
)
async def add(
    call: Call,
    kb: EditableBase,
    path_or_url: Locations = (),
    *,
    wait: Wait = False,
    records: Records = False,
    existing: Existing | None = None,
    meta: Annotated[Sequence[str], Ask(Text("Metadata, as key=value", "元数据（键=值）"), in_form=False)] = (),
) -> AsyncGenerator[CommandEvent, None]:
    base = await bases.get(call.db, await call.scope(), kb, Level.EDITOR)
    if not call.attachments and not path_or_url:
        yield AskFiles(
            Text(f"Choose the files to add to “{base.name}”.", f"请选择要添加到“{base.name}”的文件。"), call.line
        )
        return
    delivery = Delivery(call.attachments, path_or_url, records, existing, metadata_from(meta))
    async with aclosing(add_files(call, base, delivery, wait=wait or call.door == "chat")) as events:
        async for event in events:
            yield event


@commands.verb(
    "attach",
    Text("Use files in this conversation only", "仅在本对话中使用文件"),
    role="member",
    doors=("chat",),
    personal=True,
)
async def attach(call: Call, *, existing: Existing | None = None) -> AsyncGenerator[CommandEvent, None]:
    if not call.attachments or call.conversation_id is None:
        yield AskFiles(Text("Choose the files to ask about.", "请选择要提问的文件。"), call.line)
        return
    base = await bases.of_conversation(call.db, call.principal, call.conversation_id)
    async for event in add_files(call, base, Delivery(call.attachments, existing=existing), wait=True):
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
    existing: Existing | None = None,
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
    files = [Attachment(each.name, await call.services.blobs.fetch(each.blob)) for each in dropped]
    call = replace(call, line=command_line("doc keep", base.name, file=file))
    async for event in add_files(call, base, Delivery(files, existing=existing), wait=True):
        yield event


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

"""/chunk: the pieces into which a document was cut."""

from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands.call import Call
from sparkx.commands.common import (
    DOCUMENT,
    STATUS,
    BaseName,
    DocumentName,
    EditableBase,
    Page,
    PageNumber,
    named_document,
    one_line,
)
from sparkx.commands.events import Button, Form, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.content import indexed_text
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.ingest import managing
from sparkx.knowledge import chunks, versions
from sparkx.knowledge.chunks import StoredChunk
from sparkx.knowledge.documents import Document

commands = Noun("chunk", Text("See and correct a document's chunks", "查看和修正文档的片段"), "scissors")

_TEXT = Text("Text", "内容")
_NUMBER = Text("Chunk number", "片段序号")
_LONGEST_EDIT = 10_000

OneName = Annotated[str, Ask(DOCUMENT)]
Number = Annotated[int, Ask(_NUMBER)]


@commands.verb("list", Text("List a document's chunks", "列出文档的片段"), role="member", changes=False)
async def list_chunks(call: Call, kb: BaseName, name: DocumentName, *, page: PageNumber | None = None) -> Result:
    document = await named_document(call, kb, name, Level.READER)
    may_edit = (await call.scope()).levels[document.kb_id] >= Level.EDITOR
    live = await versions.get(call.db, document.live_version_id or 0)
    total = live.chunk_count if live else 0
    shown = Page.of(call, page, total, command_line("chunk list", kb, name))
    found = await chunks.listed(call.db, live.id, shown.rows.start + 1, shown.size) if live else []
    listed = [
        {
            "number": each.number,
            "text": each.text,
            "headings": each.headings,
            "enabled": each.enabled,
            "edited": each.edited,
        }
        | each.place.to_json()
        for each in found
    ]
    columns: list[Words] = ["#", Text("Place", "位置"), _TEXT, STATUS]
    return Result(
        Text(f"{counted(total, 'chunk')}.", f"共 {total} 个片段。"),
        {"chunks": listed, "total": total},
        title=name,
        tables=[Table(columns, [_row(document, each, may_edit) for each in found])] if found else [],
        buttons=shown.buttons,
    )


@commands.verb("edit", Text("Correct a chunk's text", "修正片段内容"), role="member")
async def edit(
    call: Call, kb: EditableBase, name: OneName, number: Number, *, text: Annotated[str, Ask(_TEXT, long=True)] = ""
) -> Result | Form:
    document = await named_document(call, kb, name, Level.EDITOR)
    chunk = await managing.live_chunk(call.db, document, number)
    if not text.strip():
        form = await commands.verbs["edit"].form(call, {"text": chunk.text})
        return replace(form, line=call.line, fields=[replace(form.fields[-1], required=True)])
    text = text.replace("\r\n", "\n").strip()
    embedder, indexed = (
        await call.services.models.embedders.of_base(document.kb_id),
        indexed_text(chunk.title, tuple(chunk.headings), text),
    )
    if len(text) > _LONGEST_EDIT or (embedder and embedder.count_tokens(indexed) > embedder.max_tokens):
        raise InvalidInput(
            Text(
                "That is longer than the embedding model reads. Shorten it.", "内容超过了向量模型能读取的长度，请缩短。"
            )
        )
    await managing.edit_chunk(call.db, document, chunk, text)
    return _done(document, number, Text(f"Saved chunk {number}.", f"已保存第 {number} 个片段。"))


@commands.verb(
    "disable", Text("Leave a chunk out of searches and answers", "停用片段，使其不参与检索和回答"), role="member"
)
async def disable(call: Call, kb: EditableBase, name: OneName, number: Number) -> Result:
    document = await named_document(call, kb, name, Level.EDITOR)
    await managing.set_chunk_enabled(call.db, document, await managing.live_chunk(call.db, document, number), False)
    return _done(document, number, Text(f"Disabled chunk {number}.", f"已停用第 {number} 个片段。"))


@commands.verb("enable", Text("Use a disabled chunk again", "重新启用片段"), role="member")
async def enable(call: Call, kb: EditableBase, name: OneName, number: Number) -> Result:
    document = await named_document(call, kb, name, Level.EDITOR)
    await managing.set_chunk_enabled(call.db, document, await managing.live_chunk(call.db, document, number), True)
    return _done(document, number, Text(f"Enabled chunk {number}.", f"已启用第 {number} 个片段。"))


def _row(document: Document, chunk: StoredChunk, may_edit: bool) -> Row:
    switch = (Text("Disable", "停用"), "chunk disable") if chunk.enabled else (Text("Enable", "启用"), "chunk enable")
    buttons = [
        Button(label, command_line(command, document.kb, document.name, chunk.number))
        for label, command in [(Text("Edit", "编辑"), "chunk edit"), switch]
    ]
    state = Text("Disabled", "已停用") if not chunk.enabled else Text("Edited", "已编辑") if chunk.edited else ""
    place = chunk.place.label() or joined(chunk.headings[-1:])
    cells: list[Words] = [str(chunk.number), place, one_line(chunk.text), state]
    return Row(cells, buttons if may_edit else [], "plain" if chunk.enabled else "warning", chunk.id)


def _done(document: Document, number: int, text: Text) -> Result:
    back = Button(Text("All chunks", "全部片段"), command_line("chunk list", document.kb, document.name))
    return Result(
        text, {"kb": document.kb, "document": document.name, "number": number}, tone="success", buttons=[back]
    )

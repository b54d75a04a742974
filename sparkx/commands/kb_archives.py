"""/kb export and /kb import: a knowledge base as one file."""

import asyncio
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from sparkx.commands import kb as kb_noun
from sparkx.commands import kb_reindex
from sparkx.commands.call import Call
from sparkx.commands.common import NAME, BaseName
from sparkx.commands.events import AskFiles, Button, CommandEvent, Download, Form, Progress, Result
from sparkx.commands.files_on_disk import absolute, unreadable
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.saving import Overwrite, new_file, wrote
from sparkx.commands.server_paths import require_shell_for
from sparkx.commands.table_files import File
from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.ingest import reindex_job
from sparkx.knowledge import bases
from sparkx.operations.archive import exporting, importing
from sparkx.operations.archive.records import EXTENSION, VERSION

_ONE_ARCHIVE = Text("Give one file that /kb export made.", "请提供一个由 /kb export 生成的文件。")
_GUARD_IT = Text(
    "The file holds every document, restricted ones too, and is not encrypted.",
    "文件包含全部文档（含受限文档），且未加密。",
)
_REINDEXING = Text(
    "Its vectors are being made with the embedding model here. Keyword search works already.",
    "正在用本机的向量模型生成向量，关键词检索已可使用。",
)
_KEYWORDS_ALONE = Text(
    "There is no embedding model here, so it is found by keywords alone until there is one.",
    "本机没有向量模型，在此之前只能按关键词检索。",
)
_GRAPH_STOPPED = Text(
    "The graph answers; /graph build extends it to new documents.", "图谱已可使用；可用 /graph build 继续抽取新文档。"
)


@kb_noun.commands.verb(
    "export", Text("Save a knowledge base as one file", "把知识库导出为一个文件"), role="member", changes=False
)
async def export(call: Call, kb: BaseName, file: File = "", *, yes: Overwrite = False) -> Result:
    require_shell_for(call, file)
    scope = await call.scope()
    base = await exporting.exportable(call.db, scope, kb)
    indexing = (await bases.contents(call.db, scope.narrowed_to({base.id})))[base.id].indexing
    unfinished = Text(
        f"Still being indexed: {counted(indexing, 'document')}. Export later, or use /doc retry after the import.",
        f"还有 {indexing} 个文档正在索引。请稍后导出，或导入后使用 /doc retry。",
    )
    notes = [_GUARD_IT, *[unfinished] * bool(indexing)]
    if call.door != "shell":
        address = f"{'/chat' if call.door == 'chat' else '/api/v1'}/kbs/{quote(base.name, safe='')}/archive"
        data = {"kb": base.name, "address": address}
        return Result(joined(notes), data, title=base.name + EXTENSION, download=Download(address))
    location = file or base.name + EXTENSION
    with new_file(location, overwrite=yes) as archive:
        written = await exporting.write(call.db, call.services.blobs, base, archive)
    path = str(absolute(location))
    counts = {part: written[part] for part in ("documents", "chunks")}
    return Result(
        joined([wrote(path), *notes]),
        {"kb": base.name, "file": path, "format": VERSION, **counts},
        tone="warning" if indexing else "success",
    )


@kb_noun.commands.verb(
    "import", Text("Make a knowledge base from an exported file", "从导出的文件创建知识库"), role="editor"
)
async def import_base(
    call: Call,
    file: File = "",
    *,
    name: Annotated[str, Ask(NAME, Text("Leave empty to keep its own", "留空则沿用原名"))] = "",
    wait: Annotated[bool, Ask(Text("Wait for new vectors", "等待生成向量"), in_form=False)] = False,
) -> AsyncGenerator[CommandEvent, None]:
    require_shell_for(call, file)
    given = [each.path for each in call.attachments] + ([await asyncio.to_thread(_readable, file)] if file else [])
    if not given and call.door == "chat":
        yield AskFiles(_ONE_ARCHIVE, call.line)
        return
    if len(given) != 1:
        raise InvalidInput(_ONE_ARCHIVE)
    yield Progress(Text("Checking and importing the archive", "正在校验并导入归档文件"))
    try:
        imported = await importing.load(call.services, call.principal, given[0], name or None)
    except Conflict as taken:
        if call.door != "chat":
            raise Conflict(joined([taken.message, Text("Give it with --name.", "请用 --name 指定。")])) from None
        yield await _ask_for_name(call, taken)
        return
    if wait and imported.is_reindexing:
        async with aclosing(kb_reindex.follow(call, imported.base)) as updates:
            async for progress in updates:
                yield progress
    yield await _report(call, imported)


async def _ask_for_name(call: Call, taken: Conflict) -> Form:
    form = await kb_noun.commands.verbs["import"].form(call, {})
    return Form(form.title, form.line, form.fields, taken.message)


async def _report(call: Call, imported: importing.Imported) -> Result:
    name, documents = imported.base.name, imported.counts["documents"]
    restricted = await call.db.value(
        "SELECT count(*) FROM documents WHERE kb_id = %s AND restricted", [imported.base.id]
    )
    said = [
        Text(
            f"Imported “{name}” with {counted(documents, 'document')}. Only you and admins can see it until you share"
            " it.",
            f"已导入“{name}”，共 {documents} 个文档。共享之前，只有您和管理员可以看到。",
        )
    ]
    if restricted:
        said.append(
            Text(
                f"Restricted to its owners: {counted(restricted, 'document')}. /doc allow names other readers.",
                f"其中 {restricted} 个受限文档仅所有者可见，可用 /doc allow 指定其他读者。",
            )
        )
    vectors = "kept" if imported.has_vectors else "made" if imported.is_reindexing else "none"
    if move := await reindex_job.under_way(call.db, imported.base.id):
        vectors = "queued"
        said += filter(None, [_REINDEXING, move.paused_by])
    said += [_KEYWORDS_ALONE] * (vectors == "none") + [_GRAPH_STOPPED] * imported.has_graph
    return Result(
        joined(said),
        {"kb": name, "documents": documents, "chunks": imported.counts["chunks"], "vectors": vectors},
        tone="success",
        buttons=[Button(Text("Open", "打开"), command_line("kb show", name), "primary")],
    )


def _readable(location: str) -> Path:
    if not os.path.isfile(path := absolute(location)) or not os.access(path, os.R_OK):
        raise unreadable(location)
    return path

"""Adding files from any door, following their indexing, and reporting how each one fared."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from sparkx.commands.call import Attachment, Call
from sparkx.commands.common import DOCUMENT, PAGE_SIZE, STATUS
from sparkx.commands.events import Button, CommandEvent, Progress, Result, Row, Table, Tone
from sparkx.commands.line import command_line
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined, say
from sparkx.knowledge import documents
from sparkx.knowledge.bases import Base
from sparkx.knowledge.documents import IN_PROGRESS, Document
from sparkx.storage import jobs

_STATUS_LABELS = {
    "queued": Text("Waiting", "排队中"),
    "reading": Text("Reading", "正在解析"),
    "embedding": Text("Indexing", "正在索引"),
    "ready": Text("Ready", "就绪"),
    "failed": Text("Failed", "失败"),
    "replaced": Text("Replaced", "已替换"),
}
# Reading is quick beside embedding, so it stands for a small share of a document's progress.
_READING_SHARE = 0.1


@dataclass(frozen=True)
class Refusal:
    """A file that was turned away before it became a document."""

    name: str
    error: InvalidInput


async def add_files(
    call: Call, base: Base, files: Sequence[Attachment], *, wait: bool, records: bool = False
) -> AsyncGenerator[CommandEvent, None]:
    """A bad file fails alone."""
    scope, intake = await call.scope(), call.services.intake
    added: list[int] = []
    refusals = []
    for position, file in enumerate(files):
        yield Progress(Text(f"Receiving {file.name}", f"正在接收 {file.name}"), position, len(files))
        try:
            if records:
                added += [each.document_id for each in await intake.add_records(scope, base, file.name, file.path)]
            else:
                added.append((await intake.add_file(scope, base, file.name, file.path)).document_id)
        except InvalidInput as error:
            refusals.append(Refusal(file.name, error))
    if wait:
        async for progress in follow(call, added):
            yield progress
    yield await _report(call, base, await documents.by_ids(call.db, scope, added), refusals)


async def follow(call: Call, document_ids: Sequence[int]) -> AsyncGenerator[Progress, None]:
    """Until each is ready, failed or deleted. In a shell with no worker running, this process does the work."""
    scope, waiting = await call.scope(), list(document_ids)
    pause, last, working_here = 0.05, None, False
    async with AsyncExitStack() as stack:
        while unfinished := [d for d in await documents.by_ids(call.db, scope, waiting) if d.status in IN_PROGRESS]:
            waiting = [document.id for document in unfinished]
            has_worker = working_here or await jobs.worker_is_alive(call.db)
            if not has_worker and call.door == "shell":
                await stack.enter_async_context(call.services.pipeline.running())
                has_worker = working_here = True
            if (progress := _progress(unfinished, len(document_ids), has_worker)) != last:
                yield (last := progress)
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 0.3 + len(waiting) / 1000)


def status_label(document: Document) -> Text:
    if document.status == "ready" and document.unread_pages:
        return Text("Partly read", "部分已读取")
    if document.status == "embedding" and document.chunk_count:
        share = f" {document.embedded_count / document.chunk_count:.0%}"
        return joined([_STATUS_LABELS["embedding"], share], "")
    return _STATUS_LABELS[document.status]


def status_tone(document: Document) -> Tone:
    return "error" if document.status == "failed" else "warning" if document.warnings else "plain"


def remarks(document: Document) -> Text:
    """Why it failed, or what it holds and what the parser warned of."""
    if document.error:
        return document.error
    sizes = [Text(counted(document.page_count, "page"), f"{document.page_count} 页")] if document.page_count else []
    if document.chunk_count:
        sizes.append(Text(counted(document.chunk_count, "passage"), f"{document.chunk_count} 个片段"))
    return joined([joined(sizes, ", ", "，"), *document.warnings], ". ", "。")


def as_data(document: Document) -> dict[str, Any]:
    return {
        "kb": document.kb,
        "document": document.name,
        "status": document.status,
        "error": document.error.en if document.error else None,
        "warnings": [warning.en for warning in document.warnings],
        "version": document.version,
        "pages": document.page_count,
        "unread_pages": document.unread_pages,
        "chunks": document.chunk_count,
        "restricted": document.restricted,
    }


def _progress(unfinished: Sequence[Document], total: int, has_worker: bool) -> Progress:
    finished = total - len(unfinished)
    done = finished + sum(
        _READING_SHARE + (1 - _READING_SHARE) * each.embedded_count / each.chunk_count
        for each in unfinished
        if each.chunk_count
    )
    if not has_worker:
        return Progress(Text("Waiting for a worker (sparkx worker)", "正在等待后台任务进程（sparkx worker）"))
    if total == 1:
        return Progress(joined([_STATUS_LABELS[unfinished[0].status], unfinished[0].name], ": ", "："), done, total)
    return Progress(
        Text(f"Indexing: {finished:,} of {total:,} documents done", f"正在索引：已完成 {finished}/{total} 个文档"),
        done,
        total,
    )


async def _report(call: Call, base: Base, added: Sequence[Document], refusals: Sequence[Refusal]) -> Result:
    counts = Counter[str]("queued" if each.status in IN_PROGRESS else each.status for each in added)
    counts["failed"] += len(refusals)
    rows = [Row([each.name, _STATUS_LABELS["failed"], each.error.message], tone="error") for each in refusals] + [
        Row([each.name, status_label(each), remarks(each)], tone=status_tone(each)) for each in added
    ]
    troubled = [row for row in rows if row.tone != "plain"]
    refused = [
        {"kb": base.name, "document": each.name, "status": "failed", "error": say(each.error.message, "en")}
        for each in refusals
    ]
    sentences = _summary(base, counts)
    if counts["queued"] and not await jobs.worker_is_alive(call.db):
        sentences.append(
            Text(
                "No worker is running: start SparkX, or add --wait to index now.",
                "当前没有后台任务进程：请启动 SparkX，或加上 --wait 立即索引。",
            )
        )
    shown = rows if len(rows) <= PAGE_SIZE else troubled
    return Result(
        joined(sentences),
        {"kb": base.name, "documents": [*refused, *map(as_data, added)]},
        tone="error" if counts["failed"] else "warning" if troubled else "success",
        tables=[Table([DOCUMENT, STATUS, Text("Details", "详情")], shown)] if shown else [],
        buttons=_next_steps(base, [each for each in added if each.status != "failed"]),
    )


def _summary(base: Base, counts: Counter[str]) -> list[Text]:
    where = Text(f"“{base.name}”", f"“{base.name}”") if base.name else Text("this conversation only", "本对话")
    sentences = []
    if ready := counts["ready"]:
        sentences.append(
            Text(
                f"{counted(ready, 'document')} ready to ask about in {where.en}.",
                f"{ready} 个文档已就绪，可在{where.zh}中提问。",
            )
        )
    if queued := counts["queued"]:
        sentences.append(
            Text(f"{counted(queued, 'document')} queued for {where.en}.", f"{queued} 个文档已排队加入{where.zh}。")
        )
    if failed := counts["failed"]:
        sentences.append(Text(f"{counted(failed, 'file')} could not be read.", f"{failed} 个文件无法读取。"))
    return sentences or [Text("Nothing was added.", "未添加任何内容。")]


def _next_steps(base: Base, usable: Sequence[Document]) -> list[Button]:
    if base.name:
        return [Button(Text("All documents", "全部文档"), command_line("doc list", base.name))]
    keep = command_line("doc keep", file=[document.name for document in usable])
    return [Button(Text("Keep in a knowledge base", "保存到知识库"), keep, "primary")] if usable else []

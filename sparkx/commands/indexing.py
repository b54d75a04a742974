"""Adding files from any door, and reporting how each one fared."""

import time
from collections import Counter
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Annotated, Literal

from sparkx.access.scope import Scope
from sparkx.commands import states
from sparkx.commands.call import Attachment, Call
from sparkx.commands.common import DETAILS, DOCUMENT, PAGE_SIZE, STATUS, editable_bases, first_names
from sparkx.commands.events import Button, Choice, CommandEvent, Field, Form, Progress, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.progress import follow
from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.ingest import managing
from sparkx.ingest.fetch import Fetched, Skipped, gather
from sparkx.knowledge import documents
from sparkx.knowledge.bases import Base
from sparkx.knowledge.documents import IN_PROGRESS, Document
from sparkx.knowledge.versions import IfNameTaken, NameTaken
from sparkx.storage import jobs

_SAME_NAME = Text("A file with the same name", "同名文件")
Existing = Annotated[Literal["replace", "keep-both"], Ask(_SAME_NAME, in_form=False)]

# More than this many files from the chat is a bulk load, which must not hold up the next person's one file.
_BY_HAND = 5
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Delivery:
    """What to add. Without `existing`, the chat asks about a name that is taken, and other doors replace."""

    attachments: Sequence[Attachment] = ()
    locations: Sequence[str] = ()
    records: bool = False
    existing: Literal["replace", "keep-both"] | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass
class _Tally:
    document_ids: list[int] = field(default_factory=list)
    refused: list[Skipped] = field(default_factory=list)
    taken: list[str] = field(default_factory=list)


async def add_files(call: Call, base: Base, delivery: Delivery, *, wait: bool) -> AsyncGenerator[CommandEvent, None]:
    """A bad file fails alone."""
    scope, tally, shown_at = await call.scope(), _Tally(), 0.0
    items = gather(
        call.services.settings,
        attachments=[(file.name, file.path) for file in delivery.attachments],
        locations=delivery.locations,
        by_operator=call.door == "shell",
        records=delivery.records,
    )
    async with aclosing(items):
        async for item in items:
            if isinstance(item, Skipped):
                tally.refused.append(item)
                continue
            if time.monotonic() - shown_at > 0.1:
                shown_at = time.monotonic()
                yield Progress(Text(f"Receiving {item.name}", f"正在接收 {item.name}"))
            await _take(call, scope, base, delivery, item, tally)
    if tally.taken:
        yield _replace_or_keep(call, tally.taken)
        return
    async for event in finish(call, base, tally.document_ids, wait=wait, refused=tally.refused):
        yield event


async def finish(
    call: Call, base: Base, document_ids: Sequence[int], *, wait: bool, refused: Sequence[Skipped] = ()
) -> AsyncGenerator[CommandEvent, None]:
    """Follow documents that were just queued, and report on them."""
    if wait:
        async with aclosing(follow(call, document_ids)) as updates:
            async for progress in updates:
                yield progress
    yield await _report(call, base, await documents.by_ids(call.db, await call.scope(), document_ids), refused)


async def _take(call: Call, scope: Scope, base: Base, delivery: Delivery, item: Fetched, tally: _Tally) -> None:
    intake = call.services.intake
    if_taken: IfNameTaken = delivery.existing or ("refuse" if call.door == "chat" else "replace")
    try:
        if delivery.records:
            added = [each async for each in intake.add_records(scope, base, item.name, item.path)]
        else:
            by_hand = call.door == "chat" and len(tally.document_ids) < _BY_HAND
            added = [await intake.add(scope, base, item, if_taken, by_hand=by_hand)]
    except NameTaken:
        tally.taken.append(item.name)
    except (InvalidInput, Conflict) as error:
        tally.refused.append(Skipped(item.name, error))
    else:
        tally.document_ids += [each.document_id for each in added]
        for each in added if delivery.metadata else ():
            await managing.set_metadata(call.db, each.document_id, delivery.metadata)


def _replace_or_keep(call: Call, names: Sequence[str]) -> Form:
    """Answering runs the command again, to which the files that were added already are no change."""
    listed = first_names(names, _NAMES_SHOWN)
    choices = [
        Choice(
            "replace", Text("Replace it, and keep the old one as an earlier version", "替换，并将原文件保留为旧版本")
        ),
        Choice("keep-both", Text("Keep both", "两个都保留")),
    ]
    return Form(
        Text("Replace or keep both?", "替换还是都保留？"),
        call.line,
        [Field("existing", _SAME_NAME, "choice", required=True, value="replace", choices=choices)],
        Text(f"A different file already has this name: {listed.en}", f"已有同名但内容不同的文件：{listed.zh}"),
    )


async def _report(call: Call, base: Base, added: Sequence[Document], refused: Sequence[Skipped]) -> Result:
    counts = Counter[str]("queued" if each.status in IN_PROGRESS else each.status for each in added)
    counts["failed"] += len(refused)
    counts["partial"] = sum(each.shown_status == "partial" for each in added)
    rows = [Row([each.name, states.LABELS["failed"], each.error.message], tone="error") for each in refused] + [
        Row([each.name, states.status_label(each), states.remarks(each)], tone=states.status_tone(each))
        for each in added
    ]
    troubled = [row for row in rows if row.tone != "plain"]
    sentences = _summary(base, counts)
    if counts["queued"] and not await jobs.worker_is_alive(call.db):
        sentences.append(
            Text(
                "No worker is running: start SparkX, or add --wait to index now.",
                "当前没有后台任务进程：请启动 SparkX，或加上 --wait 立即索引。",
            )
        )
    shown = rows if len(rows) <= PAGE_SIZE else troubled
    failures = [
        {"kb": base.name, "document": each.name, "status": "failed", "error": str(each.error)} for each in refused
    ]
    return Result(
        joined(sentences),
        {"kb": base.name, "documents": [*failures, *map(states.as_data, added)]},
        tone="error" if counts["failed"] or counts["cancelled"] else "warning" if troubled else "success",
        tables=[Table([DOCUMENT, STATUS, DETAILS], shown)] if shown else [],
        buttons=await _next_steps(call, base, [each for each in added if each.status != "failed"]),
    )


def _summary(base: Base, counts: Counter[str]) -> list[Text]:
    where = Text(f"“{base.name}”", f"“{base.name}”") if base.name else Text("this conversation only", "本对话")
    ready, partial, queued, failed, cancelled = (
        counts[key] for key in ("ready", "partial", "queued", "failed", "cancelled")
    )
    sentences = [
        (
            ready,
            f"{counted(ready, 'document')} ready to ask about in {where.en}.",
            f"{ready} 个文档已就绪，可在{where.zh}中提问。",
        ),
        (
            partial,
            f"Some pages of {counted(partial, 'document')} could not be read.",
            f"其中 {partial} 个有页面未能读取。",
        ),
        (queued, f"{counted(queued, 'document')} queued for {where.en}.", f"{queued} 个文档已排队加入{where.zh}。"),
        (failed, f"{counted(failed, 'file')} could not be read.", f"{failed} 个文件无法读取。"),
        (cancelled, f"{counted(cancelled, 'document')} cancelled.", f"{cancelled} 个文档已取消。"),
    ]
    return [Text(en, zh) for count, en, zh in sentences if count] or [Text("Nothing was added.", "未添加任何内容。")]


async def _next_steps(call: Call, base: Base, usable: Sequence[Document]) -> list[Button]:
    if base.name:
        return [Button(Text("All documents", "全部文档"), command_line("doc list", base.name))]
    if not usable or not (call.principal.has_role("editor") or await editable_bases(call)):
        return []
    keep = command_line("doc keep", file=[document.name for document in usable])
    return [Button(Text("Keep in a knowledge base", "保存到知识库"), keep, "primary")]

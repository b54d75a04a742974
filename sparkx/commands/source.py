"""/source: folders, sites and git repositories that a knowledge base is kept in step with."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands.call import Call
from sparkx.commands.common import BASE, NAME, STATUS, EditableBase, Page, PageNumber, Wait
from sparkx.commands.events import Button, CommandEvent, Confirm, Progress, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.progress import follow
from sparkx.commands.registry import Noun
from sparkx.commands.source_cards import BRANCH, EVERY, KINDS, as_data, card_of, documents_of, status_of
from sparkx.commands.stand_in import NO_WORKER, StandIn
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, counted, joined
from sparkx.ingest.sync import claims, store
from sparkx.ingest.sync.plan import DEEPEST_CRAWL, Kind, interval_of, plan_for
from sparkx.ingest.sync.store import Source
from sparkx.knowledge import bases, originals
from sparkx.storage import jobs

commands = Noun(
    "source", Text("Keep folders, sites and repositories in step", "同步目录、网站和代码仓库"), "refresh-cw"
)

_KIND = Text("Kind", "类型")
_LOCATION = Text("Location", "位置")
_NO_WORKER = Text(
    "No worker is running: start SparkX, or run source sync with --wait.",
    "当前没有后台任务进程：请启动 SparkX，或运行 source sync 并加上 --wait。",
)


async def _source_names(call: Call) -> list[str]:
    return [source.name for source in await store.editable(call.db, await call.scope())]


SourceName = Annotated[str, Ask(Text("Source", "来源"), choices=_source_names)]
Location = Annotated[
    str, Ask(_LOCATION, Text("The address of a site, a sitemap or a git repository", "网站、站点地图或 Git 仓库的地址"))
]


@commands.verb("list", Text("List the sources you manage", "列出您管理的来源"), role="member", changes=False)
async def list_sources(call: Call, kb: EditableBase | None = None, *, page: PageNumber | None = None) -> Result:
    only = [kb] if kb else []
    found = await store.editable(call.db, await bases.narrow(call.db, await call.scope(), only))
    shown = Page.of(call, page, len(found), command_line("source list", *only))
    rows = [
        Row([each.name, each.kb, each.location, status_of(each)[1]], [_open_button(each)], status_of(each)[2])
        for each in found[shown.rows]
    ]
    empty = Text(
        "There are no sources yet. A source keeps a knowledge base in step with a site, a repository or a folder.",
        "还没有来源。来源可让知识库与网站、代码仓库或目录保持同步。",
    )
    return Result(
        "" if found else empty,
        {"sources": [as_data(each) for each in found[shown.rows]]},
        title=Text("Sources", "来源"),
        tables=[Table([NAME, BASE, _LOCATION, STATUS], rows)] if rows else [],
        buttons=[
            *shown.buttons,
            Button(Text("Add a source", "添加来源"), command_line("source add", *only), "primary"),
        ],
    )


@commands.verb("add", Text("Keep a knowledge base in step with a source", "添加来源并定期同步到知识库"), role="member")
async def add(
    call: Call,
    kb: EditableBase,
    location: Location,
    *,
    every: Annotated[str, Ask(EVERY, "30m, 6h, 7d")] = "1h",
    kind: Annotated[Kind, Ask(_KIND, Text("Told from the location if left out", "留空则自动判断"), labels=KINDS)]
    | None = None,
    name: Annotated[str, Ask(NAME)] = "",
    branch: Annotated[str, Ask(BRANCH, Text("For a repository", "用于代码仓库"))] = "",
    depth: Annotated[int, Ask(Text("Links to follow in a row", "链接深度"), Text("For a site", "用于网站"))] = 3,
    wait: Wait = False,
) -> AsyncGenerator[CommandEvent, None]:
    scope, by_operator = await call.scope(), call.door == "shell"
    base = await bases.get(call.db, scope, kb, Level.EDITOR)
    interval = interval_of(every)
    if depth > DEEPEST_CRAWL:
        raise InvalidInput(Text(f"Give a --depth up to {DEEPEST_CRAWL}.", f"--depth 最大为 {DEEPEST_CRAWL}。"))
    plan = await plan_for(call.services.settings, location, kind, by_operator=by_operator)
    if branch and plan.kind != "git":
        raise InvalidInput(
            Text("Only a repository has branches. Add --kind git.", "只有代码仓库才有分支，请加上 --kind git。")
        )
    source = await call.services.sync.add(
        scope, base, plan, name=name, every=interval, branch=branch, depth=depth, by_operator=by_operator
    )
    async for event in _outcome(call, source, source.requested, wait):
        yield event


@commands.verb("show", Text("Show a source and its last sync", "查看来源及最近一次同步"), role="member", changes=False)
async def show(call: Call, name: SourceName) -> Result:
    return await card_of(call, await store.get(call.db, await call.scope(), name))


@commands.verb("sync", Text("Sync a source now", "立即同步来源"), role="member")
async def sync(call: Call, name: SourceName, *, wait: Wait = False) -> AsyncGenerator[CommandEvent, None]:
    source = await store.get(call.db, await call.scope(), name)
    async for event in _outcome(call, source, await store.request(call.db, source.id), wait):
        yield event


@commands.verb("delete", Text("Delete a source and its documents", "删除来源及其文档"), role="member")
async def delete(
    call: Call,
    name: SourceName,
    *,
    keep_documents: Annotated[bool, Ask(Text("Keep its documents", "保留其文档"))] = False,
    yes: Yes = False,
) -> Result | Confirm:
    scope = await call.scope()
    source = await store.get(call.db, scope, name)
    if not yes:
        count = len(await documents_of(call, source))
        return call.confirm(
            Text(f"Stop syncing “{source.name}”? Its documents stay.", f"要停止同步“{source.name}”吗？其文档会保留。")
            if keep_documents
            else Text(
                f"Delete “{source.name}” and its {counted(count, 'document')}? This cannot be undone.",
                f"要删除“{source.name}”及其 {count} 个文档吗？此操作无法撤销。",
            )
        )
    deleted = await call.services.sync.delete(scope, source, keep_documents=keep_documents)
    await originals.sweep(call.db, call.services.blobs)
    return Result(
        Text(
            f"Deleted the source “{source.name}” and {counted(deleted, 'document')}.",
            f"已删除来源“{source.name}”和 {deleted} 个文档。",
        ),
        {"source": source.name, "deleted_documents": deleted},
        tone="success",
    )


async def _outcome(call: Call, source: Source, ticket: int, wait: bool) -> AsyncGenerator[CommandEvent, None]:
    if not wait and call.door != "chat":
        queued = Text(f"“{source.name}” is queued to sync.", f"“{source.name}”已排队等待同步。")
        advice = [] if await jobs.worker_is_alive(call.db) else [_NO_WORKER]
        yield Result(joined([queued, *advice]), as_data(await _current(call, source)), tone="success")
        return
    async with StandIn(call) as stand_in:
        last = None
        while (source := await _current(call, source)).served < ticket:
            has_worker = await stand_in.find_worker()
            syncing = Text(f"Syncing {source.name}", f"正在同步 {source.name}")
            if (progress := Progress(syncing if has_worker else NO_WORKER)) != last:
                yield (last := progress)
            await asyncio.sleep(0.2)
        async for event in follow(call, list((await claims.owned(call.db, source)).values())):
            yield event
    card = await card_of(call, source)
    yield replace(card, tone="error" if source.report.error else "warning" if card.data["problems"] else "success")


async def _current(call: Call, source: Source) -> Source:
    if current := await store.by_id(call.db, source.id):
        return current
    raise NotFound(Text(f"The source “{source.name}” has just been deleted.", f"来源“{source.name}”刚刚已被删除。"))


def _open_button(source: Source) -> Button:
    return Button(Text("Open", "打开"), command_line("source show", source.name))

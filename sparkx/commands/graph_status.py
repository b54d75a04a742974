"""/graph list and /graph status: how far each graph has come, counted over what the reader may see."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import asdict
from typing import Any

from sparkx.access.grants import Level
from sparkx.access.scope import Scope
from sparkx.commands.call import Call
from sparkx.commands.common import BASE, STATUS, BaseName, Page, PageNumber
from sparkx.commands.events import Button, Progress, Result, Row, Table, Tone, Words
from sparkx.commands.graph import commands
from sparkx.commands.line import command_line
from sparkx.commands.stand_in import NO_WORKER, StandIn
from sparkx.core.text import Text, counted, joined, money
from sparkx.graph import builds, types
from sparkx.graph.budget import Amount
from sparkx.graph.builds import State
from sparkx.knowledge import bases
from sparkx.knowledge.bases import Base
from sparkx.storage import jobs

TYPES = Text("Entity types", "实体类型")
_CHUNKS, _ENTITIES, _FACTS = Text("Chunks read", "已抽取片段"), Text("Entities", "实体"), Text("Facts", "事实")
_LABELS: dict[State, Text] = {
    "off": Text("Not built", "未构建"),
    "building": Text("Building", "构建中"),
    "paused": Text("Paused", "已暂停"),
    "ready": Text("Up to date", "已是最新"),
    "stopped": Text("Stopped", "已停止"),
    "capped": Text("Cap reached", "已达上限"),
}
_MEANINGS: dict[State, Text] = {
    "off": Text("An owner can start it with /graph build.", "所有者可用 /graph build 开始构建。"),
    "building": Text("It goes on in the background.", "构建在后台继续进行。"),
    "paused": Text("It will try again by itself.", "稍后会自动重试。"),
    "ready": Text("New documents are extracted as they arrive.", "新文档加入后会自动抽取。"),
    "stopped": Text("What was extracted stays in use.", "已抽取的内容仍可使用。"),
    "capped": Text(
        "What was extracted stays in use. The rest needs a new cap.", "已抽取的内容仍可使用，其余需要新的上限。"
    ),
}
_TONES: dict[State, Tone] = {"ready": "success", "paused": "warning", "capped": "warning"}


@commands.verb("list", Text("List the knowledge graphs", "列出知识图谱"), role="member", changes=False)
async def list_graphs(call: Call, *, page: PageNumber | None = None) -> Result:
    scope, rows, listed = await call.scope(), [], []
    held = [base for base in await bases.readable(call.db, scope) if not base.connector]
    shown = Page.of(call, page, len(held), "graph list")
    for base in held[shown.rows]:
        now, size = await builds.status(call.db, scope, base.id), await builds.size(call.db, scope, base.id)
        cells: list[Words] = [
            base.name,
            _LABELS[now.state],
            f"{now.done:,} / {now.chunks:,}",
            *(f"{n:,}" for n in size),
        ]
        opening = Button(Text("Open", "打开"), command_line("graph status", base.name))
        rows.append(Row(cells, [opening, *_buttons(scope, base, now.state)]))
        listed.append(_as_data(base, now, size))
    about = Text(
        "Search follows links between documents at no cost. A graph adds entities and facts, found by a chat model.",
        "检索会免费沿文档之间的链接查找。图谱在此之上加入由对话模型抽取的实体和事实。",
    )
    none = Text("You have no knowledge base yet. /kb create makes one.", "您还没有知识库。可用 /kb create 创建。")
    tables = [Table([BASE, STATUS, _CHUNKS, _ENTITIES, _FACTS], rows)] if rows else []
    return Result(about if held else none, {"graphs": listed}, tables=tables, buttons=shown.buttons)


@commands.verb("status", Text("Show how far a graph has come", "查看图谱的构建进度"), role="member", changes=False)
async def status(call: Call, kb: BaseName) -> Result:
    return await report(call, bases.holding_documents(await bases.get(call.db, await call.scope(), kb)))


async def report(call: Call, base: Base) -> Result:
    scope = await call.scope()
    now, size = await builds.status(call.db, scope, base.id), await builds.size(call.db, scope, base.id)
    entity_types, is_owner = await types.of_base(call.db, base.id), scope.levels.get(base.id) == Level.OWNER
    data = _as_data(base, now, size) | {"types": entity_types}
    pairs: list[tuple[Words, Words]] = [
        (_CHUNKS, f"{now.done:,} / {now.chunks:,}"),
        (_ENTITIES, f"{size[0]:,}"),
        (_FACTS, f"{size[1]:,}"),
        (TYPES, joined(map(types.label, entity_types), ", ", "、")),
    ]
    sentences, buttons = [_MEANINGS[now.state]], _buttons(scope, base, now.state)
    if now.state == "building" and not await jobs.worker_is_alive(call.db):
        sentences = [NO_WORKER]
    if now.failed:
        sentences.append(
            Text(
                f"The model gave nothing usable for {counted(now.failed, 'chunk')}.",
                f"有 {now.failed} 个片段未能抽取。",
            )
        )
    if is_owner and now.spent and now.cap:
        sentences = [*filter(None, [now.problem]), *sentences]
        pairs += [
            (Text("Model", "模型"), now.model or ""),
            (Text("Cap", "上限"), amount(now.cap)),
            (Text("Used of it", "已用"), amount(Amount(now.spent.calls, now.spent.tokens, now.spent.cost or None))),
        ]
        data |= {"model": now.model, "cap": asdict(now.cap), "spent": asdict(now.spent)}
        data |= {"problem": now.problem and now.problem.en}
        again = command_line("graph build", base.name, retry_failed=True)
        buttons += [Button(Text("Try those again", "重试这些片段"), again)] if now.failed else []
    return Result(
        joined(sentences),
        data,
        joined([Text(f"The graph of “{base.name}”", f"“{base.name}”的图谱"), _LABELS[now.state]], ": ", "："),
        "warning" if now.failed else _TONES.get(now.state, "plain"),
        [Table([], [Row(pair) for pair in pairs])],
        buttons=buttons,
    )


async def follow(call: Call, base: Base) -> AsyncGenerator[Progress, None]:
    """Until it has caught up or halted. In a shell with no worker running, this process does the work."""
    scope, pause, last = await call.scope(), 0.05, None
    async with StandIn(call) as stand_in:
        while (now := await builds.status(call.db, scope, base.id)).state == "building":
            has_worker = await stand_in.find_worker()
            text = Text(
                f"Extracting: {now.done:,} of {now.chunks:,} chunks", f"正在抽取：{now.done}/{now.chunks} 个片段"
            )
            progress = Progress(text, now.done, now.chunks) if has_worker else Progress(NO_WORKER)
            if progress != last:
                yield (last := progress)
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 0.3 + now.chunks / 10_000)
        # Leaving now would cut off calls that are paid for, and no other worker is there to write the summaries.
        while stand_in.is_working and await builds.has_job(call.db, base.id):  # noqa: ASYNC110
            await asyncio.sleep(pause)


def amount(of: Amount) -> Text:
    parts = [
        None if of.calls is None else Text(counted(of.calls, "call"), f"{of.calls:,} 次调用"),
        None if of.tokens is None else Text(counted(of.tokens, "token"), f"{of.tokens:,} 个词元"),
        None if of.cost is None else Text(f"a cost of {money(of.cost)}", f"费用 {money(of.cost)}"),
    ]
    return joined(filter(None, parts), ", ", "、")


def _buttons(scope: Scope, base: Base, state: State) -> list[Button]:
    verb, label, needed = {
        "off": ("build", Text("Build", "构建"), Level.OWNER),
        "capped": ("build", Text("Go on", "继续构建"), Level.OWNER),
        "stopped": ("resume", Text("Resume", "继续"), Level.OWNER),
        "paused": ("resume", Text("Try now", "立即重试"), Level.OWNER),
    }.get(state, ("stop", Text("Stop", "停止"), Level.EDITOR))
    may = state != "ready" and scope.levels.get(base.id, Level.READER) >= needed
    return [Button(label, command_line(f"graph {verb}", base.name))] if may else []


def _as_data(base: Base, now: builds.Status, size: tuple[int, int]) -> dict[str, Any]:
    counts = {"chunks": now.chunks, "done": now.done, "failed": now.failed, "entities": size[0], "facts": size[1]}
    return {"kb": base.name, "status": now.state, **counts}

"""/kb reindex: move a knowledge base to another embedding model."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands import kb as kb_noun
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, Wait
from sparkx.commands.events import Button, CommandEvent, Form, Progress, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.stand_in import NO_WORKER, StandIn
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, joined
from sparkx.ingest import reindex_job
from sparkx.knowledge import bases, spaces
from sparkx.knowledge.bases import Base
from sparkx.models.embedders import Space
from sparkx.storage import jobs

_NO_MODEL = Text(
    "There is no embedding model. An admin can add one with /model add.", "还没有向量模型。管理员可用 /model add 添加。"
)
_WHAT_HAPPENS = Text(
    "Every chunk is sent to the chosen model. Search keeps using the present one until all are done.",
    "每个片段都会发送给所选模型。全部完成之前，检索仍使用当前模型。",
)


async def _model_names(call: Call) -> list[str]:
    return await call.services.models.embedders.names()


@kb_noun.commands.verb(
    "reindex", Text("Move a knowledge base to another embedding model", "为知识库更换向量模型"), role="member"
)
async def reindex(
    call: Call,
    kb: BaseName,
    *,
    model: Annotated[str | None, Ask(kb_noun.EMBEDDER, choices=_model_names)] = None,
    wait: Wait = False,
) -> AsyncGenerator[CommandEvent, None]:
    base, names = await bases.get(call.db, await call.scope(), kb, Level.OWNER), await _model_names(call)
    bases.holding_documents(base)
    if not names:
        raise Conflict(_NO_MODEL)
    if model is None and call.door == "chat":
        yield await _form(call, base, names[0])
        return
    embedder = await call.services.models.embedders.named(model or names[0])
    before, space = await spaces.of_base(call.db, base.id), await spaces.ensure(call.db, embedder)
    await reindex_job.begin(call.db, base.id, space)
    if wait or call.door == "chat":
        async with aclosing(follow(call, base)) as updates:
            async for progress in updates:
                yield progress
    yield await _report(call, base, space, moved=before is None or before.id != space.id)


async def _form(call: Call, base: Base, default: str) -> Form:
    form = await kb_noun.commands.verbs["reindex"].form(call, {"kb": base.name, "model": default})
    return replace(form, text=_WHAT_HAPPENS, fields=[replace(field, required=True) for field in form.fields])


async def follow(call: Call, base: Base) -> AsyncGenerator[Progress, None]:
    """Until the move ends or pauses. In a shell with no worker running, this process does the work."""
    pause, last = 0.05, None
    async with StandIn(call) as stand_in:
        while (move := await reindex_job.under_way(call.db, base.id)) and not move.paused_by:
            has_worker = await stand_in.find_worker()
            text = Text(
                f"Reindexing: {move.done:,} of {move.total:,} chunks", f"正在重建索引：{move.done}/{move.total} 个片段"
            )
            progress = Progress(text, move.done, move.total or None) if has_worker else Progress(NO_WORKER)
            if progress != last:
                yield (last := progress)
            await asyncio.sleep(pause)
            # Counting takes longer in a large base.
            pause = min(pause * 1.3, 0.3 + move.total / 20_000)
        # No other worker is there to drop the old vectors.
        while stand_in.is_working and move is None and await reindex_job.has_job(call.db, base.id):  # noqa: ASYNC110
            await asyncio.sleep(pause)


async def _report(call: Call, base: Base, wanted: Space, *, moved: bool) -> Result:
    move = await reindex_job.under_way(call.db, base.id)
    space = move.space if move else await spaces.of_base(call.db, base.id) or wanted
    name, label = base.name, space.label
    if move is None:
        status = "done"
        now = Text(f"“{name}” now uses {label}.", f"“{name}”现已使用 {label}。")
        sentences = [now if moved else Text(f"“{name}” already uses {label}.", f"“{name}”已在使用 {label}。")]
    elif move.paused_by:
        status = "paused"
        paused = Text(
            f"Reindexing “{name}” is paused, and goes on by itself when {label} answers.",
            f"“{name}”的索引重建已暂停，{label} 恢复后会自动继续。",
        )
        sentences = [paused, move.paused_by]
    else:
        status = "queued"
        sentences = [Text(f"Reindexing “{name}” for {label}.", f"正在用 {label} 为“{name}”重建索引。")]
        sentences += [] if await jobs.worker_is_alive(call.db) else [NO_WORKER]
    warning = spaces.scan_warning(space)
    return Result(
        joined(filter(None, [*sentences, warning])),
        {"kb": name, "embedder": label, "dimensions": space.dimensions, "status": status},
        tone="error" if status == "paused" else "warning" if warning else "success",
        buttons=[Button(Text("Open", "打开"), command_line("kb show", name))],
    )

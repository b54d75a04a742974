"""/graph build, stop, resume, set and delete. What costs money is for the base's owners."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.agents.settings import default_small_model
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, EditableBase, clears
from sparkx.commands.events import CommandEvent, Confirm, Form, Result
from sparkx.commands.graph import commands
from sparkx.commands.graph_status import TYPES, amount, follow, report
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.conversations import usage
from sparkx.core.errors import Conflict, InvalidInput, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, counted, joined, say
from sparkx.graph import backlog, budget, builds
from sparkx.graph import types as entity_types
from sparkx.graph.budget import Amount
from sparkx.knowledge import bases
from sparkx.knowledge.bases import Base
from sparkx.models.chats import NO_CHAT_MODEL, ChatModel
from sparkx.models.options import read_option

_LEAST_DEFAULT_CAP = 100
_OPTIONAL = Text("Optional. It counts from now on", "可不填，从现在起计算")

MaxCalls = Annotated[int | None, Ask(Text("Most calls", "调用次数上限"), _OPTIONAL)]
MaxTokens = Annotated[int | None, Ask(Text("Most tokens", "词元上限"), _OPTIONAL)]
MaxCost = Annotated[str | None, Ask(Text("Most cost", "费用上限"), _OPTIONAL)]
Wait = Annotated[bool, Ask(Text("Wait until it is built", "等待构建完成"), in_form=False)]


async def _chat_models(call: Call) -> list[str]:
    return [each.name for each in await call.services.models.chats.store.all() if each.kind == "chat"]


@commands.verb("build", Text("Extract entities and facts with a chat model", "用对话模型抽取实体和事实"), role="member")
async def build(
    call: Call,
    kb: BaseName,
    *,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    model: Annotated[str | None, Ask(Text("Chat model", "对话模型"), choices=_chat_models)] = None,
    retry_failed: Annotated[bool, Ask(Text("Try failed chunks again", "重试未能抽取的片段"), in_form=False)] = False,
    wait: Wait = False,
    yes: Yes = False,
) -> AsyncGenerator[CommandEvent, None]:
    base = await _owned(call, kb)
    if model is not None and model not in (known := await _chat_models(call)):
        missing = Text(f"There is no chat model named “{model}”.", f"没有名为“{model}”的对话模型。")
        raise NotFound(joined([missing, did_you_mean(model, known, Text("Leave out --model.", "请去掉 --model。"))]))
    earlier, cap = await builds.status(call.db, await call.scope(), base.id), _cap(max_calls, max_tokens, max_cost)
    kept = None if cap or earlier.state == "capped" else earlier.cap
    chosen = await _usable_model(call, model or earlier.model, cap or kept)
    expected = await backlog.estimate(call.db, chosen, base.id, with_failed=retry_failed)
    cap = cap or kept or Amount(calls=max(2 * (expected.chunks + expected.summaries), _LEAST_DEFAULT_CAP))
    if not yes:
        yield call.confirm(_question(chosen, expected, cap))
        return
    # While the wanted model rests, `chosen` is its backup, which must not take its place for good.
    wanted = chosen.llm.candidates[0].endpoint.name
    await builds.start(call.db, base.id, call.principal, wanted, None if kept else cap, with_failed=retry_failed)
    async with aclosing(_followed(call, base, wait=wait)) as events:
        async for event in events:
            yield event


@commands.verb("stop", Text("Stop building a graph", "停止构建图谱"), role="member")
async def stop(call: Call, kb: EditableBase) -> Result:
    base = await bases.get(call.db, await call.scope(), kb, Level.EDITOR)
    if not await builds.stop(call.db, base.id):
        raise _not_built(base)
    return await report(call, base)


@commands.verb("resume", Text("Go on building a graph", "继续构建图谱"), role="member")
async def resume(
    call: Call,
    kb: BaseName,
    *,
    max_calls: MaxCalls = None,
    max_tokens: MaxTokens = None,
    max_cost: MaxCost = None,
    wait: Wait = False,
) -> AsyncGenerator[CommandEvent, None]:
    base, cap = await _owned(call, kb), _cap(max_calls, max_tokens, max_cost)
    now = await builds.status(call.db, await call.scope(), base.id)
    if now.state == "off":
        raise _not_built(base)
    if now.state == "capped" and cap is None:
        raise Conflict(
            Text(
                "Its cap is reached. Give a new one with --max-calls, --max-tokens or --max-cost; /graph build shows"
                " what the rest will take.",
                "已达到上限。请用 --max-calls、--max-tokens 或 --max-cost 给出新的上限；/graph build 可估算剩余用量。",
            )
        )
    await _usable_model(call, now.model, cap or now.cap)
    await builds.start(call.db, base.id, call.principal, now.model, cap)
    async with aclosing(_followed(call, base, wait=wait)) as events:
        async for event in events:
            yield event


@commands.verb("set", Text("Choose the types of entity to extract", "设置要抽取的实体类型"), role="member")
async def set_types(
    call: Call,
    kb: BaseName,
    *,
    types: Annotated[str | None, Ask(TYPES, Text("With commas between", "用逗号分隔"), clears=True)] = None,
) -> Result | Form:
    base = await _owned(call, kb)
    if types is None and call.door == "chat":
        listed = joined(map(entity_types.label, await entity_types.of_base(call.db, base.id)), ", ", "，")
        return await commands.verbs["set"].form(call, {"kb": base.name, "types": say(listed, call.language)})
    if types is None:
        return await report(call, base)
    await entity_types.save(call.db, base.id, [] if clears(types) else entity_types.parse(types))
    saved = Text(
        "Saved. The types apply to chunks that are extracted from now on. To redo the others, run /graph delete and"
        " build again.",
        "已保存，对之后抽取的片段生效。如需重新抽取已有片段，请先运行 /graph delete 再构建。",
    )
    return replace(await report(call, base), text=saved, tone="success")


@commands.verb("delete", Text("Delete a graph", "删除图谱"), role="member")
async def delete(call: Call, kb: BaseName, *, yes: Yes = False) -> Result | Confirm:
    base = await _owned(call, kb)
    if not yes:
        question = Text(
            f"Delete the graph of “{base.name}”, with its merges and splits? The documents stay. Building it again"
            " pays for every chunk again.",
            f"删除“{base.name}”的图谱及其合并、拆分记录？文档会保留，但重新构建时每个片段都要再次付费。",
        )
        return Confirm(question, command_line("graph delete", base.name, yes=True))
    await builds.delete(call.db, base.id)
    deleted = Text(f"The graph of “{base.name}” is deleted.", f"已删除“{base.name}”的图谱。")
    return Result(deleted, {"kb": base.name}, tone="success")


async def _owned(call: Call, kb: str) -> Base:
    return bases.holding_documents(await bases.get(call.db, await call.scope(), kb, Level.OWNER))


async def _usable_model(call: Call, name: str | None, cap: Amount | None) -> ChatModel:
    model = await call.services.models.chats.get(name or await default_small_model(call.db))
    if model is None:
        raise Conflict(NO_CHAT_MODEL)
    budget.check_priced(model, cap.cost if cap else None)
    await usage.check_quota(call.db, call.principal)
    return model


async def _followed(call: Call, base: Base, *, wait: bool) -> AsyncGenerator[CommandEvent, None]:
    if wait or call.door == "chat":
        async with aclosing(follow(call, base)) as updates:
            async for progress in updates:
                yield progress
    yield await report(call, base)


def _cap(calls: int | None, tokens: int | None, typed_cost: str | None) -> Amount | None:
    try:
        cost = None if typed_cost is None else float(read_option("input_price", typed_cost, "chat"))
    except InvalidInput:
        cost = 0
    if cost == 0:
        raise InvalidInput(
            Text(
                f"--max-cost must be a number above 0, such as 2.50, not “{typed_cost}”.",
                f"--max-cost 应为大于 0 的数字（如 2.50），而不是“{typed_cost}”。",
            )
        )
    return Amount(calls, tokens, cost) if calls or tokens or cost else None


def _question(model: ChatModel, expected: backlog.Estimate, cap: Amount) -> Text:
    total, limit = amount(expected.total), amount(cap)
    sentences = [
        Text(
            f"With {model.name}, expect about {total.en}: one call for each of {counted(expected.chunks, 'chunk')}, and"
            f" {expected.summaries:,} allowed for summaries.",
            f"使用 {model.name} 预计需要约 {total.zh}："
            f"{expected.chunks} 个片段各一次，另为摘要预留 {expected.summaries} 次。",
        ),
        Text("The model has no prices, so the cost is unknown.", "该模型未填写价格，无法估算费用。")
        if expected.total.cost is None
        else None,
        Text(
            f"New documents will be extracted too, up to a cap of {limit.en} in all. --max-calls, --max-tokens or"
            " --max-cost sets another. Build it?",
            f"之后添加的文档也会自动抽取，总上限为 {limit.zh}，"
            "可用 --max-calls、--max-tokens 或 --max-cost 更改。开始构建？",
        ),
    ]
    return joined(filter(None, sentences))


def _not_built(base: Base) -> Conflict:
    return Conflict(
        Text(
            f"“{base.name}” has no graph. An owner can start one with /graph build.",
            f"“{base.name}”还没有图谱。所有者可用 /graph build 构建。",
        )
    )

"""/eval generate and collect: cases from a chat model, and from people's feedback."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import Annotated
from uuid import uuid4

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import usable
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName
from sparkx.commands.eval import AgentName, AnySetName, commands, saved
from sparkx.commands.eval_figures import cost_question
from sparkx.commands.eval_target import Target
from sparkx.commands.events import CommandEvent, Progress, Result, Row, Table
from sparkx.commands.feedback import Days, Kind, checked_days
from sparkx.commands.parameters import Ask, Yes
from sparkx.conversations import feedback, usage
from sparkx.core.errors import InvalidInput, ModelFailure, Unavailable
from sparkx.core.metering import ModelCall
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import cases, generating
from sparkx.evaluation.cases import Case
from sparkx.evaluation.generating import Fault

_MOST_GENERATED = 500
_FAULTS: dict[Fault, Text] = {
    "unusable": Text("No usable question and answer", "没有写出可用的问题和答案"),
    "invented": Text("The answer is not in the passage", "答案不在原文中"),
    "given away": Text("The question contains its answer", "问题中已包含答案"),
    "needs the passage": Text("The question points at the passage", "问题离开原文就无法理解"),
    "other language": Text("Not in the passage's language", "与原文语言不一致"),
    "repeated": Text("The set has this question already", "问题重复"),
}
_NO_MODEL = Text(
    "Writing questions needs a chat model. An admin can add one with /model add.",
    "生成问题需要对话模型。管理员可用 /model add 添加。",
)
_NONE_KEPT = Text(
    "None of the model's questions passed the checks. Try a stronger model.",
    "模型写出的问题都未通过检查。请换用更强的模型。",
)


@commands.verb("generate", Text("Have a model write cases from a base", "由模型根据知识库生成用例"), role="editor")
async def generate(
    call: Call,
    name: AnySetName,
    *,
    kb: BaseName,
    count: Annotated[int, Ask(Text("How many", "数量"))] = 20,
    agent: AgentName | None = None,
    yes: Yes = False,
) -> AsyncGenerator[CommandEvent, None]:
    if count > _MOST_GENERATED:
        raise InvalidInput(Text(f"--count can be {_MOST_GENERATED} at most.", f"--count 最大为 {_MOST_GENERATED}。"))
    target, calls = await Target.of(call, name, kb, agent), list[ModelCall]()
    settings = (await usable(call.db, call.principal, target.agent or DEFAULT_AGENT)).settings
    if not (model := await call.services.models.chats.get(settings.model, meter=calls.append)):
        raise Unavailable(_NO_MODEL)
    chosen = target.existing
    known: set[object] = {case.key for case in await cases.of_set(call.db, target.scope, chosen)} if chosen else set()
    passages = await generating.passages(call.db, target.searched, count, chosen.id if chosen else None, len(known))
    if not passages:
        raise InvalidInput(
            Text(f"“{kb}” has no text to ask about. Add documents.", f"“{kb}”中没有可用的内容，请先添加文档。")
        )
    if not yes:
        yield call.confirm(cost_question({model.name: len(passages)}))
        return
    made, faults, failure = None, Counter[Fault](), None
    try:
        for done, passage in enumerate(passages):
            yield Progress(Text("Writing questions", "正在生成问题"), done, len(passages))
            await usage.check_quota(call.db, call.principal)
            try:
                written = await generating.write_case(model, passage, known)
            finally:
                spent, calls[:] = calls[:], []
                await asyncio.shield(usage.record(call.db, spent, principal=call.principal, trace_id=uuid4()))
            if isinstance(written, Case):
                made = made or await target.made(call.db)
                await cases.add(call.db, made, [written])
                known.add(written.key)
            else:
                faults[written] += 1
    except (ModelFailure, usage.QuotaExceeded) as error:
        failure = error.message
    kept = done + (failure is None) - faults.total()
    rows = [Row([_FAULTS[fault], str(times)]) for fault, times in faults.most_common()]
    tables = [Table([], rows, Text("Discarded", "已丢弃"))] * bool(rows)
    if made is None:
        yield Result(failure or _NONE_KEPT, {"added": 0, "discarded": dict(faults)}, tone="error", tables=tables)
        return
    added = Text(f"Added {counted(kept, 'model-labelled case')}.", f"已添加 {kept} 个模型标注的用例。")
    result = await saved(call, made, joined([failure, added]) if failure else added, added=kept, discarded=dict(faults))
    yield replace(result, tables=tables, tone="error" if failure else "success")


@commands.verb(
    "collect", Text("Make cases of disliked or unanswered questions", "把被点踩或未答出的问题加入测试集"), role="editor"
)
async def collect(
    call: Call,
    name: AnySetName,
    *,
    kind: Kind = "disliked",
    days: Days = 30,
    kb: BaseName | None = None,
    agent: AgentName | None = None,
) -> Result:
    target = await Target.of(call, name, kb, agent)
    missed = await feedback.misses(call.db, target.scope, checked_days(days), kind)
    if not missed:
        raise InvalidInput(
            Text(
                f"There are no such questions in the last {counted(days, 'day')}. Try more --days, or --kind all.",
                f"最近 {days} 天没有这类问题。请增大 --days，或改用 --kind all。",
            )
        )
    async with call.db.transaction() as tx:
        chosen = await target.made(tx)
        known = {case.key for case in await cases.of_set(tx, target.scope, chosen)}
        drawn = (Case(miss.question, message_id=miss.message_id) for miss in missed)
        new = list({case.key: case for case in drawn if case.key not in known}.values())
        await cases.add(tx, chosen, new)
    added = Text(f"Added {counted(len(new), 'question')}.", f"已添加 {len(new)} 个问题。")
    return await saved(call, chosen, added, added=len(new))

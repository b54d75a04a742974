"""/sample: the stored answers of an agent."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from typing import Annotated, Any

from sparkx.agents import store as agents
from sparkx.agents.samples import portable, sources, store
from sparkx.agents.samples.index import index_of
from sparkx.agents.samples.sample import Sample, date_in, questions_in
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import Agent
from sparkx.commands.agent import EditableAgent
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, STATUS, Page, PageNumber, one_line
from sparkx.commands.events import Button, Confirm, Form, Progress, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined

commands = Noun("sample", Text("Saved answers to common questions", "常见问题的预存答案（样例）"), "bookmark")

QUESTION = Text("Question", "问题")
STATES = {
    "active": Text("Active", "生效中"),
    "expired": Text("Expired", "已过期"),
    "suspended": Text("Suspended: a document it cites has changed", "已暂停：引用的文档有变动"),
}
_ANSWER = Text("Answer", "答案")
_REWORDINGS = Text("Rewordings", "相似问法")
_COUNTER_EXAMPLES = Text("Counter-examples", "反例")
_EXPIRES = Text("Valid until", "有效期至")
_SAME = Text("Other ways to ask it, one on each line", "同一问题的其他问法，每行一个")
_DIFFERENT = Text("Questions that must not get this answer, one on each line", "不应得到此答案的问题，每行一个")
_TEST = Text("Try a question", "试问一下")

SampleNumber = Annotated[int, Ask(Text("Sample number", "样例编号"))]
Question = Annotated[str, Ask(QUESTION, long=True)]
Answer = Annotated[str, Ask(_ANSWER, long=True)]
Rewordings = Annotated[str, Ask(_REWORDINGS, _SAME, long=True, clears=True)]
CounterExamples = Annotated[str, Ask(_COUNTER_EXAMPLES, _DIFFERENT, long=True, clears=True)]
MoreRewordings = Annotated[Sequence[str], Ask(Text("Another rewording", "新增相似问法"), long=True, in_form=False)]
MoreCounterExamples = Annotated[
    Sequence[str], Ask(Text("Another counter-example", "新增反例"), long=True, in_form=False)
]
Expires = Annotated[str, Ask(_EXPIRES, Text("Such as 2030-12-31", "例如 2030-12-31"), clears=True)]
FromAnswer = Annotated[str, Ask(Text("The id of one of your answers", "您的某条回答的编号"), in_form=False)]


@commands.verb("list", Text("List an agent's samples", "列出智能体的样例"), role="member", changes=False)
async def list_samples(
    call: Call, agent: EditableAgent | None = None, *, page: PageNumber | None = None
) -> Result | Form:
    if agent is None and call.door == "chat":
        form = await commands.verbs["list"].form(call, {})
        if [choice.value for choice in form.fields[0].choices] != [DEFAULT_AGENT]:
            return replace(form, fields=[replace(each, required=True) for each in form.fields])
    chosen = await agents.editable(call.db, call.principal, agent or DEFAULT_AGENT)
    held = await store.readable(call.db, await call.scope(), chosen.id)
    held.sort(key=lambda sample: sample.state != "suspended")
    shown = Page.of(call, page, len(held), command_line("sample list", chosen.name))
    labels = {"add": Text("Add a sample", "添加样例"), "import": Text("Import", "导入")}
    labels |= {"test": _TEST, "export": Text("Export", "导出")} if held else {}
    buttons = [Button(label, command_line(f"sample {verb}", chosen.name)) for verb, label in labels.items()]
    text = Text(f"“{chosen.name}” has {counted(len(held), 'sample')}.", f"“{chosen.name}”有 {len(held)} 个样例。")
    return Result(
        joined([text, *switched_off(chosen)]),
        {"samples": [data_of(sample) for sample in held[shown.rows]], "total": len(held)},
        tables=[_table(chosen, held[shown.rows])] if held else [],
        buttons=[*shown.buttons, *buttons],
    )


@commands.verb("add", Text("Add a sample", "添加样例"), role="member")
async def add(
    call: Call,
    agent: EditableAgent,
    *,
    question: Question = "",
    answer: Answer = "",
    rewording: MoreRewordings = (),
    rewordings: Rewordings = "",
    counter_example: MoreCounterExamples = (),
    counter_examples: CounterExamples = "",
    expires: Expires = "",
    from_answer: FromAnswer = "",
) -> Result | Form:
    chosen, scope = await agents.editable(call.db, call.principal, agent), await call.scope()
    if not (from_answer or question or answer):
        if call.door != "chat":
            raise InvalidInput(Text("Give --question and --answer.", "请提供 --question 和 --answer。"))
        form = await commands.verbs["add"].form(call, {"agent": chosen.name})
        return replace(
            form, fields=[replace(f, required=f.required or f.name in ("question", "answer")) for f in form.fields]
        )
    begun = await sources.from_answer(call.db, scope, from_answer) if from_answer else Sample("", "")
    sample = _changed(begun, question or None, answer or None, rewordings, counter_examples, expires)
    sample = _with_more(sample, rewording, counter_example).checked()
    async with call.db.transaction() as tx:
        store.refuse_repeats(sample, await store.locked(tx, scope, chosen.id))
        [sample] = await store.save(tx, chosen.id, [sample])
    return await _saved(call, chosen, sample)


@commands.verb("set", Text("Change a sample", "修改样例"), role="member")
async def set_sample(
    call: Call,
    agent: EditableAgent,
    number: SampleNumber,
    *,
    question: Question | None = None,
    answer: Answer | None = None,
    rewording: MoreRewordings = (),
    rewordings: Rewordings | None = None,
    counter_example: MoreCounterExamples = (),
    counter_examples: CounterExamples | None = None,
    expires: Expires | None = None,
) -> Result | Form:
    chosen, scope = await agents.editable(call.db, call.principal, agent), await call.scope()
    replacing = (question, answer, rewordings, counter_examples, expires)
    if all(each is None for each in replacing) and not (rewording or counter_example):
        return await _filled_form(call, chosen, await store.get(call.db, scope, chosen.id, number))
    async with call.db.transaction() as tx:
        held, old = await store.locked(tx, scope, chosen.id), await store.get(tx, scope, chosen.id, number)
        sample = _with_more(_changed(old, *replacing), rewording, counter_example).checked()
        store.refuse_repeats(sample, held)
        await store.save(tx, chosen.id, [sample])
    return await _saved(call, chosen, sample)


@commands.verb(
    "resume", Text("Confirm that a suspended sample is still right", "确认暂停的样例仍然正确"), role="member"
)
async def resume(call: Call, agent: EditableAgent, number: SampleNumber) -> Result:
    chosen, scope = await agents.editable(call.db, call.principal, agent), await call.scope()
    async with call.db.transaction() as tx:
        await store.locked(tx, scope, chosen.id)
        sample = await store.get(tx, scope, chosen.id, number)
        cited = [await sources.approved(tx, scope, source) for source in sample.sources]
        await store.save(tx, chosen.id, [replace(sample, sources=cited)])
    result = await _saved(call, chosen, await store.get(call.db, scope, chosen.id, number))
    if all(source.chunk_id for source in cited):
        return result
    gone = Text(
        "A passage that it quoted is no longer in the document, so that citation is left out. Check the answer.",
        "它引用的某段文字已不在文档中，该引用将不再显示。请核对答案。",
    )
    return replace(result, text=joined([result.text, gone]), tone="warning")


@commands.verb("delete", Text("Delete a sample", "删除样例"), role="member")
async def delete(call: Call, agent: EditableAgent, number: SampleNumber, *, yes: Yes = False) -> Result | Confirm:
    chosen = await agents.editable(call.db, call.principal, agent)
    await store.get(call.db, await call.scope(), chosen.id, number)
    if not yes:
        return call.confirm(
            Text(f"Delete sample {number} of “{chosen.name}”?", f"要删除“{chosen.name}”的样例 {number} 吗？")
        )
    await store.delete(call.db, [number])
    return Result(Text(f"Deleted sample {number}.", f"已删除样例 {number}。"), {"id": number}, tone="success")


def data_of(sample: Sample) -> dict[str, Any]:
    return {"id": sample.id, "status": sample.state, **portable.as_data(sample)}


def switched_off(agent: Agent) -> list[Text]:
    line = "/" + command_line("agent set", agent.name) + " samples=on"
    note = Text(
        f"This agent does not use samples. Switch them on with {line}", f"此智能体未启用样例。可用 {line} 开启。"
    )
    return [] if agent.settings.samples else [note]


async def embedding(call: Call, agent: Agent) -> AsyncGenerator[Progress, None]:
    """Makes the vectors that are missing, so that no question has to wait for them."""
    if index := await index_of(call.db, call.services.models, agent.id):
        total = len(index.unembedded)
        while await index.embed_more(call.db):
            yield Progress(Text("Indexing the questions", "正在索引问题"), total - len(index.unembedded), total)
        await index.drop_unused_vectors(call.db)


def _changed(
    sample: Sample,
    question: str | None,
    answer: str | None,
    rewordings: str | None,
    counter_examples: str | None,
    expires: str | None,
) -> Sample:
    def listed(typed: str | None, held: Sequence[str]) -> Sequence[str]:
        return held if typed is None else questions_in(typed)

    return replace(
        sample,
        question=sample.question if question is None else question,
        answer=sample.answer if answer is None else answer,
        rewordings=listed(rewordings, sample.rewordings),
        counter_examples=listed(counter_examples, sample.counter_examples),
        expires=sample.expires if expires is None else date_in(expires),
    )


def _with_more(sample: Sample, rewordings: Sequence[str], counter_examples: Sequence[str]) -> Sample:
    return replace(
        sample,
        rewordings=[*sample.rewordings, *questions_in("\n".join(rewordings))],
        counter_examples=[*sample.counter_examples, *questions_in("\n".join(counter_examples))],
    )


async def _saved(call: Call, agent: Agent, sample: Sample) -> Result:
    async for _ in embedding(call, agent):
        pass
    return Result(
        joined([Text(f"Saved sample {sample.id}.", f"已保存样例 {sample.id}。"), *switched_off(agent)]),
        data_of(sample),
        tone="success",
        tables=[_table(agent, [sample])],
        buttons=[Button(_TEST, command_line("sample test", agent.name))],
    )


def _table(agent: Agent, samples: Sequence[Sample]) -> Table:
    columns = [QUESTION, STATUS, Text("Hits", "命中次数"), _REWORDINGS, _COUNTER_EXAMPLES, _EXPIRES]
    return Table([*columns, Text("Cites", "引用"), _ANSWER], [_row(agent, each) for each in samples], listed=True)


def _row(agent: Agent, sample: Sample) -> Row:
    def button(label: Text, verb: str) -> Button:
        return Button(label, command_line(f"sample {verb}", agent.name, sample.id))

    cells: list[Words] = [
        f"#{sample.id} {sample.question}",
        STATES[sample.state],
        str(sample.hits),
        one_line(" / ".join(sample.rewordings)),
        one_line(" / ".join(sample.counter_examples)),
        str(sample.expires or ""),
        ", ".join(dict.fromkeys(source.document for source in sample.sources)),
        one_line(sample.answer),
    ]
    buttons = [button(Text("Resume", "恢复"), "resume")] if sample.state == "suspended" else []
    buttons += [button(Text("Edit", "编辑"), "set"), button(DELETE, "delete")]
    return Row(cells, buttons, "plain" if sample.state == "active" else "warning")


async def _filled_form(call: Call, agent: Agent, sample: Sample) -> Form:
    present = {
        "question": sample.question,
        "answer": sample.answer,
        "rewordings": "\n".join(sample.rewordings),
        "counter_examples": "\n".join(sample.counter_examples),
        "expires": str(sample.expires or ""),
    }
    fields = [each for each in (await commands.verbs["set"].form(call, present)).fields if each.name in present]
    title = Text(f"Sample {sample.id}", f"样例 {sample.id}")
    return Form(title, command_line("sample set", agent.name, sample.id), fields)

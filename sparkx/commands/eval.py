"""/eval: test sets. The modules eval_* add the other verbs."""

from collections.abc import Sequence
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.agents.store import usable, usable_agents
from sparkx.commands.call import Call
from sparkx.commands.common import BASE, DELETE, NAME, BaseName, NewName, Page, PageNumber, clears, one_line
from sparkx.commands.eval_target import Target
from sparkx.commands.events import Button, Choice, Confirm, Field, Form, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import cases, sets
from sparkx.evaluation.cases import Case
from sparkx.evaluation.sets import EvalSet
from sparkx.knowledge import bases

commands = Noun("eval", Text("Test sets, and how well they are answered", "测试集与效果评估"), "flask-conical")

AGENT = Text("Agent", "智能体")
QUESTION = Text("Question", "问题")
CASES = Text("Cases", "用例数")
RIGHT_DOCUMENTS = Text("Right documents", "正确文档")
RIGHT_ANSWER = Text("Right answer", "正确答案")
RUN = Text("Run", "运行")
EDIT = Text("Edit", "编辑")
ADD_CASE = Text("Add a case", "添加用例")
_ALL_BASES = Text("All that you can read", "您可读的全部")


async def _set_names(call: Call) -> list[str]:
    return [each.name for each in await sets.readable(call.db, await call.scope())]


async def _agent_names(call: Call) -> list[str]:
    return [agent.name for agent in await usable_agents(call.db, call.principal)]


SetName = Annotated[str, Ask(Text("Test set", "测试集"), choices=_set_names)]
AnySetName = Annotated[
    str, Ask(Text("Test set", "测试集"), Text("A new name, or a set to add to", "新名称，或已有的测试集"))
]
AgentName = Annotated[str, Ask(AGENT, choices=_agent_names)]


@commands.verb("list", Text("List the test sets", "列出测试集"), role="editor", changes=False)
async def list_sets(call: Call, *, page: PageNumber | None = None) -> Result:
    scope = await call.scope()
    every = await sets.readable(call.db, scope)
    paged = Page.of(call, page, len(every), "eval list")
    listed = [(each, await cases.of_set(call.db, scope, each)) for each in every[paged.rows]]
    rows = [
        Row([each.name, _size(held), each.kb or _ALL_BASES, each.agent or "—"], next_steps(each))
        for each, held in listed
    ]
    about = Text(
        "No test sets yet. A set is a list of questions, each with its right documents or answer.",
        "还没有测试集。测试集是一组问题，每个问题附有正确的文档或答案。",
    )
    return Result(
        "" if every else about,
        {"sets": [summary_data(each, held) for each, held in listed]},
        Text("Test sets", "测试集"),
        tables=[Table([NAME, CASES, BASE, AGENT], rows)] if rows else [],
        buttons=[
            *paged.buttons,
            Button(Text("Import a file", "导入文件"), "eval import", "primary"),
            Button(Text("Generate with a model", "用模型生成"), "eval generate"),
            Button(Text("From feedback", "从反馈生成"), "eval collect"),
            Button(Text("New empty set", "新建空测试集"), "eval create"),
        ],
    )


@commands.verb("show", Text("Show a test set's cases", "查看测试集的用例"), role="editor", changes=False)
async def show(call: Call, name: SetName, *, page: PageNumber | None = None) -> Result:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    held = await cases.of_set(call.db, scope, chosen)
    paged = Page.of(call, page, len(held), command_line("eval show", chosen.name))
    editable = chosen.level_of(scope) >= Level.EDITOR
    rows = [_case_row(chosen, case, editable) for case in held[paged.rows]]
    return Result(
        _description(chosen, held),
        summary_data(chosen, held) | {"rows": [case.as_data() for case in held[paged.rows]]},
        chosen.name,
        tables=[Table(["#", QUESTION, RIGHT_DOCUMENTS, RIGHT_ANSWER], rows)] if rows else [],
        buttons=[*paged.buttons, *_set_buttons(chosen, chosen.level_of(scope))],
    )


@commands.verb("create", Text("Create an empty test set", "新建空测试集"), role="editor")
async def create(call: Call, name: NewName, *, kb: BaseName | None = None, agent: AgentName | None = None) -> Result:
    target = await Target.of(call, name, kb, agent)
    made = await sets.create(call.db, target.scope, name, target.kb_id, target.agent)
    add = Button(ADD_CASE, command_line("eval add", made.name), "primary")
    done = Text(f"Created “{made.name}”.", f"已新建“{made.name}”。")
    return Result(done, summary_data(made, []), tone="success", buttons=[add])


@commands.verb(
    "set", Text("Tie a test set to a knowledge base or an agent", "为测试集指定知识库或智能体"), role="editor"
)
async def tie(
    call: Call,
    name: SetName,
    *,
    kb: Annotated[str | None, Ask(BASE, in_form=False, clears=True)] = None,
    agent: Annotated[str | None, Ask(AGENT, in_form=False, clears=True)] = None,
) -> Result | Form:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name, Level.OWNER)
    if kb is None and agent is None:
        base_names = [base.name for base in await bases.readable(call.db, scope)]
        fields = [
            _choice("kb", BASE, chosen.kb, _ALL_BASES, base_names),
            _choice("agent", AGENT, chosen.agent, "—", await _agent_names(call)),
        ]
        return Form(chosen.name, call.line, fields)
    kb = chosen.kb if kb is None else None if clears(kb) else kb
    agent = chosen.agent if agent is None else None if clears(agent) else agent
    if agent:
        agent = (await usable(call.db, call.principal, agent)).name
    await sets.tie(call.db, chosen, (await bases.get(call.db, scope, kb)).id if kb else None, agent)
    return await saved(call, chosen, Text(f"Saved “{chosen.name}”.", f"已保存“{chosen.name}”。"))


@commands.verb("delete", Text("Delete a test set and its runs", "删除测试集及其运行记录"), role="editor")
async def delete(call: Call, name: SetName, *, yes: Yes = False) -> Result | Confirm:
    chosen = await sets.get(call.db, await call.scope(), name, Level.OWNER)
    if not yes:
        return call.confirm(
            Text(f"Delete “{chosen.name}” with its cases and runs?", f"要删除“{chosen.name}”及其用例和运行记录吗？")
        )
    await sets.delete(call.db, chosen)
    return Result(Text(f"Deleted “{chosen.name}”.", f"已删除“{chosen.name}”。"), {"name": chosen.name}, tone="success")


async def saved(call: Call, chosen: EvalSet, what: Text, **data: object) -> Result:
    """`what` was done, and how the set stands now."""
    scope = await call.scope()
    # Whoever unties someone else's set from its base no longer sees it.
    if not (now := await sets.find(call.db, scope, chosen.name)):
        return Result(what, {"name": chosen.name}, tone="success")
    held = await cases.of_set(call.db, scope, now)
    text = joined([what, _description(now, held)])
    return Result(text, summary_data(now, held) | data, now.name, "success", buttons=next_steps(now))


def summary_data(chosen: EvalSet, held: Sequence[Case]) -> dict[str, object]:
    labelled = sum(case.model_labelled for case in held)
    return {"name": chosen.name, "kb": chosen.kb, "agent": chosen.agent, "cases": len(held), "model_labelled": labelled}


def next_steps(chosen: EvalSet) -> list[Button]:
    return [
        Button(Text("Show", "查看"), command_line("eval show", chosen.name)),
        Button(RUN, command_line("eval run", chosen.name)),
    ]


def question_of(case: Case) -> Words:
    question = one_line(case.question)
    return joined([question, Text("(model-labelled)", "（模型标注）")]) if case.model_labelled else question


def documents_of(case: Case) -> Words:
    if not case.answerable:
        return Text("None: it should be refused", "无，应当拒答")
    return one_line(", ".join(case.grades)) or "—"


def model_labelled(held: Sequence[Case]) -> list[Text]:
    count = sum(case.model_labelled for case in held)
    return [
        Text(f"Model-labelled: {count:,} of {len(held):,}.", f"{len(held)} 个用例中有 {count} 个为模型标注。")
    ] * bool(count)


def _size(held: Sequence[Case]) -> Words:
    size, labelled = f"{len(held):,}", sum(case.model_labelled for case in held)
    return Text(f"{size} ({labelled:,} model-labelled)", f"{size}（{labelled} 个为模型标注）") if labelled else size


def _description(chosen: EvalSet, held: Sequence[Case]) -> Text:
    where = (
        Text(f"“{chosen.kb}”", f"“{chosen.kb}”") if chosen.kb else Text("every base you can read", "您可读的全部知识库")
    )
    size = Text(
        f"It has {counted(len(held), 'case')}, put to the agent “{chosen.agent_name}” on {where.en}.",
        f"共 {len(held)} 个用例，由智能体“{chosen.agent_name}”在{where.zh}中作答。",
    )
    bare = sum(case.answerable and not case.grades and not case.answers for case in held)
    to_label = Text(f"Still without a right document or answer: {bare:,}.", f"有 {bare} 个还没有正确文档或答案。")
    return joined([size, *model_labelled(held), *[to_label] * bool(bare)])


def _case_row(chosen: EvalSet, case: Case, editable: bool) -> Row:
    buttons = [
        Button(EDIT, command_line("eval edit", chosen.name, case.id)),
        Button(Text("Remove", "移除"), command_line("eval remove", chosen.name, case.id), "danger"),
    ]
    answer = one_line(" / ".join(case.answers)) or "—"
    return Row([str(case.id), question_of(case), documents_of(case), answer], buttons * editable)


def _set_buttons(chosen: EvalSet, level: Level) -> list[Button]:
    offered = [
        (Level.READER, Button(RUN, command_line("eval run", chosen.name), "primary")),
        (Level.READER, Button(Text("Compare", "对比"), command_line("eval compare", chosen.name))),
        (Level.READER, Button(Text("Tune", "调优"), command_line("eval tune", chosen.name))),
        (Level.READER, Button(Text("Past runs", "运行记录"), command_line("eval runs", chosen.name))),
        (Level.EDITOR, Button(ADD_CASE, command_line("eval add", chosen.name))),
        (Level.READER, Button(Text("Export", "导出"), command_line("eval export", chosen.name))),
        (Level.OWNER, Button(Text("Settings", "设置"), command_line("eval set", chosen.name))),
        (Level.OWNER, Button(DELETE, command_line("eval delete", chosen.name), "danger")),
    ]
    return [button for needed, button in offered if level >= needed]


def _choice(name: str, label: Text, value: str | None, unset: Words, names: Sequence[str]) -> Field:
    choices = [Choice("", unset), *(Choice(each, each) for each in names)]
    return Field(name, label, "choice", value=value or "", choices=choices)

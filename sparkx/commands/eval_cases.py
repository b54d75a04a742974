"""/eval add, edit and remove: one case at a time."""

import json
from dataclasses import replace
from typing import Annotated, Literal

from sparkx.access.grants import Level
from sparkx.commands.call import Call
from sparkx.commands.eval import QUESTION, RIGHT_ANSWER, RIGHT_DOCUMENTS, SetName, commands, saved
from sparkx.commands.events import Confirm, Form, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.core.errors import Conflict
from sparkx.core.text import Text
from sparkx.evaluation import cases, sets
from sparkx.evaluation.cases import Case
from sparkx.evaluation.labels import DocumentNames, answers_in, written_answers
from sparkx.runs.decisions import arguments_from

CaseNumber = Annotated[int, Ask(Text("Case number", "用例编号"))]
Question = Annotated[str, Ask(QUESTION, long=True)]
Documents = Annotated[
    str, Ask(RIGHT_DOCUMENTS, Text("Their names, one on each line", "每行一个文档名称"), long=True, clears=True)
]
Answer = Annotated[
    str,
    Ask(
        RIGHT_ANSWER,
        Text(
            "Words that an answer must contain. Divide alternatives with |", "回答中必须包含的文字，多种写法用 | 分隔"
        ),
        long=True,
        clears=True,
    ),
]
Tool = Annotated[str, Ask(Text("Tool to be called", "应调用的工具"), clears=True)]
Arguments = Annotated[str, Ask(Text("Its arguments, as JSON", "其参数（JSON）"), clears=True)]
Answerable = Annotated[
    Literal["yes", "no"],
    Ask(
        Text("Do the documents answer it?", "文档能否回答"),
        labels={"yes": Text("Yes", "能"), "no": Text("No, it should be refused", "不能，应当拒答")},
    ),
]


@commands.verb("add", Text("Add a case to a test set", "向测试集添加用例"), role="editor")
async def add(
    call: Call,
    name: SetName,
    *,
    question: Question,
    documents: Documents = "",
    answer: Answer = "",
    answerable: Answerable = "yes",
    tool: Tool = "",
    arguments: Arguments = "",
) -> Result:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name, Level.EDITOR)
    named = (await DocumentNames.within(call.db, chosen.searched(scope))).named_in(documents)
    case = Case(question, dict.fromkeys(named, 1), answers_in(answer), answerable == "yes")
    case = replace(case, tool=tool.strip(), arguments=arguments_from(arguments)).checked()
    if twin := next((each for each in await cases.of_set(call.db, scope, chosen) if each.key == case.key), None):
        raise Conflict(
            Text(
                f"Case {twin.id} asks this already. Change it with /eval edit.",
                f"用例 {twin.id} 已是这个问题。可用 /eval edit 修改。",
            )
        )
    await cases.add(call.db, chosen, [case])
    return await saved(call, chosen, Text("Added the case.", "已添加用例。"))


@commands.verb("edit", Text("Change a case, or give it its right answer", "修改用例，或补充正确答案"), role="editor")
async def edit(
    call: Call,
    name: SetName,
    case: CaseNumber,
    *,
    question: Question | None = None,
    documents: Documents | None = None,
    answer: Answer | None = None,
    answerable: Answerable | None = None,
    tool: Tool | None = None,
    arguments: Arguments | None = None,
) -> Result | Form:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name, Level.EDITOR)
    edited = await cases.get(call.db, scope, chosen, case)
    if all(each is None for each in (question, documents, answer, answerable, tool, arguments)):
        return await _filled_form(call, chosen.name, edited)
    if documents is not None:
        known = await DocumentNames.within(call.db, chosen.searched(scope))
        named = DocumentNames([*known.names, *edited.grades]).named_in(documents)
        edited = replace(edited, grades={each: edited.grades.get(each, 1) for each in named})
    edited = replace(
        edited,
        question=edited.question if question is None else question,
        answers=edited.answers if answer is None else answers_in(answer),
        answerable=edited.answerable if answerable is None else answerable == "yes",
        tool=edited.tool if tool is None else tool.strip(),
        arguments=edited.arguments if arguments is None else arguments_from(arguments),
    )
    await cases.update(call.db, edited.checked())
    return await saved(call, chosen, Text(f"Saved case {case}.", f"已保存用例 {case}。"))


@commands.verb("remove", Text("Remove a case from a test set", "从测试集中移除用例"), role="editor")
async def remove(call: Call, name: SetName, case: CaseNumber, *, yes: Yes = False) -> Result | Confirm:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name, Level.EDITOR)
    found = await cases.get(call.db, scope, chosen, case)
    if not yes:
        return call.confirm(
            Text(f"Remove case {case} from “{chosen.name}”?", f"要从“{chosen.name}”移除用例 {case} 吗？")
        )
    await cases.remove(call.db, found)
    return await saved(call, chosen, Text(f"Removed case {case}.", f"已移除用例 {case}。"))


async def _filled_form(call: Call, name: str, case: Case) -> Form:
    present = {
        "question": case.question,
        "documents": "\n".join(case.grades),
        "answer": written_answers(case.answers),
        "answerable": "yes" if case.answerable else "no",
        "tool": case.tool,
        "arguments": json.dumps(case.arguments, ensure_ascii=False) if case.arguments else "",
    }
    fields = [each for each in (await commands.verbs["edit"].form(call, present)).fields if each.name in present]
    note = Text("This case is model-labelled.", "此用例为模型标注。") if case.model_labelled else ""
    return Form(Text(f"Case {case.id}", f"用例 {case.id}"), command_line("eval edit", name, case.id), fields, note)

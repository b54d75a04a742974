"""/qa: question-and-answer pairs. Each is a small document, so /doc can restrict and disable it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands import doc, doc_changing, indexing
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, BaseName, EditableBase, PageNumber, Wait, editable_bases
from sparkx.commands.events import Button, CommandEvent, Confirm, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, counted
from sparkx.ingest.intake import pair_name
from sparkx.knowledge import bases, documents

commands = Noun("qa", Text("Question-and-answer pairs", "问答对"), "message-circle-question")


@commands.verb("list", Text("List question-and-answer pairs", "列出问答对"), role="member", changes=False)
async def list_pairs(call: Call, kb: BaseName | None = None, *, page: PageNumber | None = None) -> Result:
    listed = await doc.list_documents(call, kb, only="qa", page=page)
    total, pages = listed.data["total"], [button for button in listed.buttons if "--page" in button.line]
    add = Button(Text("Add a pair", "添加问答对"), command_line("qa add", *([kb] if kb else [])), "primary")
    summary = Text(f"{counted(total, 'pair')}.", f"共 {total} 个问答对。")
    editable = await editable_bases(call)
    deleting = [
        [Button(DELETE, command_line("qa delete", each["kb"], each["document"]), "danger")] * (each["kb"] in editable)
        for each in listed.data["documents"]
    ]
    tables = [
        replace(
            table, rows=[replace(r, buttons=[*r.buttons, *more]) for r, more in zip(table.rows, deleting, strict=True)]
        )
        for table in listed.tables
    ]
    return Result(summary, listed.data, commands.summary, tables=tables, buttons=[*pages, add])


@commands.verb(
    "add",
    Text("Add a question with its answer, or replace the answer", "添加问答对，或替换已有问题的答案"),
    role="member",
)
async def add(
    call: Call,
    kb: EditableBase,
    *,
    question: Annotated[str, Ask(Text("Question", "问题"))],
    answer: Annotated[str, Ask(Text("Answer", "答案"), long=True)],
    wait: Wait = False,
) -> AsyncGenerator[CommandEvent, None]:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb, Level.EDITOR)
    if not question.strip() or not answer.strip():
        raise InvalidInput(Text("Give both a question and an answer.", "请同时填写问题和答案。"))
    added = await call.services.intake.add_pair(scope, base, question, answer)
    async with aclosing(indexing.finish(call, base, [added.document_id], wait=wait or call.door == "chat")) as events:
        async for event in events:
            yield event


@commands.verb("delete", Text("Delete a question and its answer", "删除问答对"), role="member")
async def delete(
    call: Call,
    kb: EditableBase,
    question: Annotated[str, Ask(Text("Question", "问题"), rest=True)],
    *,
    yes: Yes = False,
) -> Result | Confirm:
    """The question may also be given by its document's name, which is how a list shows it."""
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb, Level.EDITOR)
    held = {each.name for each in await documents.in_scope(call.db, scope.narrowed_to({base.id}), only="qa")}
    name = question if question in held else pair_name(question)
    if name not in held:
        raise NotFound(
            Text(
                f"“{base.name}” has no pair with that question. /qa list shows them.",
                f"“{base.name}”中没有这个问题的问答对。可用 /qa list 查看。",
            )
        )
    return await doc_changing.delete(call, kb, name, yes=yes)

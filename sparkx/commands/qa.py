"""/qa: question-and-answer pairs. Each is a small document, so /doc can restrict, disable and delete it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands import doc, indexing
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, EditableBase, PageNumber, Wait
from sparkx.commands.events import Button, CommandEvent, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted
from sparkx.knowledge import bases

commands = Noun("qa", Text("Question-and-answer pairs", "问答对"), "message-circle-question")


@commands.verb("list", Text("List question-and-answer pairs", "列出问答对"), role="member", changes=False)
async def list_pairs(call: Call, kb: BaseName | None = None, *, page: PageNumber | None = None) -> Result:
    listed = await doc.list_documents(call, kb, only="qa", page=page)
    total, pages = listed.data["total"], [button for button in listed.buttons if "--page" in button.line]
    add = Button(Text("Add a pair", "添加问答对"), command_line("qa add", *([kb] if kb else [])), "primary")
    summary = Text(f"{counted(total, 'pair')}.", f"共 {total} 个问答对。")
    return Result(summary, listed.data, commands.summary, tables=listed.tables, buttons=[*pages, add])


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

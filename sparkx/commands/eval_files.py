"""/eval import and export."""

import tempfile
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from sparkx.access.grants import Level
from sparkx.commands.call import Attachment, Call
from sparkx.commands.common import BASE, BaseName, editable_bases
from sparkx.commands.eval import AgentName, AnySetName, SetName, commands, saved, summary_data
from sparkx.commands.eval_target import Target
from sparkx.commands.events import AskFiles, Choice, CommandEvent, Field, Form, Progress, Result
from sparkx.commands.indexing import Delivery, add_files
from sparkx.commands.parameters import Ask
from sparkx.commands.saving import Overwrite, save
from sparkx.commands.server_paths import require_shell_for
from sparkx.commands.table_files import CSV_ENCODING, in_reply
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import beir, cases, importing, sets, spreadsheet
from sparkx.evaluation.cases import Case
from sparkx.evaluation.labels import DocumentNames
from sparkx.ingest.fetch import gather
from sparkx.knowledge import bases
from sparkx.knowledge.bases import Base

_CORPUS = Text("Its corpus", "其中的语料")
_CHOOSE_FILES = Text(
    "Choose a CSV or xlsx file with the columns question, documents and answer, or a BEIR folder as a zip.",
    "请选择含“问题、文档、答案”列的 CSV 或 xlsx 文件，或压缩为 zip 的 BEIR 文件夹。",
)


@commands.verb(
    "import", Text("Import cases from a table or a BEIR folder", "从表格或 BEIR 文件夹导入用例"), role="editor"
)
async def import_cases(
    call: Call,
    name: AnySetName,
    path: Annotated[Sequence[str], Ask(Text("File or folder", "文件或文件夹"), in_form=False)] = (),
    *,
    kb: BaseName | None = None,
    agent: AgentName | None = None,
    corpus: Annotated[Literal["load", "skip"] | None, Ask(_CORPUS, in_form=False)] = None,
) -> AsyncGenerator[CommandEvent, None]:
    # A base that is to be loaded, or was proposed for that, need not exist yet.
    base = await _existing_base(call, kb or name) if corpus else None
    target = await Target.of(call, name, base.name if base else None if corpus else kb, agent)
    if not call.attachments and not path:
        yield AskFiles(_CHOOSE_FILES, call.line)
        return
    yield Progress(Text("Reading the test set", "正在读取测试集"))
    settings, attached = call.services.settings, [(file.name, file.path) for file in call.attachments]
    items = gather(settings, attachments=attached, locations=path, by_operator=call.door == "shell")
    with tempfile.TemporaryDirectory(prefix="sparkx-") as folder:
        files = await importing.keep_files(settings, items, Path(folder))
        known = await DocumentNames.within(call.db, target.searched)
        found = await importing.cases_in(call.services.child, files, known)
        missing = {document for case in found for document in case.grades} - known.names
        if missing and beir.CORPUS in files and corpus is None and call.door == "chat":
            yield await _offer_to_load(call, kb or name, len(found))
        elif corpus == "load":
            async with aclosing(_load(call, target, kb or name, files.get(beir.CORPUS), found)) as events:
                async for event in events:
                    yield event
        else:
            yield await _store(call, target, found, len(missing))


@commands.verb("export", Text("Export a test set as CSV", "把测试集导出为 CSV"), role="editor", changes=False)
async def export(
    call: Call,
    name: SetName,
    file: Annotated[str | None, Ask(Text("File", "文件"), in_form=False)] = None,
    *,
    yes: Overwrite = False,
) -> Result:
    require_shell_for(call, file)
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    held = await cases.of_set(call.db, scope, chosen)
    text, data = spreadsheet.exported(held), summary_data(chosen, held)
    if not file:
        return in_reply(f"{chosen.name}.csv", text, data)
    path = await save(file, text.encode(CSV_ENCODING), overwrite=yes)
    done = Text(f"Wrote {counted(len(held), 'case')} to {path}.", f"已把 {len(held)} 个用例写入 {path}。")
    return Result(done, data | {"file": path}, tone="success")


async def _existing_base(call: Call, name: str) -> Base | None:
    try:
        return await bases.get(call.db, await call.scope(), name)
    except NotFound:
        return None


async def _offer_to_load(call: Call, kb: str, count: int) -> Form:
    choices = [
        Choice("load", Text("Load it into this knowledge base", "导入到下面的知识库")),
        Choice("skip", Text("Import the questions only", "只导入问题")),
    ]
    editable = [Choice(each, each) for each in await editable_bases(call)]
    hint = Text("A new name creates one", "填写新名称则自动新建")
    return Form(
        Text("Load the documents too?", "同时导入文档吗？"),
        call.line,
        [
            Field("corpus", _CORPUS, "choice", True, "load", choices),
            Field("kb", BASE, "open choice", True, kb, editable, hint),
        ],
        Text(
            f"The set has {counted(count, 'case')}, about documents that are not here yet.",
            f"测试集有 {count} 个用例，所需的文档尚未导入。",
        ),
    )


async def _load(
    call: Call, target: Target, kb: str, corpus: Path | None, found: Sequence[Case]
) -> AsyncGenerator[CommandEvent, None]:
    """The cases are stored first, so that Stop during the long indexing leaves a whole set."""
    if corpus is None:
        raise InvalidInput(
            Text(
                "There is no corpus.jsonl to load. Add it, or leave out --corpus.",
                "没有 corpus.jsonl。请补上，或去掉 --corpus。",
            )
        )
    existing = await _existing_base(call, kb)
    base = await (
        bases.get(call.db, target.scope, kb, Level.EDITOR) if existing else bases.create(call.db, call.principal, kb)
    )
    try:
        stored = await _store(call, await Target.of(call, target.name, base.name, target.agent), found, 0)
    except BaseException:
        if not existing:
            await bases.delete(call.db, base)
        raise
    delivery = Delivery([Attachment(beir.CORPUS, corpus)], records=True)
    async with aclosing(add_files(call, base, delivery, wait=True)) as events:
        async for event in events:
            if not isinstance(event, Result):
                yield event
                continue
            text, tables = joined([stored.text, event.text]), event.tables if event.tone != "success" else ()
            yield replace(stored, text=text, tone=event.tone, tables=tables)


async def _store(call: Call, target: Target, found: Sequence[Case], missing: int) -> Result:
    async with call.db.transaction() as tx:
        chosen = await target.made(tx)
        added = await cases.merge(tx, target.scope, chosen, found)
    updated = len(found) - added
    done = [Text(f"Imported {counted(added, 'new case')}.", f"已导入 {added} 个新用例。")]
    done += [Text(f"Updated {updated:,} that the set had.", f"已更新 {updated} 个已有用例。")] * bool(updated)
    result = await saved(call, chosen, joined(done), added=added, updated=updated, missing_documents=missing)
    if not missing:
        return result
    lacking = Text(
        f"It names {counted(missing, 'document')} that cannot be found. To add them, import again with --corpus load.",
        f"其中提到的 {missing} 个文档尚不存在。加上 --corpus load 重新导入即可添加。",
    )
    return replace(result, text=joined([result.text, lacking]), tone="warning")

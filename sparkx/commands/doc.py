"""/doc: looking at documents. The verbs that add and change them are in doc_adding.py and doc_changing.py."""

from collections.abc import Iterator
from typing import Annotated

from sparkx.access import grants
from sparkx.access.grants import Level
from sparkx.commands import states
from sparkx.commands.call import Call
from sparkx.commands.common import (
    ADD_DOCUMENTS,
    BASE,
    DELETE,
    DETAILS,
    DOCUMENT,
    STATUS,
    THIS_CONVERSATION,
    BaseName,
    DocumentName,
    Page,
    PageNumber,
    named_document,
)
from sparkx.commands.events import Button, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge import bases, documents, steps, versions
from sparkx.knowledge.documents import IN_PROGRESS, Document, Filter
from sparkx.knowledge.versions import Version

commands = Noun("doc", Text("Add and manage documents", "添加和管理文档"), "file-text")

_LONGEST_TEXT_IN_CHAT = 30_000
_VERSION = Text("Version", "版本")
_FIELDS = {
    "language": Text("Language", "语言"),
    "date": Text("Dated", "文中日期"),
    "author": Text("Author", "作者"),
    "created": Text("Created", "创建日期"),
    "modified": Text("Modified", "修改日期"),
}


@commands.verb("list", Text("List documents", "列出文档"), role="member", changes=False)
async def list_documents(
    call: Call,
    kb: BaseName | None = None,
    *,
    only: Annotated[Filter | None, Ask(Text("Only", "仅显示"))] = None,
    page: PageNumber | None = None,
) -> Result:
    named = [kb] if kb else []
    scope = await bases.narrow(call.db, await call.scope(), named)
    total = await documents.count(call.db, scope, only)
    shown = Page.of(call, page, total, command_line("doc list", *named, only=only))
    found = await documents.in_scope(call.db, scope, only=only, limit=shown.size, offset=shown.rows.start)
    rows = [
        Row(
            [each.name, each.kb or THIS_CONVERSATION, states.status_label(each)],
            [Button(Text("Open", "打开"), command_line("doc show", each.kb, each.name))] if each.kb else [],
            states.status_tone(each),
        )
        for each in found
    ]
    buttons = [*shown.buttons]
    if not only and (failed := await documents.count(call.db, scope, "failed")):
        buttons.append(
            Button(Text(f"{failed} failed", f"{failed} 个失败"), command_line("doc list", *named, only="failed"))
        )
    if any(level >= Level.EDITOR for level in scope.levels.values()):
        buttons.append(Button(ADD_DOCUMENTS, command_line("doc add", *named), "primary"))
    empty = Text(
        "There are no documents yet. Drop a file into the chat to begin.", "还没有文档。把文件拖进对话即可开始。"
    )
    return Result(
        Text(f"{counted(total, 'document')}.", f"共 {total} 个文档。") if total or only else empty,
        {"documents": [states.as_data(each) for each in found], "total": total},
        title=Text("Documents", "文档"),
        tables=[Table([DOCUMENT, BASE, STATUS], rows)] if rows else [],
        buttons=[*buttons, Button(Text("All /doc commands", "全部 /doc 命令"), "help doc")],
    )


@commands.verb(
    "show", Text("Show a document and the log of its steps", "查看文档及其处理日志"), role="member", changes=False
)
async def show(call: Call, kb: BaseName, name: DocumentName) -> Result:
    document = await named_document(call, kb, name, Level.READER)
    level, log = (await call.scope()).levels[document.kb_id], await steps.of_version(call.db, document.version_id)
    facts = [
        Row([BASE, document.kb]),
        Row([STATUS, states.status_label(document)], tone=states.status_tone(document)),
        Row([DETAILS, states.remarks(document)]),
        Row([Text("Added", "添加时间"), f"{document.added_at:%Y-%m-%d %H:%M}"]),
        *([Row([Text("Address", "来源地址"), document.origin])] if document.origin else []),
        *(Row([_FIELDS.get(key, key), value]) for key, value in document.metadata.items()),
    ]
    if document.restricted and level == Level.OWNER:
        readers = [each.name for each in await grants.held_on(call.db, document.resource)]
        facts.append(Row([Text("Restricted to", "仅限"), joined([*readers, Level.OWNER.label], ", ", "、")]))
    columns = [Text("Step", "步骤"), STATUS, Text("Time", "耗时"), DETAILS]
    return Result(
        "",
        states.as_data(document)
        | {"origin": document.origin, "summary": document.summary, "steps": [*map(states.step_data, log)]},
        title=document.name,
        tables=[Table([], facts), Table(columns, [*map(states.step_row, log)])],
        body=document.summary or "",
        buttons=[
            Button(label, command_line(command, kb, name), "danger" if label == DELETE else "plain")
            for label, command in _actions(document, level)
        ],
    )


@commands.verb(
    "text", Text("Show a document as SparkX read it", "查看 SparkX 读到的文档内容"), role="member", changes=False
)
async def text(call: Call, kb: BaseName, name: DocumentName) -> Result:
    document = await named_document(call, kb, name, Level.READER)
    markdown = await documents.markdown(call.db, document)
    if markdown is None:
        reason = document.error or Text(
            "It has not been read yet. /doc show tells why.", "尚未解析完成。可用 /doc show 查看原因。"
        )
        raise Conflict(joined([name, reason], ": ", "："))
    if call.door == "chat" and len(markdown) > _LONGEST_TEXT_IN_CHAT:
        cut = Text("Only the beginning is shown.", "仅显示开头部分。")
        return Result(cut, {"text": markdown}, title=name, body=markdown[:_LONGEST_TEXT_IN_CHAT])
    return Result("", {"text": markdown}, title=name, body=markdown)


@commands.verb("versions", Text("List a document's versions", "列出文档的版本"), role="member", changes=False)
async def list_versions(call: Call, kb: BaseName, name: DocumentName, *, page: PageNumber | None = None) -> Result:
    document = await named_document(call, kb, name, Level.READER)
    may_edit = (await call.scope()).levels[document.kb_id] >= Level.EDITOR
    every = await versions.of_document(call.db, document.id)
    shown = Page.of(call, page, len(every), command_line("doc versions", kb, name))

    def row(version: Version) -> Row:
        state = Text("In use", "使用中") if version.is_live else states.LABELS[version.status]
        back = Button(Text("Use this one", "回滚到此版本"), command_line("doc rollback", kb, name, to=version.number))
        cells: list[Words] = [
            str(version.number),
            f"{version.created_at:%Y-%m-%d %H:%M}",
            f"{version.size / 1024:,.1f} KB" if version.size >= 1024 else f"{version.size} B",
            state,
        ]
        return Row(cells, [back] if may_edit and version.status == "replaced" else [])

    listed = [
        {
            "version": each.number,
            "status": each.status,
            "live": each.is_live,
            "size": each.size,
            "added_at": each.created_at.isoformat(),
        }
        for each in every[shown.rows]
    ]
    columns = [_VERSION, Text("Added", "添加时间"), Text("Size", "大小"), STATUS]
    return Result(
        "", {"versions": listed}, name, tables=[Table(columns, [*map(row, every[shown.rows])])], buttons=shown.buttons
    )


def _actions(document: Document, level: Level) -> Iterator[tuple[Text, str]]:
    if document.live_version_id:
        yield from [(Text("Text", "文本"), "doc text"), (Text("Chunks", "片段"), "chunk list")]
    yield Text("Versions", "版本"), "doc versions"
    if level < Level.EDITOR:
        return
    if document.status in IN_PROGRESS:
        yield Text("Cancel", "取消"), "doc cancel"
    else:
        yield Text("Read again", "重新解析") if document.status == "ready" else Text("Retry", "重试"), "doc retry"
    yield (Text("Disable", "停用"), "doc disable") if document.enabled else (Text("Enable", "启用"), "doc enable")
    yield Text("Add metadata", "添加元数据"), "doc set"
    if level == Level.OWNER:
        lift, restrict = (
            (Text("Lift restriction", "解除限制"), "doc unrestrict"),
            (Text("Restrict", "限制访问"), "doc restrict"),
        )
        yield lift if document.restricted else restrict
    yield DELETE, "doc delete"

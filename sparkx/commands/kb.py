"""/kb: knowledge bases and who may use them."""

from collections.abc import AsyncGenerator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Literal

from sparkx.access import grants, publications
from sparkx.access.grants import Level
from sparkx.commands import connector_cards, indexing, welcome
from sparkx.commands.call import Attachment, Call
from sparkx.commands.common import (
    ADD_DOCUMENTS,
    DELETE,
    NAME,
    ROLE,
    BaseName,
    GroupNames,
    NewName,
    Page,
    PageNumber,
    UserNames,
    ask_for_holders,
    shared,
    unshared,
)
from sparkx.commands.events import Button, CommandEvent, Confirm, Form, Result, Row, Suggestion, Table
from sparkx.commands.holders import holder_tables
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.text import Text, counted, joined
from sparkx.ingest import reindex_job
from sparkx.knowledge import bases, originals, spaces
from sparkx.knowledge.bases import Base
from sparkx.models.embedders import Space

commands = Noun("kb", Text("Knowledge bases and sharing", "知识库与共享"), "library")

EMBEDDER = Text("Embedding model", "向量模型")
WORDS = Text("Dictionary and synonyms", "词典与同义词")
_DOCUMENTS = Text("Documents", "文档")
_SHARE = Text("Share", "共享")
_CREATE = Button(Text("New knowledge base", "新建知识库"), "kb create", "primary")

Description = Annotated[str, Ask(Text("Description", "说明"))]
SharedRole = Annotated[
    Literal["reader", "editor", "owner"], Ask(ROLE, labels={level.name.lower(): level.label for level in Level})
]


@commands.verb("list", Text("List your knowledge bases", "列出您的知识库"), role="member", changes=False)
async def list_bases(call: Call, *, page: PageNumber | None = None) -> Result:
    scope = await call.scope()
    found, contents = await bases.readable(call.db, scope), await bases.contents(call.db, scope)
    may_create = call.principal.has_role("editor")
    shown = Page.of(call, page, len(found), "kb list")
    rows = [
        Row(
            [
                base.name,
                connector_cards.searched_live(base) or f"{contents[base.id].documents:,}",
                scope.levels[base.id].label,
            ],
            [Button(Text("Open", "打开"), command_line("kb show", base.name))],
        )
        for base in found[shown.rows]
    ]
    listed = [
        {"name": base.name, "description": base.description, "role": scope.levels[base.id].name.lower()}
        | {"connector": base.connector}
        | asdict(contents[base.id])
        for base in found[shown.rows]
    ]
    buttons = [*shown.buttons, _CREATE] if may_create else [*shown.buttons]
    buttons += [Button(Text("Import", "导入"), "kb import")] * may_create
    buttons += [connector_cards.CONNECT] * call.principal.is_admin
    if may_create and not found:
        buttons.append(Button(welcome.TRY_DEMO, "kb demo"))
    return Result(
        "" if found else welcome.no_bases(call.principal),
        {"kbs": listed},
        title=Text("Knowledge bases", "知识库"),
        tables=[Table([NAME, _DOCUMENTS, Text("Your role", "您的权限")], rows)] if rows else [],
        buttons=[*buttons, Button(Text("All /kb commands", "全部 /kb 命令"), "help kb")],
    )


@commands.verb("create", Text("Create a knowledge base", "新建知识库"), role="editor")
async def create(call: Call, name: NewName, *, description: Description = "") -> Result:
    base = await bases.create(call.db, call.principal, name, description)
    return Result(
        Text(
            f"Created “{base.name}”. Only you and admins can see it until you share it.",
            f"已创建“{base.name}”。共享之前，只有您和管理员可以看到。",
        ),
        {"kb": base.name},
        tone="success",
        buttons=[Button(ADD_DOCUMENTS, command_line("doc add", base.name), "primary"), _share_button(base)],
    )


@commands.verb("show", Text("Show a knowledge base", "查看知识库"), role="member", changes=False)
async def show(call: Call, kb: BaseName) -> Result:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb)
    level, contents = scope.levels[base.id], (await bases.contents(call.db, scope.narrowed_to({base.id})))[base.id]
    held = await grants.held_on(call.db, base.resource) if level == Level.OWNER else {}
    space = await spaces.of_base(call.db, base.id)
    facts = [
        Row([_DOCUMENTS, f"{contents.documents:,}"]),
        Row([Text("Chunks", "片段"), f"{contents.chunks:,}"]),
        *([Row([Text("Being indexed", "正在索引"), f"{contents.indexing:,}"])] if contents.indexing else []),
        *([Row([Text("Failed", "失败"), f"{contents.failed:,}"], tone="error")] if contents.failed else []),
        *await _embedder_rows(call, base, space),
    ]
    buttons = [Button(_DOCUMENTS, command_line("doc list", base.name))]
    if level >= Level.EDITOR:
        buttons.append(Button(ADD_DOCUMENTS, command_line("doc add", base.name), "primary"))
        buttons.append(Button(Text("Add a question and answer", "添加问答对"), command_line("qa add", base.name)))
        buttons.append(Button(WORDS, command_line("kb words", base.name)))
    if level == Level.OWNER:
        buttons += [
            _share_button(base),
            Button(Text("Publish", "发布"), command_line("kb publish", base.name)),
            Button(Text("Settings", "设置"), command_line("kb set", base.name)),
            Button(Text("Reindex", "重建索引"), command_line("kb reindex", base.name)),
            Button(Text("Export", "导出"), command_line("kb export", base.name)),
            Button(DELETE, command_line("kb delete", base.name), "danger"),
        ]
    shared = [{holder.kind: holder.name, "role": each.name.lower()} for holder, each in held.items()]
    published = await publications.agents_of(call.db, base.resource) if level == Level.OWNER else []
    card = Result(
        base.description,
        {"kb": base.name, "description": base.description, "shared_with": shared, "embedder": space and space.label}
        | {"published_through": published}
        | asdict(contents),
        title=base.name,
        tables=[Table([], facts), *await holder_tables(call, base.resource, base.name, level)],
        buttons=buttons,
    )
    return await connector_cards.shown(call, base, card) if base.connector else card


@commands.verb(
    "share", Text("Share a knowledge base with a user or a group", "与用户或用户组共享知识库"), role="member"
)
async def share(
    call: Call, kb: BaseName, *, user: UserNames = (), group: GroupNames = (), role: SharedRole = "reader"
) -> Result | Form:
    base = await bases.get(call.db, await call.scope(), kb, Level.OWNER)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["share"], {"kb": base.name, "role": role})
    level = Level[role.upper()]
    names = await shared(call, base.resource, level, user, group)
    return Result(
        Text(
            f"Shared “{base.name}” with {names.en} as {role}.",
            f"已将“{base.name}”共享给 {names.zh}（{level.label.zh}）。",
        ),
        {"kb": base.name, "role": role, "users": list(user), "groups": list(group)},
        tone="success",
        tables=await holder_tables(call, base.resource, base.name, Level.OWNER),
    )


@commands.verb("unshare", Text("Stop sharing a knowledge base", "取消共享知识库"), role="member")
async def unshare(call: Call, kb: BaseName, *, user: UserNames = (), group: GroupNames = ()) -> Result | Form:
    base = await bases.get(call.db, await call.scope(), kb, Level.OWNER)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["unshare"], {"kb": base.name})
    return Result(
        await unshared(call, base.resource, base.name, user, group),
        {"kb": base.name, "users": list(user), "groups": list(group)},
        tone="success",
    )


@commands.verb("delete", Text("Delete a knowledge base and its documents", "删除知识库及其文档"), role="member")
async def delete(call: Call, kb: BaseName, *, yes: Yes = False) -> Result | Confirm:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb, Level.OWNER)
    if not yes and base.connector:
        return call.confirm(connector_cards.before_deleting(base))
    if not yes:
        count = (await bases.contents(call.db, scope.narrowed_to({base.id})))[base.id].documents
        return call.confirm(
            Text(
                f"Delete “{base.name}” and its {counted(count, 'document')}? This cannot be undone.",
                f"要删除“{base.name}”及其中的 {count} 个文档吗？此操作无法撤销。",
            )
        )
    await bases.delete(call.db, base)
    await originals.sweep(call.db, call.services.blobs)
    return Result(Text(f"Deleted “{base.name}”.", f"已删除“{base.name}”。"), {"kb": base.name}, tone="success")


@commands.verb("demo", Text("Add a small demo handbook to try SparkX on", "添加一份示例手册用于试用"), role="editor")
async def demo(call: Call) -> AsyncGenerator[CommandEvent, None]:
    base = await welcome.demo_base(call.db, await call.scope()) or await bases.create(
        call.db, call.principal, welcome.DEMO_BASE, welcome.DEMO_DESCRIPTION
    )
    base = await bases.get(call.db, await call.scope(), base.name, Level.EDITOR)
    files = [Attachment(path.name, path) for path in sorted(Path(__file__).with_name("demo").glob("*.md"))]
    suggestions = [Suggestion(question) for question in welcome.DEMO_QUESTIONS]
    async for event in indexing.add_files(call, base, indexing.Delivery(files, existing="replace"), wait=True):
        yield replace(event, suggestions=suggestions) if isinstance(event, Result) and event.tone != "error" else event


async def _embedder_rows(call: Call, base: Base, space: Space | None) -> list[Row]:
    rows = [Row([EMBEDDER, space.label])] if space else []
    if space and (warning := spaces.scan_warning(space)):
        rows.append(Row([Text("Vector index", "向量索引"), warning], tone="warning"))
    if move := await reindex_job.under_way(call.db, base.id):
        state = f"{move.space.label} · {move.done / max(move.total, 1):.0%}"
        details = joined(filter(None, [state, move.paused_by]), " · ", " · ")
        rows.append(Row([Text("Reindexing", "正在重建索引"), details], tone="warning" if move.paused_by else "plain"))
    return rows


def _share_button(base: Base) -> Button:
    return Button(_SHARE, command_line("kb share", base.name))

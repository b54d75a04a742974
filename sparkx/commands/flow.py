"""/flow: listing, making and checking flows."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Annotated
from urllib.parse import quote

from sparkx.access.grants import Level
from sparkx.agents import store as agents
from sparkx.agents.store import Agent
from sparkx.commands.agent import sharing_tables
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, NAME, STATUS, NewName, Page, PageNumber
from sparkx.commands.events import Button, CommandEvent, Confirm, Link, Progress, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import Conflict
from sparkx.core.names import checked_name
from sparkx.core.text import Text, counted, joined
from sparkx.workflows import definition, drafting, secrets, store
from sparkx.workflows.definition import Fault
from sparkx.workflows.references import Author
from sparkx.workflows.store import Draft

commands = Noun("flow", Text("Workflows", "工作流"), "workflow")

FLOW = Text("Flow", "流程")
NODE = Text("Node", "节点")
_EDIT = Text("Open the editor", "打开编辑器")


async def _held(call: Call) -> list[str]:
    return [each.name for each in await agents.held_flows(call.db, call.principal)]


async def _editable(call: Call) -> list[str]:
    return [each.name for each in await agents.held_flows(call.db, call.principal) if each.level >= Level.EDITOR]


FlowName = Annotated[str, Ask(FLOW, choices=_held)]
EditableFlow = Annotated[str, Ask(FLOW, choices=_editable)]


@commands.verb("list", Text("List your flows", "列出您的流程"), role="member", changes=False)
async def list_flows(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await agents.held_flows(call.db, call.principal)
    shown = Page.of(call, page, len(every), "flow list")
    held = [(flow, await store.draft_of(call.db, flow)) for flow in every[shown.rows]]
    rows = [
        Row(
            [flow.name, flow.settings.description, _state(flow, draft)],
            [Button(Text("Open", "打开"), command_line("flow show", flow.name))],
        )
        for flow, draft in held
    ]
    making = [
        Button(Text("New flow", "新建流程"), "flow create", "primary"),
        Button(Text("Describe one", "描述需求"), "flow draft"),
    ]
    return Result(
        Text(
            "Choose a published flow in the picker at the top to chat with it.",
            "在顶部的选择器中选择已发布的流程即可对话。",
        ),
        {"flows": [{"name": f.name, "title": f.settings.title, "published": d.published} for f, d in held]},
        commands.summary,
        tables=[Table([NAME, Text("Description", "简介"), STATUS], rows)] if rows else [],
        buttons=[*shown.buttons, *making * call.principal.has_role("editor")],
    )


@commands.verb("show", Text("Show a flow", "查看流程"), role="member", changes=False)
async def show(call: Call, name: FlowName) -> Result:
    flow = await store.get(call.db, call.principal, name)
    draft, may_edit = await store.draft_of(call.db, flow), flow.level >= Level.EDITOR
    keys = [Row(each) for each in await secrets.listed(call.db, flow.id)] * may_edit
    offered = [
        (Text("Run", "运行"), "run", draft.published),
        (Text("Publish", "发布"), "publish", may_edit and draft.is_changed),
        (Text("Versions", "版本"), "versions", may_edit),
        (Text("YAML", "YAML"), "export", may_edit or draft.is_example),
        (Text("Share", "共享"), "share", flow.level == Level.OWNER),
        (DELETE, "delete", flow.level == Level.OWNER and flow.name != store.RESEARCH),
    ]
    return Result(
        joined(filter(None, [flow.settings.description, _state(flow, draft)]), "\n", "\n"),
        {"name": flow.name, "title": flow.settings.title, "published": draft.published},
        flow.settings.title or flow.name,
        tables=[
            *[Table([], keys, Text("Stored keys", "已保存的密钥"))] * bool(keys),
            *await sharing_tables(call, flow),
        ],
        buttons=[Button(label, command_line(f"flow {verb}", flow.name)) for label, verb, is_on in offered if is_on],
        link=editor_link(flow) if may_edit else None,
    )


@commands.verb("create", Text("Create a flow", "创建流程"), role="editor")
async def create(
    call: Call, name: NewName, *, copy: Annotated[str, Ask(Text("Begin with a copy of", "复制自"), choices=_held)] = ""
) -> Result:
    text = await store.readable_text(call.db, call.principal, copy) if copy else store.BLANK
    flow = await store.create(call.db, call.principal, name, text)
    said = Text(f"Created “{flow.name}” as a draft.", f"已创建草稿“{flow.name}”。")
    return Result(said, {"name": flow.name}, tone="success", link=editor_link(flow))


@commands.verb(
    "edit", Text("Edit a flow in the visual editor", "在可视化编辑器中编辑流程"), role="member", changes=False
)
async def edit(call: Call, name: EditableFlow) -> Result:
    link = editor_link(flow := await store.get(call.db, call.principal, name, Level.EDITOR))
    opens = Text("It opens in another tab, and saves your draft as you work.", "编辑器在新标签页打开，草稿会自动保存。")
    elsewhere = Text(f"Log in to the chat, then open {link.address}", f"请登录聊天页面后打开 {link.address}")
    return Result(
        opens if call.door == "chat" else elsewhere, {"name": flow.name, "path": link.address}, flow.name, link=link
    )


@commands.verb("draft", Text("Have a model write a first version", "由模型起草流程"), role="editor")
async def draft(
    call: Call,
    wish: Annotated[str, Ask(Text("What should it do?", "它要做什么？"), rest=True)],
    *,
    name: Annotated[str, Ask(NAME)] = "",
) -> AsyncGenerator[CommandEvent, None]:
    taken = set(await call.db.column("SELECT lower(name) FROM agents"))
    name = (
        checked_name(name) if name else next(f"flow-{n}" for n in range(1, len(taken) + 2) if f"flow-{n}" not in taken)
    )
    if name.lower() in taken:
        raise store.name_taken(name)
    yield Progress(Text("Writing and checking…", "正在编写并检查…"))
    written = await drafting.drafted(Author(call.services, call.principal), wish)
    flow = await store.create(call.db, call.principal, name, written.text)
    said = Text(
        f"Saved as the draft “{name}”. Read and test it before you publish.",
        f"已保存为草稿“{name}”。发布前请阅读并试运行。",
    )
    yield await checked(flow, written.text, written.faults, said, call)


@commands.verb("check", Text("Check a flow's draft", "检查流程草稿"), role="member", changes=False)
async def check(call: Call, name: EditableFlow) -> Result:
    flow = await store.get(call.db, call.principal, name, Level.EDITOR)
    text = (await store.draft_of(call.db, flow)).text
    return await checked(flow, text, await Author(call.services, call.principal, flow).faults(text), None, call)


@commands.verb("delete", Text("Delete a flow", "删除流程"), role="member")
async def delete(call: Call, name: EditableFlow, *, yes: Yes = False) -> Result | Confirm:
    flow = await store.get(call.db, call.principal, name, Level.OWNER)
    if flow.name == store.RESEARCH:
        raise Conflict(
            Text(
                f"/research runs this flow. To switch research off, use /flow unpublish {flow.name}.",
                f"/research 依赖此流程。如需关闭研究功能，请用 /flow unpublish {flow.name}。",
            )
        )
    if not yes:
        return call.confirm(
            Text(
                f"Delete “{flow.name}” with all its versions? Its runs that wait cannot go on.",
                f"删除“{flow.name}”及其所有版本？正在等待的运行将无法继续。",
            )
        )
    await agents.delete(call.db, flow)
    return Result(Text(f"Deleted “{flow.name}”.", f"已删除“{flow.name}”。"), {"name": flow.name}, tone="success")


async def checked(flow: Agent, text: str, faults: Sequence[Fault], saved: Text | None, call: Call) -> Result:
    """A draft with faults is still saved, so only a check of its own fails for them."""
    nodes = (await asyncio.to_thread(definition.read, text)).nodes
    verdict = Text(f"It has {counted(len(faults), 'fault')}.", f"有 {len(faults)} 个问题。")
    listed = [Row([each.node or FLOW, each.text], tone="error") for each in faults]
    outline = [
        Row([name, getattr(node, "label", node.kind), ", ".join(dict.fromkeys(target for _, target in node.edges))])
        for name, node in nodes.items()
    ]
    tables = [
        Table([NODE, Text("Fault", "问题")], listed),
        Table([NODE, Text("Kind", "类型"), Text("Leads to", "去向")], outline),
    ]
    return Result(
        joined([*filter(None, [saved]), verdict if faults else Text("No fault was found.", "没有发现问题。")]),
        {"name": flow.name, "faults": [each.as_data(call.language) for each in faults]},
        flow.name,
        ("warning" if saved else "error") if faults else "success",
        [table for table in tables if table.rows],
        buttons=[Button(Text("Publish", "发布"), command_line("flow publish", flow.name))] * (not faults),
        link=editor_link(flow),
    )


def editor_link(flow: Agent) -> Link:
    return Link(_EDIT, f"/public/flow/editor.html?flow={quote(flow.name, safe='')}")


def _state(flow: Agent, draft: Draft) -> Text:
    if draft.published is None:
        return Text("Draft", "草稿")
    if draft.is_changed and flow.level >= Level.EDITOR:
        return Text(f"Version {draft.published}, with a newer draft", f"版本 {draft.published}，另有未发布的修改")
    return Text(f"Version {draft.published}", f"版本 {draft.published}")

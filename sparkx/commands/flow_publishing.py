"""/flow: versions, files, sharing and keys."""

import asyncio
from typing import Annotated, Literal

from sparkx.access.grants import Level
from sparkx.agents import store as agents
from sparkx.commands.agent import sharing_tables
from sparkx.commands.call import Call
from sparkx.commands.common import (
    ROLE,
    GroupNames,
    NewName,
    Page,
    PageNumber,
    UserNames,
    ask_for_holders,
    key_from_environment,
    moment,
    shared,
    unshared,
)
from sparkx.commands.config import File
from sparkx.commands.events import AskFiles, Button, Form, Result, Row, Table
from sparkx.commands.flow import EditableFlow, FlowName, checked, commands
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.saving import Overwrite, save, wrote
from sparkx.commands.server_paths import one_file, require_shell_for
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, joined
from sparkx.operations import config_file
from sparkx.workflows import definition, kinds, secrets, store
from sparkx.workflows.references import Author

_VERSION = Text("Version", "版本")
_ROLES = {"reader": Text("May run it", "可运行"), "editor": Text("May run and change it", "可运行和更改")}
_UNTRUSTED = Text(
    "Other people are asked before each of its HTTP requests, unless an admin publishes it.",
    "除非由管理员发布，否则其他人运行时，每个 HTTP 请求都需要本人批准。",
)

Site = Annotated[str, Ask(Text("Site", "站点"), "https://orders.example.com")]


@commands.verb("publish", Text("Put a flow's draft to use", "发布流程草稿"), role="member")
async def publish(call: Call, name: EditableFlow) -> Result:
    flow = await store.get(call.db, call.principal, name, Level.EDITOR)
    number = await store.publish(Author(call.services, call.principal, flow))
    nodes = definition.read((await store.draft_of(call.db, flow)).text).nodes.values()
    asks = not call.principal.is_admin and any(isinstance(each, kinds.Http) for each in nodes)
    said = Text(
        f"Published version {number} of “{flow.name}”. It is now a chat profile, an API model and a tool.",
        f"已发布“{flow.name}”的版本 {number}。现在可作为对话角色、API 模型和工具使用。",
    )
    return Result(joined([said, *[_UNTRUSTED] * asks]), {"name": flow.name, "version": number}, tone="success")


@commands.verb("unpublish", Text("Take a flow out of use", "下线流程"), role="member")
async def unpublish(call: Call, name: EditableFlow) -> Result:
    await store.unpublish(call.db, flow := await store.get(call.db, call.principal, name, Level.EDITOR))
    return Result(
        Text(f"“{flow.name}” is only a draft now.", f"“{flow.name}”已恢复为草稿。"), {"name": flow.name}, tone="success"
    )


@commands.verb("versions", Text("List a flow's versions", "列出流程的版本"), role="member", changes=False)
async def versions(call: Call, name: EditableFlow, *, page: PageNumber | None = None) -> Result:
    flow = await store.get(call.db, call.principal, name, Level.EDITOR)
    every, current = await store.versions(call.db, flow), (await store.draft_of(call.db, flow)).published
    shown = Page.of(call, page, len(every), command_line("flow versions", flow.name))
    found = every[shown.rows]
    rows = [
        Row(
            [str(each.number), moment(each.created_at), each.author or ""],
            [Button(Text("Make it the draft", "恢复为草稿"), command_line("flow rollback", flow.name, to=each.number))],
            "success" if each.number == current else "plain",
        )
        for each in found
    ]
    return Result(
        ""
        if every
        else Text("It has no version yet. /flow publish makes one.", "还没有版本。可用 /flow publish 发布。"),
        {"published": current, "versions": [{"version": each.number, "author": each.author} for each in found]},
        flow.name,
        tables=[Table([_VERSION, Text("Published", "发布时间"), Text("By", "发布者")], rows)] if rows else [],
        buttons=shown.buttons,
    )


@commands.verb("rollback", Text("Make an earlier version the draft", "把历史版本恢复为草稿"), role="member")
async def rollback(call: Call, name: EditableFlow, *, to: Annotated[int, Ask(_VERSION)]) -> Result:
    flow = await store.get(call.db, call.principal, name, Level.EDITOR)
    if not (text := next((each.text for each in await store.versions(call.db, flow) if each.number == to), None)):
        raise NotFound(
            Text("There is no such version. /flow versions lists them.", "没有这个版本。可用 /flow versions 查看。")
        )
    await store.save(call.db, flow, text)
    said = Text(f"The draft is now version {to}.", f"草稿已恢复为版本 {to}。")
    return await checked(flow, text, await Author(call.services, call.principal, flow).faults(text), said, call)


@commands.verb("export", Text("Show a flow's YAML", "导出流程的 YAML"), role="member", changes=False)
async def export(call: Call, name: FlowName, file: File = None, *, yes: Overwrite = False) -> Result:
    require_shell_for(call, file)
    text = await store.readable_text(call.db, call.principal, name)
    if not file:
        return Result("", {"yaml": text}, "" if call.door == "shell" else f"{name}.yaml", body=text)
    path = await save(file, text.encode(), overwrite=yes)
    return Result(wrote(path), {"file": path}, tone="success")


@commands.verb("import", Text("Make a YAML file a flow's draft", "把 YAML 文件导入为流程草稿"), role="editor")
async def import_flow(call: Call, name: NewName, file: File = None) -> Result | AskFiles:
    if (path := one_file(call, file)) is None:
        return AskFiles(Text("Choose the flow's YAML file.", "请选择流程的 YAML 文件。"), call.line)
    text = (await asyncio.to_thread(config_file.text_of, path)).replace("\r\n", "\n")
    if any(each.name.lower() == name.lower() for each in await agents.held_flows(call.db, call.principal)):
        await store.save(call.db, flow := await store.get(call.db, call.principal, name, Level.EDITOR), text)
    else:
        flow = await store.create(call.db, call.principal, name, text)
    said = Text(f"Saved as the draft of “{flow.name}”.", f"已保存为“{flow.name}”的草稿。")
    return await checked(flow, text, await Author(call.services, call.principal, flow).faults(text), said, call)


@commands.verb("share", Text("Share a flow with a user or a group", "与用户或用户组共享流程"), role="editor")
async def share(
    call: Call,
    name: EditableFlow,
    *,
    user: UserNames = (),
    group: GroupNames = (),
    role: Annotated[Literal["reader", "editor"], Ask(ROLE, labels=_ROLES)] = "reader",
) -> Result | Form:
    flow = await store.get(call.db, call.principal, name, Level.OWNER)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["share"], {"name": flow.name, "role": role})
    names = await shared(call, flow.resource, Level[role.upper()], user, group)
    said = Text(
        f"Shared “{flow.name}” with {names.en}. It runs with each person's own rights.",
        f"已将“{flow.name}”共享给 {names.zh}。它以各人自己的权限运行。",
    )
    data = {"name": flow.name, "role": role, "users": list(user), "groups": list(group)}
    return Result(said, data, tone="success", tables=await sharing_tables(call, flow))


@commands.verb("unshare", Text("Stop sharing a flow", "取消共享流程"), role="member")
async def unshare(call: Call, name: EditableFlow, *, user: UserNames = (), group: GroupNames = ()) -> Result | Form:
    flow = await store.get(call.db, call.principal, name, Level.OWNER)
    if not user and not group:
        return await ask_for_holders(call, commands.verbs["unshare"], {"name": flow.name})
    said = await unshared(call, flow.resource, flow.name, user, group)
    return Result(said, {"name": flow.name, "users": list(user), "groups": list(group)}, tone="success")


@commands.verb(
    "secret", Text("Store a key for a flow's requests to one site", "保存流程访问某站点所用的密钥"), role="member"
)
async def secret(
    call: Call,
    name: EditableFlow,
    site: Site,
    *,
    header: Annotated[str, Ask(Text("Header", "请求头"))] = "Authorization",
    key: Annotated[str, Ask(Text("Its value, such as Bearer …", "请求头的值，如 Bearer …"), secret=True)] = "",
    key_env: Annotated[str, Ask(Text("Variable that holds it", "存放密钥的环境变量"), in_form=False)] = "",
) -> Result | Form:
    flow = await store.get(call.db, call.principal, name, Level.EDITOR)
    if not (key := key_from_environment(call, key_env) if key_env else key.strip()):
        needed = Text(
            "Give the header's value in the form, or with --key-env.", "请在表单中填写请求头的值，或使用 --key-env。"
        )
        if call.door != "chat":
            raise InvalidInput(needed)
        return await commands.verbs["secret"].form(call, {"name": flow.name, "site": site, "header": header})
    origin = await secrets.keep(call.db, call.services.secrets, flow.id, site, header, key)
    said = Text(f"Its requests to {origin} now carry {header}.", f"此后它发往 {origin} 的请求会带上 {header}。")
    return Result(said, {"name": flow.name, "site": origin}, tone="success")


@commands.verb("delete-secret", Text("Delete a flow's keys for one site", "删除流程访问某站点的密钥"), role="member")
async def delete_secret(call: Call, name: EditableFlow, site: Site) -> Result:
    flow = await store.get(call.db, call.principal, name, Level.EDITOR)
    if not await secrets.forget(call.db, flow.id, site):
        raise NotFound(
            Text("It has no key for that site. /flow show lists them.", "没有该站点的密钥。可用 /flow show 查看。")
        )
    return Result(Text("Deleted.", "已删除。"), {"name": flow.name}, tone="success")

"""/widget: an agent on a web site. For admins, since a widget is open to anyone and spends tokens."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Annotated, Any

from sparkx.access import widgets
from sparkx.access.widgets import Widget, WidgetSettings
from sparkx.agents import store
from sparkx.commands import widget_settings, widget_tools
from sparkx.commands.agent import AgentOrFlow
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, DETAILS, NAME, Page, PageNumber
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.publishing import published_bases
from sparkx.commands.registry import Noun
from sparkx.commands.widget_settings import ASKS, OPTIONS
from sparkx.conversations import usage
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined

commands = Noun("widget", Text("Chat widgets for web sites", "网站对话挂件"), "app-window")

_AGENT = Text("Agent", "智能体")
_PASTE = Text(
    "Paste this tag into the site's pages. Anyone with the tag or the link can ask.",
    "请将此标签粘贴到网站页面中。任何拿到标签或链接的人都可以提问。",
)
_PASTE_WITH_TOKEN = Text(
    "Paste this tag into the site's pages, and add data-token-url or data-token: only signed-in visitors can ask.",
    "请将此标签粘贴到网站页面中，并加上 data-token-url 或 data-token：只有已登录的访客可以提问。",
)
_NOBODY = Text("Nobody can get in until it has a signing secret.", "在生成签名密钥之前，没有人能使用它。")
_LOCAL = Text(
    "Its address works only on this machine. For other people, set SPARKX_PUBLIC_URL.",
    "此地址只在本机有效。要供他人使用，请设置 SPARKX_PUBLIC_URL。",
)


async def _names(call: Call) -> list[str]:
    return [widget.name for widget in await widgets.every_widget(call.db)]


WidgetName = Annotated[str, Ask(Text("Widget", "挂件"), choices=_names)]
MoreOrigins = Annotated[Sequence[str], Ask(Text("Another site", "新增网站"), in_form=False)]


@commands.verb("list", Text("List widgets", "列出挂件"), role="admin", changes=False)
async def list_widgets(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await widgets.every_widget(call.db)
    shown = Page.of(call, page, len(every), "widget list")
    rows = [
        Row([w.name, w.agent, "\n".join(w.settings.origins)], [Button(DETAILS, command_line("widget show", w.name))])
        for w in every[shown.rows]
    ]
    empty = Text("There are no widgets yet. One puts an agent on a web site.", "还没有挂件。挂件可把智能体放到网站上。")
    return Result(
        "" if every else empty,
        {"widgets": [_data(call, widget) for widget in every[shown.rows]]},
        title=Text("Widgets", "挂件"),
        tables=[Table([NAME, _AGENT, ASKS["origins"].label], rows)] if rows else [],
        buttons=[*shown.buttons, Button(Text("New widget", "新建挂件"), "widget create", "primary")],
    )


@commands.verb("create", Text("Put an agent on a web site", "把智能体放到网站上"), role="admin")
async def create(
    call: Call,
    agent: AgentOrFlow,
    *,
    origin: Annotated[Sequence[str], ASKS["origins"]],
    name: Annotated[str, Ask(NAME, Text("The agent's, if left empty", "留空则使用智能体的名称"))] | None = None,
) -> Result:
    chosen = await store.usable(call.db, call.principal, agent)
    settings = WidgetSettings(widget_settings.origins_in(origin))
    widget = await widgets.create(call.db, name or chosen.name, chosen.id, settings)
    return await _card(call, widget, Text(f"Created the widget “{widget.name}”.", f"已创建挂件“{widget.name}”。"))


@commands.verb("show", Text("Show a widget's tag and settings", "查看挂件的标签和设置"), role="admin", changes=False)
async def show(call: Call, name: WidgetName) -> Result:
    return await _card(call, await widgets.get(call.db, name))


@commands.verb("set", Text("Change a widget", "修改挂件"), role="admin", options=OPTIONS)
async def set_widget(call: Call, name: WidgetName, *, origin: MoreOrigins = (), **typed: Any) -> Result | Form:
    widget = await widgets.get(call.db, name)
    if origin:
        held = [typed["origins"]] if "origins" in typed else widget.settings.origins
        typed["origins"] = ",".join([*held, *origin])
    if typed:
        changed = await widgets.change(call.db, widget, widget_settings.parsed(typed))
        return await _card(call, changed, Text("Saved. It applies at once.", "已保存，立即生效。"))
    if call.door != "chat":
        names = ", ".join(ASKS)
        raise InvalidInput(Text(f"Say what to change, as key=value: {names}.", f"请用“键=值”指定修改项：{names}。"))
    title = Text(f"Settings of “{widget.name}”", f"“{widget.name}”的设置")
    return Form(title, call.line, widget_settings.fields(widget.settings))


@commands.verb("secret", Text("Make a new signing secret", "生成新的签名密钥"), role="admin")
async def secret(call: Call, name: WidgetName, *, yes: Yes = False) -> Result | Confirm:
    widget = await widgets.get(call.db, name)
    if widget.secret and not yes:
        return call.confirm(
            Text(
                f"Give “{widget.name}” a new secret? Signed-in visitors are shut out until the site has it too.",
                f"要更换“{widget.name}”的密钥吗？在网站换用新密钥之前，已登录的访客将无法使用。",
            )
        )
    made = await widgets.replace_secret(call.db, call.services.secrets, widget)
    said = Text(
        "The site's server signs its visitors' tokens with this. Copy it now, and keep it out of web pages.",
        "网站的服务器用它为访客令牌签名。请立即复制，切勿写进网页。",
    )
    return Result(said, {"name": widget.name, "secret": made}, tone="success", secret=made)


@commands.verb("delete", Text("Delete a widget and its visitors", "删除挂件及其访客"), role="admin")
async def delete(call: Call, name: WidgetName, *, yes: Yes = False) -> Result | Confirm:
    widget = await widgets.get(call.db, name)
    count = await widgets.visitor_count(call.db, widget)
    if not yes:
        return call.confirm(
            Text(
                f"Delete “{widget.name}”, its {counted(count, 'visitor')} and their conversations? Its tag will fail.",
                f"要删除“{widget.name}”及其 {count} 位访客和他们的对话吗？它的标签将失效。",
            )
        )
    await widgets.delete(call.db, widget)
    said = Text(f"Deleted “{widget.name}”.", f"已删除“{widget.name}”。")
    return Result(said, {"name": widget.name, "visitors": count}, tone="success")


def _data(call: Call, widget: Widget) -> dict[str, Any]:
    link = f"{call.services.settings.address}/widget/{widget.id}"
    public = {"id": widget.id, "link": link, "tag": f'<script async src="{link}.js"></script>'}
    own = asdict(widget.settings) | {"origins": list(widget.settings.origins), "has_secret": bool(widget.secret)}
    return {"name": widget.name, "agent": widget.agent, **public, **own}


async def _card(call: Call, widget: Widget, done: Text | None = None) -> Result:
    agent = await store.usable(call.db, call.principal, widget.agent)
    published, _ = await published_bases(call, agent)
    hindrances, remedies = await widget_tools.hindrances(call, agent)
    count = await widgets.visitor_count(call.db, widget)
    tokens, _ = await widgets.tokens_spent(call.db, widget, usage.start_of(usage.today()))
    data: dict[str, Any] = _data(call, widget) | {"published": published, "visitors": count, "tokens_today": tokens}
    publish = command_line("/kb publish KB", agent=widget.agent)
    unpublished = Text(
        f"Nothing is published through “{widget.agent}” yet, so visitors get no answers from documents. Use {publish}.",
        f"还没有通过“{widget.agent}”发布任何知识库，访客无法获得基于文档的回答。请使用 {publish}。",
    )
    warnings = [unpublished] * (not published) + [_NOBODY] * (not (widget.settings.anonymous or widget.secret))
    warnings += hindrances
    is_local = data["link"].startswith(("http://127.", "http://localhost:", "http://[::1]"))
    paste = _PASTE if widget.settings.anonymous else _PASTE_WITH_TOKEN
    facts = [
        Row([Text("Full-page link", "整页链接"), data["link"]]),
        Row([_AGENT, widget.agent]),
        Row([Text("Published bases", "已发布的知识库"), joined(published, ", ", "、") if published else "–"]),
        Row([ASKS["origins"].label, "\n".join(widget.settings.origins)]),
        Row([Text("Visitors", "访客数"), f"{count:,}"]),
        Row([Text("Tokens today", "今日词元数"), f"{tokens:,} / {widget.settings.daily_tokens:,}"]),
    ]
    buttons = [
        *remedies,
        Button(Text("Settings", "设置"), command_line("widget set", widget.name)),
        Button(Text("New signing secret", "生成签名密钥"), command_line("widget secret", widget.name)),
        Button(DELETE, command_line("widget delete", widget.name), "danger"),
    ]
    if not published:
        line = command_line("kb publish", agent=widget.agent)
        buttons.insert(0, Button(Text("Publish a base", "发布知识库"), line, "primary"))
    card = Result(
        joined([*filter(None, [done]), *warnings, joined([paste, *[_LOCAL] * is_local])], "\n", "\n"),
        data,
        tone="warning" if warnings else "success" if done else "plain",
        snippet=data["tag"],
        tables=[Table([], facts), widget_settings.table(widget.settings)],
        buttons=buttons,
    )
    return card if done else replace(card, title=widget.name)

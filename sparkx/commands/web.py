"""/web: the provider behind the tool web.search."""

from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, STATUS, key_from_environment
from sparkx.commands.events import Button, Confirm, Field, Form, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, counted, joined
from sparkx.tools.web import providers
from sparkx.tools.web.providers import NAMES, TAVILY_URL, Kind, Provider
from sparkx.tools.web.searching import search_through

TITLE = Text("Web search", "网页搜索")
commands = Noun("web", TITLE, "globe")

_PROVIDER = Text("Provider", "服务商")
_ADDRESS = Text("Address", "地址")
_KEY = Text("API key", "API 密钥")
_TRIAL_QUERY = "weather"
_NEEDS: dict[Kind, Text] = {
    "searxng": Text("A server that you run", "自行部署的服务"),
    "tavily": Text("A key from tavily.com", "tavily.com 的密钥"),
}
_TEST = Button(Text("Test", "测试"), "web test")
_DELETE = Button(DELETE, "web delete", "danger")
_HOW_TO_USE = Text(
    "Give an agent the tools with /agent set NAME tools=web.", "可用 /agent set 名称 tools=web 将这些工具交给智能体。"
)

ProviderKind = Annotated[Kind, Ask(_PROVIDER, labels={kind: Text(name, name) for kind, name in NAMES.items()})]
Address = Annotated[str, Ask(_ADDRESS, in_form=False)]
Key = Annotated[str, Ask(_KEY, secret=True, in_form=False)]
KeyVariable = Annotated[str, Ask(Text("Variable that holds the key", "存放密钥的环境变量"), in_form=False)]
Query = Annotated[str, Ask(Text("Query", "搜索词"), rest=True)]


@commands.verb("list", Text("List the web search providers", "列出网页搜索服务商"), role="admin", changes=False)
async def list_providers(call: Call) -> Result:
    used = await providers.current(call.db)
    unset = Text("Agents can search the web once you set up one of these.", "设置其中一个后，智能体即可搜索网页。")
    return Result(
        _HOW_TO_USE if used else unset,
        {"providers": list(NAMES), "in_use": used and used.kind},
        title=TITLE,
        tables=[Table([_PROVIDER, Text("Needs", "需要"), STATUS], [_row(kind, used) for kind in NAMES])],
    )


@commands.verb("show", Text("Show the provider in use", "查看正在使用的服务商"), role="admin", changes=False)
async def show(call: Call) -> Result:
    return _card(await _in_use(call), _HOW_TO_USE)


@commands.verb("set", Text("Set up web search", "设置网页搜索"), role="admin")
async def set_provider(
    call: Call,
    provider: ProviderKind,
    *,
    url: Address | None = None,
    key: Key | None = None,
    key_env: KeyVariable | None = None,
) -> Result | Form:
    key = key_from_environment(call, key_env) if key_env else key
    if not (key if provider == "tavily" else url):
        return await _form(call, provider, url)
    encrypted = providers.encrypted(call.services.secrets, key) if key and provider == "tavily" else None
    chosen = Provider(provider, providers.checked_url(url or TAVILY_URL), encrypted)
    # Tried first, so that a slip does not replace a provider that works.
    await search_through(chosen, call.services.secrets, _TRIAL_QUERY, 1)
    await providers.save(call.db, chosen)
    done = Text(f"{chosen.name} answered a trial search, and is now in use.", f"{chosen.name} 已通过试搜索并启用。")
    return _card(chosen, joined([done, _HOW_TO_USE]))


@commands.verb("test", Text("Try a web search", "试用网页搜索"), role="admin", changes=False)
async def try_search(call: Call, query: Query = _TRIAL_QUERY) -> Result:
    provider = await _in_use(call)
    found = await search_through(provider, call.services.secrets, query)
    count, failed = len(found.results), joined(found.failed_engines, ", ", "、")
    said = [Text(f"{provider.name} gave {counted(count, 'result')}.", f"{provider.name} 返回了 {count} 条结果。")]
    if found.failed_engines:
        said.append(Text(f"These engines failed: {failed.en}.", f"以下引擎出现故障：{failed.zh}。"))
    rows = [Row([each.title, each.url, each.snippet]) for each in found.results]
    return Result(
        joined(said),
        {"results": [vars(each) for each in found.results], "failed_engines": found.failed_engines},
        title=TITLE,
        tone="warning" if found.failed_engines else "success",
        tables=[Table([Text("Title", "标题"), _ADDRESS, Text("Snippet", "摘要")], rows, listed=True)] if rows else [],
    )


@commands.verb("delete", Text("Switch web search off", "停用网页搜索"), role="admin")
async def delete(call: Call, *, yes: Yes = False) -> Result | Confirm:
    name = (await _in_use(call)).name
    if not yes:
        return call.confirm(
            Text(
                f"Delete {name}? Agents can then no longer search the web.",
                f"要删除 {name} 吗？智能体将无法再搜索网页。",
            )
        )
    await providers.remove(call.db)
    return Result(Text(f"Deleted {name}.", f"已删除 {name}。"), {"name": name}, tone="success")


async def _in_use(call: Call) -> Provider:
    provider = await providers.current(call.db)
    if provider is None:
        raise NotFound(providers.NOT_SET_UP)
    return provider


def _row(kind: Kind, used: Provider | None) -> Row:
    if used and used.kind == kind:
        buttons = [Button(Text("Show", "查看"), "web show"), _TEST]
        return Row([NAMES[kind], _NEEDS[kind], Text("In use", "使用中")], buttons, "success")
    set_up = Button(Text("Set up", "设置"), command_line("web set", kind))
    return Row([NAMES[kind], _NEEDS[kind], Text("Not in use", "未使用")], [set_up])


def _card(provider: Provider, text: Text) -> Result:
    rows = [Row([_PROVIDER, provider.name]), Row([_ADDRESS, provider.url])]
    rows += [Row([_KEY, Text("Stored encrypted", "已加密保存")])] if provider.encrypted_key else []
    return Result(
        text,
        {"provider": provider.kind, "url": provider.url, "has_key": bool(provider.encrypted_key)},
        title=TITLE,
        tone="success",
        tables=[Table((), rows)],
        buttons=[_TEST, Button(Text("Change", "更改"), command_line("web set", provider.kind)), _DELETE],
    )


async def _form(call: Call, kind: Kind, url: str | None) -> Form:
    """The stored key is never used again, so nobody can send it to another address."""
    if call.door != "chat":
        option = "--key-env VARIABLE" if kind == "tavily" else "--url URL"
        raise InvalidInput(Text(f"{NAMES[kind]} needs {option}.", f"{NAMES[kind]} 需要 {option}。"))
    used = await providers.current(call.db)
    url = url or (used.url if used and used.kind == kind else "")
    if kind == "tavily":
        key = Field("key", _KEY, "secret", required=True, hint=Text("It is stored encrypted.", "密钥将加密保存。"))
        fields = [key, Field("url", _ADDRESS, value=url or TAVILY_URL, folded=True)]
    else:
        hint = Text(
            "Its settings.yml must list json under search.formats.", "其 settings.yml 的 search.formats 须包含 json。"
        )
        fields = [Field("url", _ADDRESS, required=True, value=url, hint=hint, placeholder="http://localhost:8080")]
    title = Text(f"Set up {NAMES[kind]}", f"设置 {NAMES[kind]}")
    return Form(title, command_line("web set", kind), fields, submit=Text("Test and save", "测试并保存"))

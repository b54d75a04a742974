"""The options of /kb connect and /kb reconnect, and their form for each kind of service."""

from dataclasses import replace

from sparkx.commands.call import Call
from sparkx.commands.events import Choice, Field, Form
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, text_option
from sparkx.connectors import registration
from sparkx.connectors.addresses import DATABASE_EXAMPLE, USUAL_URLS, checked_url
from sparkx.connectors.connector import LABELS, UNTRIED, USUAL_SECONDS, Connector, Kind
from sparkx.connectors.registration import Given
from sparkx.core.text import Text

ADDRESS = Text("Address", "地址")
TIMEOUT = Text("Seconds to wait", "等待秒数")
EMBEDDER = Text("Embedding model", "向量模型")
OPTIONS = {
    "dataset": Ask(Text("Knowledge base in Dify", "Dify 中的知识库"), Text("Its name or id", "名称或 ID")),
    "app_id": Ask(Text("App ID", "App ID")),
    "space": Ask(
        Text("Wiki space id", "知识空间 ID"),
        Text("Leave it empty to search all that the app can read", "留空则检索应用可读取的全部文档"),
    ),
    "table": Ask(Text("Table", "数据表"), Text("For PGVectorStore", "适用于 PGVectorStore")),
    "collection": Ask(Text("Collection", "集合"), Text("For the older PGVector", "适用于旧版 PGVector")),
    "column": Ask(Text("Text column", "文本列"), Text("If it is not the usual one", "使用默认列名时可留空")),
}
PARAMETERS = (
    text_option("url", Ask(ADDRESS, in_form=False)),
    *(text_option(name, replace(ask, in_form=False, clears=True)) for name, ask in OPTIONS.items()),
    text_option("model", Ask(EMBEDDER, in_form=False)),
    # An empty key is given too, which tells a submitted form from a typed line.
    text_option("key", Ask(Text("Key", "密钥"), secret=True, in_form=False, clears=True)),
    text_option("key_env", Ask(Text("Variable that holds the key", "存放密钥的环境变量"), in_form=False)),
)

_KEYS: dict[Kind, Text] = {
    "dify": Text("Knowledge API key", "知识库 API 密钥"),
    "notion": Text("Integration secret", "集成密钥"),
    "feishu": Text("App Secret", "App Secret"),
    "langchain-postgres": Text("Password", "密码"),
}
_ABOUT: dict[Kind, Text] = {
    "dify": Text("Dify searches with that knowledge base's own settings.", "Dify 将按该知识库自身的设置检索。"),
    "notion": Text(
        "The pages that are shared with the integration are found by their titles.", "按标题检索已共享给该集成的页面。"
    ),
    "feishu": Text("The documents that the app can read are searched.", "检索该应用可读取的文档。"),
    "langchain-postgres": Text(
        "Name a table or a collection, and the embedding model that made it. Nothing is written.",
        "请填写数据表或集合，并选择生成它的向量模型。不会写入任何数据。",
    ),
}
_ENCRYPTED = Text("It is stored encrypted.", "将加密保存。")
_SUBMIT = Text("Test and save", "测试并保存")


async def connecting(call: Call, name: str, kind: Kind, description: str, given: Given) -> Form:
    """The address is checked before it is shown, because a form's first values stay in the history."""
    url = checked_url(kind, given.url, by_operator=False) if given.url else USUAL_URLS.get(kind, "")
    key = Field("key", _KEYS[kind], "secret", required=kind != "langchain-postgres", hint=_ENCRYPTED)
    label, line = LABELS[kind], command_line("kb connect", name, kind=kind, description=description or None)
    fields = await _fields(call, kind, replace(given, url=url), key)
    return Form(Text(f"Connect {label.en}", f"连接 {label.zh}"), line, fields, _ABOUT[kind], _SUBMIT)


async def reconnecting(call: Call, old: Connector) -> Form:
    hint = Text("Leave it empty to keep it, unless the address changes.", "留空则保持不变；更改地址时须重新输入。")
    hint = _ENCRYPTED if old.is_untried else hint
    given = Given(old.url, None, registration.typed_options(old), old.options.get(UNTRIED), old.seconds)
    fields = await _fields(call, old.kind, given, Field("key", _KEYS[old.kind], "secret", hint=hint), is_new=False)
    title = Text(f"Change “{old.name}”", f"更改“{old.name}”")
    return Form(title, command_line("kb reconnect", old.name), fields, submit=_SUBMIT)


async def _fields(call: Call, kind: Kind, given: Given, key: Field, *, is_new: bool = True) -> list[Field]:
    is_table = kind == "langchain-postgres"
    example = USUAL_URLS.get(kind, DATABASE_EXAMPLE)
    url = Field("url", ADDRESS, required=True, value=given.url or "", placeholder=example, folded=kind == "notion")
    options = [
        Field(
            name,
            OPTIONS[name].label,
            required=name in ("dataset", "app_id"),
            value=given.options.get(name, ""),
            hint=OPTIONS[name].hint,
            folded=name == "column",
        )
        for name in registration.OPTIONS[kind]
    ]
    choices = [Choice(name, name) for name in await call.services.models.embedders.names()]
    first = given.model or (choices[0].value if choices and is_new else "")
    unchanged = "" if is_new else Text("Leave it empty to keep it.", "留空则保持不变。")
    model = Field("model", EMBEDDER, "choice", is_new, first, choices, unchanged, folded=not is_table)
    seconds = Field("timeout", TIMEOUT, "number", value=str(given.seconds or USUAL_SECONDS), folded=True)
    before_key = int(kind == "feishu")
    return [url, *options[:before_key], key, *options[before_key:], *[model] * bool(choices), seconds]

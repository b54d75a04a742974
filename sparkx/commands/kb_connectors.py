"""/kb connect, reconnect, connectors and test: knowledge bases that are searched live in another service."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

from sparkx.commands import connector_cards, connector_forms
from sparkx.commands import kb as kb_noun
from sparkx.commands.call import Call
from sparkx.commands.common import DOCUMENT, NAME, STATUS, NewName, Page, PageNumber, key_from_environment, one_line
from sparkx.commands.connector_cards import CONNECT, SERVICE
from sparkx.commands.connector_forms import PARAMETERS
from sparkx.commands.events import Button, Form, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.connectors import asking, registration, store
from sparkx.connectors.connector import LABELS, Asked, Connector, Kind, Link
from sparkx.connectors.registration import Given
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, counted, storable
from sparkx.core.tracing import duration
from sparkx.knowledge import bases
from sparkx.retrieval.search import checked_query

_TRIAL_RESULTS = 5
_CONNECTORS = Text("Connected services", "已连接的服务")


async def _names(call: Call) -> list[str]:
    return [each.name for each in await store.in_scope(call.db, await call.scope())]


ConnectorName = Annotated[str, Ask(Text("Knowledge base", "知识库"), choices=_names)]
Seconds = Annotated[int, Ask(connector_forms.TIMEOUT, in_form=False)]


@kb_noun.commands.verb(
    "connect",
    Text("Connect Dify, Notion, Feishu or a LangChain table", "连接 Dify、Notion、飞书或 LangChain 数据表"),
    role="admin",
    options=PARAMETERS,
)
async def connect(
    call: Call,
    name: NewName,
    *,
    kind: Annotated[Kind, Ask(SERVICE, labels=LABELS)],
    description: kb_noun.Description = "",
    timeout: Seconds | None = None,  # noqa: ASYNC109
    **typed: str,
) -> Result | Form:
    await bases.ensure_free(call.db, name)
    given = _given(call, typed, timeout)
    if call.door == "chat" and given.key is None:
        return await connector_forms.connecting(call, name, kind, description, given)
    await registration.connect(call.db, call.services.models, call.principal, name, kind, given, description)
    connector = await _named(call, name.strip())
    text = Text(
        f"{connector.label.en} answered, and is now searched as “{connector.name}”. "
        "Only admins can see it until you share it.",
        f"已连接 {connector.label.zh}，知识库名称为“{connector.name}”。共享之前，只有管理员可以看到。",
    )
    return await _saved(call, connector, text)


@kb_noun.commands.verb(
    "reconnect", Text("Change how a service is connected", "更改服务的连接设置"), role="admin", options=PARAMETERS
)
async def reconnect(
    call: Call,
    kb: ConnectorName,
    *,
    timeout: Seconds | None = None,  # noqa: ASYNC109
    **typed: str,
) -> Result | Form:
    old, given = await _named(call, kb), _given(call, typed, timeout)
    if call.door == "chat" and not (typed or timeout):
        return await connector_forms.reconnecting(call, old)
    await registration.reconnect(call.db, call.services.models, old, given)
    text = Text(f"{old.label.en} answered, and the change is saved.", f"{old.label.zh} 已通过测试，更改已保存。")
    return await _saved(call, await _named(call, kb), text)


@kb_noun.commands.verb(
    "connectors", Text("List the connected services", "列出已连接的服务"), role="admin", changes=False
)
async def list_connectors(call: Call, *, page: PageNumber | None = None) -> Result:
    every = await store.in_scope(call.db, await call.scope())
    shown = Page.of(call, page, len(every), "kb connectors")
    found = every[shown.rows]
    rows = [
        Row(
            [each.name, each.label, connector_cards.status(each)],
            [Button(Text("Open", "打开"), command_line("kb show", each.name))],
            "error" if each.trouble else "plain",
        )
        for each in found
    ]
    return Result(
        "" if every else Text("No service is connected yet.", "尚未连接任何服务。"),
        {"connectors": [{"kb": each.name} | connector_cards.as_data(each) for each in found]},
        title=_CONNECTORS,
        tables=[Table([NAME, SERVICE, STATUS], rows)] if rows else [],
        buttons=[*shown.buttons, CONNECT],
    )


@kb_noun.commands.verb(
    "test", Text("See what a connected service returns", "查看已连接的服务返回的内容"), role="admin", changes=False
)
async def try_search(
    call: Call, kb: ConnectorName, query: Annotated[str, Ask(Text("Question", "问题"), rest=True)]
) -> Result:
    connector, query, models = await _named(call, kb), checked_query(query), call.services.models
    embedder = await models.embedders.of_base(connector.base_id) if connector.searches_by_vector else None
    vector = (await models.query_vectors.of(embedder, query)).vector if embedder else None
    began = time.perf_counter()
    # An admin who has mended the service should not have to wait for its pause to end.
    link = Link(call.db, call.services.secrets, replace(connector, is_paused=False))
    items = await asking.found(link, Asked(query, _TRIAL_RESULTS, vector))
    took, label = duration(1000 * (time.perf_counter() - began)), connector.label
    results = [{"document": storable(each.name), "text": one_line(storable(each.text))} for each in items]
    rows = [Row([each["document"], each["text"]]) for each in results]
    return Result(
        Text(
            f"{label.en} gave {counted(len(rows), 'result')} in {took}.",
            f"{label.zh} 返回了 {len(rows)} 条结果，用时 {took}。",
        ),
        {"kb": connector.name, "results": results},
        title=connector.name,
        tone="success" if rows else "warning",
        tables=[Table([DOCUMENT, Text("Text", "内容")], rows, listed=True)] if rows else [],
    )


def _given(call: Call, typed: Mapping[str, Any], seconds: int | None) -> Given:
    options = dict(typed)
    url, model, key, variable = (options.pop(name, None) for name in ("url", "model", "key", "key_env"))
    key = key_from_environment(call, variable) if variable else key
    return Given(url, key, options, model, seconds, by_operator=call.door == "shell")


async def _named(call: Call, kb: str) -> Connector:
    scope = await call.scope()
    base = await bases.get(call.db, scope, kb)
    for connector in await store.in_scope(call.db, scope.narrowed_to({base.id})):
        return connector
    raise Conflict(
        Text(
            f"“{base.name}” holds its own documents. /kb connectors lists the connected services.",
            f"“{base.name}”存放的是自己的文档。可用 /kb connectors 查看已连接的服务。",
        )
    )


async def _saved(call: Call, connector: Connector, text: Text) -> Result:
    return Result(
        text,
        {"kb": connector.name, "connector": connector_cards.as_data(connector)},
        title=connector.name,
        tone="success",
        tables=[Table([], await connector_cards.facts(call, connector))],
        buttons=[
            *connector_cards.buttons(call, connector),
            Button(Text("Share", "共享"), command_line("kb share", connector.name), "primary"),
        ],
    )

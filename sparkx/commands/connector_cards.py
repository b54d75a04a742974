"""What a card says about a connector. Where it points and why it fails are for admins."""

from dataclasses import replace
from typing import Any

from sparkx.commands.call import Call
from sparkx.commands.common import STATUS
from sparkx.commands.connector_forms import ADDRESS, EMBEDDER, OPTIONS, TIMEOUT
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.connectors import store
from sparkx.connectors.connector import LABELS, Connector
from sparkx.connectors.registration import typed_options
from sparkx.core.text import Text, joined
from sparkx.knowledge import spaces
from sparkx.knowledge.bases import Base

SERVICE = Text("Service", "服务")
CONNECT = Button(Text("Connect a service", "连接外部服务"), "kb connect")

_LIVE = Text("searched live, read-only", "实时检索，只读")
_FOR_DOCUMENTS = ("doc ", "qa ", "kb words ", "kb set ", "kb reindex ", "kb export ")


async def shown(call: Call, base: Base, card: Result) -> Result:
    """The card of a base, with its connector in place of all that concerns documents."""
    for connector in await store.in_scope(call.db, (await call.scope()).narrowed_to({base.id})):
        data = as_data(connector) if call.principal.is_admin else {"kind": connector.kind}
        kept = [button for button in card.buttons if not button.line.startswith(_FOR_DOCUMENTS)]
        return replace(
            card,
            data={**card.data, "connector": data},
            tables=[Table([], await facts(call, connector)), *card.tables[1:]],
            buttons=[*buttons(call, connector), *kept],
        )
    return card


def searched_live(base: Base) -> Text | None:
    """In place of a count of documents."""
    label = LABELS.get(base.connector or "")
    return label and Text(f"In {label.en}", f"位于 {label.zh}")


def before_deleting(base: Base) -> Text:
    return Text(
        f"Disconnect “{base.name}”? Nothing changes in the service, but earlier answers lose their sources from it.",
        f"要断开“{base.name}”吗？外部服务不受影响，但以往回答中来自它的来源将无法再查看。",
    )


def as_data(connector: Connector) -> dict[str, Any]:
    problem = connector.trouble and connector.trouble.en
    where = {"kind": connector.kind, "url": connector.url, **typed_options(connector)}
    return where | {"timeout": connector.seconds, "problem": problem}


def status(connector: Connector) -> Text:
    return connector.trouble or Text("Working", "正常")


async def facts(call: Call, connector: Connector) -> list[Row]:
    service = Row([SERVICE, joined([connector.label, _LIVE], " · ", " · ")])
    if not call.principal.is_admin:
        return [service]
    space = await spaces.of_base(call.db, connector.base_id)
    return [
        service,
        Row([ADDRESS, connector.url]),
        *(Row([OPTIONS[name].label, value]) for name, value in typed_options(connector).items()),
        *([Row([EMBEDDER, space.label])] if space else []),
        Row([TIMEOUT, str(connector.seconds)]),
        Row([STATUS, status(connector)], tone="error" if connector.trouble else "plain"),
    ]


def buttons(call: Call, connector: Connector) -> list[Button]:
    test = Button(Text("Test", "测试"), command_line("kb test", connector.name))
    change = Button(Text("Change", "更改"), command_line("kb reconnect", connector.name))
    return [test, change] if call.principal.is_admin else []

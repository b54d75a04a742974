"""Connecting a service and changing the connection. Nothing is saved until the service has answered."""

from dataclasses import dataclass, field, replace

from sparkx.access.principal import Principal
from sparkx.connectors import asking, store
from sparkx.connectors.addresses import checked_url
from sparkx.connectors.connector import UNTRIED, USUAL_SECONDS, Connector, Kind, Link, Options
from sparkx.core.errors import InvalidInput
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.knowledge import spaces
from sparkx.models.embedder import Embedder
from sparkx.models.embedders import Space
from sparkx.models.gateway import Models
from sparkx.storage.database import Database
from sparkx.storage.secrets import pasted_key

OPTIONS: dict[Kind, tuple[str, ...]] = {
    "dify": ("dataset",),
    "notion": (),
    "feishu": ("app_id", "space"),
    "langchain-postgres": ("table", "collection", "column"),
}
MOST_SECONDS = 25

_NEEDS_A_KEY = Text(
    "Enter the key in the form, or in the shell name its variable with --key-env.",
    "请在表单中输入密钥；在终端中可用 --key-env 指定存放密钥的环境变量。",
)
_MOVED = Text(
    "A stored key is not sent to another address. Give the key again.", "已保存的密钥不会发往其他地址，请重新提供密钥。"
)


@dataclass(frozen=True)
class Given:
    """None is what was not given. An empty option takes that option away. `model` names an embedding model."""

    url: str | None = None
    key: str | None = field(default=None, repr=False)
    options: Options = field(default_factory=dict)
    model: str | None = None
    seconds: int | None = None
    by_operator: bool = False


async def connect(
    db: Database, models: Models, owner: Principal, name: str, kind: Kind, given: Given, description: str
) -> None:
    url = checked_url(kind, given.url or "", by_operator=given.by_operator)
    draft = Connector(
        checked_name(name), kind, url, merged_options(kind, {}, given), _sealed(models, kind, given.key or "")
    )
    embedder = await (models.embedders.named(given.model) if given.model else models.embedders.default())
    connector = await _tried(db, models, draft, given.seconds or USUAL_SECONDS, embedder)
    await store.add(db, owner, replace(connector, description=description), await _space(db, embedder))


async def reconnect(db: Database, models: Models, old: Connector, given: Given) -> None:
    is_same = given.url in (None, old.url)
    url = old.url if is_same else checked_url(old.kind, given.url or "", by_operator=given.by_operator)
    key = given.key or models.store.secrets.decrypt(old.sealed_key)
    if key and not given.key and url != old.url:
        raise InvalidInput(_MOVED)
    options = merged_options(old.kind, typed_options(old), given)
    draft = replace(old, url=url, options=options, sealed_key=_sealed(models, old.kind, key), sealed_token=None)
    model = given.model or old.options.get(UNTRIED)
    embedder = await (models.embedders.named(model) if model else models.embedders.of_base(old.base_id))
    connector = await _tried(db, models, draft, given.seconds or old.seconds, embedder)
    await store.change(db, connector, await _space(db, embedder) or await spaces.of_base(db, old.base_id))


def typed_options(connector: Connector) -> dict[str, str]:
    """As an admin would give them, without what was learnt from the service."""
    options = {name: connector.options[name] for name in OPTIONS[connector.kind] if name in connector.options}
    if connector.options.get("schema", "public") != "public":
        options["table"] = f"{connector.options['schema']}.{options['table']}"
    return options


def merged_options(kind: Kind, before: Options, given: Given) -> Options:
    for name in given.options:
        if name not in OPTIONS[kind]:
            option = "--" + name.replace("_", "-")
            raise InvalidInput(
                Text(f"{option} is not for {kind}. Leave it out.", f"{option} 不适用于 {kind}，请去掉。")
            )
    return {name: value for name, value in {**before, **given.options}.items() if value}


def checked_seconds(seconds: int | None) -> int:
    if seconds is None or not 1 <= seconds <= MOST_SECONDS:
        raise InvalidInput(
            Text(f"The timeout must be from 1 to {MOST_SECONDS} seconds.", f"等待时间须为 1 到 {MOST_SECONDS} 秒。")
        )
    return seconds


def _sealed(models: Models, kind: Kind, key: str) -> str:
    """A database's password is taken as it is, and may be empty."""
    if kind != "langchain-postgres" and not (key := pasted_key(key)):
        raise InvalidInput(_NEEDS_A_KEY)
    return models.store.encrypt(key)


async def _tried(db: Database, models: Models, draft: Connector, seconds: int, embedder: Embedder | None) -> Connector:
    # The trial makes more calls than a search does.
    link = Link(db, models.store.secrets, replace(draft, seconds=max(checked_seconds(seconds), USUAL_SECONDS)))
    return replace(draft, seconds=seconds, options=await asking.checked(link, embedder))


async def _space(db: Database, embedder: Embedder | None) -> Space | None:
    return await spaces.ensure(db, embedder) if embedder else None

"""Connectors that a configuration file declares. It has no keys, so they wait for an admin's trial."""

from dataclasses import replace

from sparkx.connectors import store
from sparkx.connectors.addresses import checked_url
from sparkx.connectors.connector import UNTRIED, Connector, Kind
from sparkx.connectors.registration import Given, checked_seconds, merged_options, typed_options
from sparkx.core.errors import Conflict
from sparkx.core.names import checked_name
from sparkx.core.text import Text
from sparkx.knowledge import spaces
from sparkx.models.embedders import BUILT_IN
from sparkx.models.store import ModelStore
from sparkx.storage.database import Database

_ANOTHER_KIND = Text("A connector cannot change its kind. Give it another name.", "连接不能更改类型。请换一个名称。")


def new(models: ModelStore, name: str, kind: Kind, given: Given, description: str) -> Connector:
    url = checked_url(kind, given.url or "", by_operator=given.by_operator)
    options = {**merged_options(kind, {}, given), UNTRIED: given.model or ""}
    seconds = checked_seconds(given.seconds)
    return Connector(checked_name(name), kind, url, options, models.encrypt(""), seconds, description)


async def change(
    db: Database, models: ModelStore, old: Connector, kind: Kind, given: Given, description: str | None
) -> Connector:
    """It goes on working unless it now points elsewhere. Its key never follows it to another address."""
    if kind != old.kind:
        raise Conflict(_ANOTHER_KIND)
    url = old.url if given.url in (None, old.url) else checked_url(kind, given.url or "", by_operator=given.by_operator)
    typed, model = typed_options(old), await model_name(db, models, old)
    options = merged_options(kind, typed, given)
    after = replace(old, url=url, seconds=checked_seconds(given.seconds), description=description or old.description)
    if (url, options, given.model or model) != (old.url, typed, model):
        key = old.sealed_key if url == old.url else models.encrypt("")
        after = replace(after, options={**options, UNTRIED: given.model or model}, sealed_key=key)
    if after != old:
        await store.change(db, after, await spaces.of_base(db, old.base_id))
    return after


async def model_name(db: Database, models: ModelStore, connector: Connector) -> str:
    """Its embedding model as --model names it, or empty if it has none."""
    if connector.is_untried:
        return connector.options[UNTRIED]
    if (space := await spaces.of_base(db, connector.base_id)) is None:
        return ""
    added = (each.name for each in await models.all() if each.kind == "embedding" and each.model == space.model)
    return next(added, "" if space.is_remote else BUILT_IN)

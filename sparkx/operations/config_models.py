"""The models of a configuration file. Keys never enter or leave by it."""

from collections.abc import Mapping
from typing import Any

from sparkx.agents.revisions import difference
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.models import registration
from sparkx.models.options import KINDS, OPTIONS
from sparkx.models.registration import NewModel
from sparkx.models.store import ModelRecord
from sparkx.operations.config_file import word
from sparkx.operations.config_section import Applied, Section, Work


async def _exported(work: Work) -> list[dict[str, Any]]:
    return [_entry(record) for record in await work.models.all() if not record.from_settings]


def _entry(record: ModelRecord) -> dict[str, Any]:
    entry = {key: getattr(record, key) for key in ("name", "kind", "base_url", "model", "priority", "key_env")}
    options = {name: record.options.get(name) for name in OPTIONS if name != "priority"}
    return {key: value for key, value in (entry | options).items() if value is not None}


async def _apply(work: Work, name: str, entry: Mapping[str, Any]) -> Applied:
    store, given = work.models, {key: word(value, key) for key, value in entry.items()}
    if (kind := given.get("kind", "chat")) not in KINDS:
        raise InvalidInput(Text(f"kind must be one of {', '.join(KINDS)}.", f"kind 须为 {'、'.join(KINDS)} 之一。"))
    before = next((each for each in await store.all() if each.name == name and not each.from_settings), None)
    priority = before.priority if before else await store.next_priority(kind)
    options = {"priority": str(priority)} | {key: value for key, value in given.items() if key in OPTIONS}
    address, model = (word(given.get(key), key) for key in ("base_url", "model"))
    new = NewModel(name, address, model, kind, key_env=given.get("key_env"), options=options)
    after = registration.declared(before, new, by_operator=work.by_operator)
    if before is None:
        await store.ensure_free(name)
        await store.add(after)
        return Applied(True, [])
    await store.update(after)
    return Applied(False, list(difference(_entry(before), _entry(after))))


MODELS = Section(Text("Model", "模型"), ("kind", "base_url", "model", "key_env", *OPTIONS), _exported, _apply)

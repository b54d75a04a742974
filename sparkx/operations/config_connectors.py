"""The connectors of a configuration file. Keys never enter or leave by it, and applying it calls no service."""

from collections.abc import Mapping
from typing import Any

from sparkx.agents.revisions import difference
from sparkx.connectors import declaring, store
from sparkx.connectors.connector import USUAL_SECONDS, Connector
from sparkx.connectors.registration import OPTIONS, Given, typed_options
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.knowledge import bases
from sparkx.operations.config_file import word
from sparkx.operations.config_section import Applied, Section, Work

_OPTIONS = tuple(name for names in OPTIONS.values() for name in names)


async def _exported(work: Work) -> list[dict[str, Any]]:
    return [await _entry(work, each) for each in await store.every(work.db)]


async def _entry(work: Work, connector: Connector) -> dict[str, Any]:
    entry = {"name": connector.name, "kind": connector.kind, "description": connector.description, "url": connector.url}
    model = await declaring.model_name(work.db, work.models, connector)
    whole = entry | typed_options(connector) | {"model": model, "timeout": connector.seconds}
    return {key: value for key, value in whole.items() if value}


async def _apply(work: Work, name: str, entry: Mapping[str, Any]) -> Applied:
    """What the entry leaves out stays as it is."""
    words = {key: word(value, key) for key, value in entry.items()}
    if (kind := next((each for each in OPTIONS if each == words.get("kind")), None)) is None:
        kinds = ", ".join(OPTIONS)
        raise InvalidInput(Text(f"kind must be one of {kinds}.", f"kind 须为 {kinds} 之一。"))
    before = await store.named(work.db, name)
    timeout = words.get("timeout", str(before.seconds if before else USUAL_SECONDS))
    given = Given(
        words.get("url"),
        options={key: words[key] for key in _OPTIONS if key in words},
        model=words.get("model"),
        seconds=int(timeout) if timeout.isdecimal() and len(timeout) < 10 else 0,
        by_operator=work.by_operator,
    )
    if before is None:
        await bases.ensure_free(work.db, name)
        draft = declaring.new(work.models, name, kind, given, words.get("description", ""))
        await store.add(work.db, work.scope.principal, draft, None)
        return Applied(True, [], awaits_trial=True)
    old = await _entry(work, before)
    after = await declaring.change(work.db, work.models, before, kind, given, words.get("description"))
    return Applied(False, list(difference(old, await _entry(work, after))), awaits_trial=after.is_untried)


CONNECTORS = Section(
    Text("Connected service", "已连接的服务"),
    ("kind", "description", "url", *_OPTIONS, "model", "timeout"),
    _exported,
    _apply,
)

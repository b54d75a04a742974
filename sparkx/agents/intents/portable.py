"""An agent's intents as plain data: a list of nodes, each with a `name` and perhaps `children`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.access.scope import Scope
from sparkx.agents.intents import reach, store
from sparkx.agents.intents.tree import MOST_INTENTS, Intent, checked_path
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, joined
from sparkx.models.gateway import Models
from sparkx.storage.database import Database

_NOT_A_LIST = Text("Write the intents as a list, each with a name.", "请把意图写成列表，每项都要有 name。")
_TWICE = Text("This name is used twice. Rename one.", "该名称重复，请修改其中一个。")
_TOO_MANY = Text(f"There are more than {MOST_INTENTS:,} intents. Merge some.", f"意图超过 {MOST_INTENTS} 个，请合并。")


@dataclass(frozen=True)
class Checked:
    intents: Sequence[Intent]


async def exported(db: Database, scope: Scope, agent_id: int) -> list[dict[str, Any]]:
    return nested(await reach.listed_for(db, scope, await store.of_agent(db, agent_id)))


def nested(intents: Sequence[Intent]) -> list[dict[str, Any]]:
    root: dict[str, Any] = {"children": []}
    for intent in intents:
        node = root
        for part in intent.path:
            children = node.setdefault("children", [])
            if not (child := next((each for each in children if each["name"] == part), None)):
                children.append(child := {"name": part})
            node = child
        # The kind marks it as an intent, where it might otherwise be read as a mere group.
        node |= {"kind": intent.kind} | intent.as_data() | {"name": node["name"]}
    return list(root["children"])


def checked(data: object) -> Checked:
    """Raises `InvalidInput`, naming the place."""
    found: dict[str, Intent] = {}
    for intent in _intents_in([] if data is None else data, "", ""):
        if found.setdefault(intent.key, intent) is not intent:
            raise _at(intent.name, _TWICE)
        if len(found) > MOST_INTENTS:
            raise InvalidInput(_TOO_MANY)
    return Checked(list(found.values()))


async def replace_all(tx: Database, models: Models, scope: Scope, agent_id: int, checked: Checked) -> None:
    """Leaves those that an export would have hidden. The classifier notices the change when it is next used."""
    before = await reach.listed_for(tx, scope, await store.locked(tx, agent_id))
    await store.delete(tx, agent_id, {each.key for each in before} - {each.key for each in checked.intents})
    await store.save(tx, agent_id, checked.intents)


def _intents_in(nodes: object, parent: str, description: object) -> Iterator[Intent]:
    if not isinstance(nodes, list):
        raise _at(parent, _NOT_A_LIST) if parent else InvalidInput(_NOT_A_LIST)
    for number, node in enumerate(nodes, 1):
        place = f"{parent}#{number}"
        try:
            if not isinstance(node, dict):
                raise InvalidInput(_NOT_A_LIST)
            place = checked_path(parent + checked_path(node.get("name")))
            fields = {"description": description} | {key: node[key] for key in node if key != "children"}
            is_group = bool(node.get("children")) and fields.keys() <= {"name", "description"}
            intent = None if is_group else Intent.checked(fields | {"name": place})
        except InvalidInput as error:
            raise _at(place, error.message) from None
        if intent:
            yield intent
        yield from _intents_in(node.get("children") or [], f"{place}/", fields["description"] if is_group else "")


def _at(place: str, problem: Text) -> InvalidInput:
    place = place.rstrip("/")
    return InvalidInput(joined([Text(f"Intent “{place}”:", f"意图“{place}”："), problem]))

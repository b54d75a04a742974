"""The versions of its sub-flows that a run keeps to."""

import asyncio
from collections.abc import Iterable, Sequence

from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.agents import store as agents
from sparkx.agents.flows import Version
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.storage.database import Database
from sparkx.workflows import definition
from sparkx.workflows.kinds import Subflow

DEEPEST = 4


def called_by(text: str) -> list[str]:
    return [node.flow for node in definition.read(text).nodes.values() if isinstance(node, Subflow)]


async def pinned(db: Database, principal: Principal, names: Iterable[str], above: Sequence[str]) -> dict[str, Version]:
    """By name in lower case, with those that they run in turn. The person must be allowed to use each."""
    found: dict[str, Version] = {}
    for name in dict.fromkeys(names):
        flow = await agents.usable(db, principal, name)
        if flow.name in above or len(above) > DEEPEST:
            way = " → ".join([*above, flow.name])
            raise InvalidInput(
                Text(
                    f"{way}: a flow cannot run itself, nor sub-flows nest more than {DEEPEST} deep.",
                    f"{way}：流程不能调用自身，子流程嵌套也不能超过 {DEEPEST} 层。",
                )
            )
        found[name.lower()] = version = await flows.published(db, principal, flow.id, flow.name)
        found |= await pinned(db, principal, await asyncio.to_thread(called_by, version.text), [*above, flow.name])
    return found

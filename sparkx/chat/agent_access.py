"""What the reader may still do with a conversation's agent."""

from sparkx.access.principal import Principal
from sparkx.agents import store
from sparkx.core.errors import Forbidden, NotFound
from sparkx.core.text import Text
from sparkx.storage.database import Database


class AgentGone(NotFound):
    def __init__(self, name: str) -> None:
        super().__init__(
            Text(
                f"The agent “{name}” was deleted, or is no longer shared with you. Start a new conversation.",
                f"智能体“{name}”已被删除，或不再与您共享。请新建对话。",
            )
        )


async def is_gone(db: Database, principal: Principal, name: str) -> bool:
    try:
        await store.usable(db, principal, name)
    except NotFound:
        return True
    return False


async def may_edit(db: Database, principal: Principal, name: str) -> bool:
    try:
        await store.editable(db, principal, name)
    except (Forbidden, NotFound):
        return False
    return True

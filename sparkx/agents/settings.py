"""An agent is a row of settings. Those it does not set take their defaults."""

from pydantic import BaseModel, ConfigDict

from sparkx.core.errors import NotFound
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

DEFAULT_AGENT = "default"


class AgentSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    top_k: int = 5
    history_turns: int = 4


async def load_agent(db: Database, name: str) -> AgentSettings:
    stored = await db.value("SELECT settings FROM agents WHERE name = %s", [storable(name)])
    if stored is None:
        raise NotFound(
            Text(
                f"There is no agent named “{name}”. Leave it out to ask “{DEFAULT_AGENT}”.",
                f"没有名为“{name}”的智能体。不指定时将使用“{DEFAULT_AGENT}”。",
            )
        )
    return AgentSettings(**stored)

"""An agent is a row of settings. Those it does not set take their defaults."""

from collections.abc import Mapping

from psycopg.types.json import Jsonb
from pydantic import BaseModel, ConfigDict

from sparkx.core.errors import NotFound
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

DEFAULT_AGENT = "default"


class AgentSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    top_k: int = 5
    history_turns: int = 4
    # Names of chat models, tried before the others. The small one is for rewriting, intents and summaries.
    model: str | None = None
    small_model: str | None = None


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


async def every_agent(db: Database) -> dict[str, AgentSettings]:
    rows = await db.rows("SELECT name, settings FROM agents ORDER BY id")
    return {row["name"]: AgentSettings(**row["settings"]) for row in rows}


async def change_agent(db: Database, name: str, changes: Mapping[str, object]) -> None:
    """None puts a setting back to its default."""
    await db.execute(
        "UPDATE agents SET settings = jsonb_strip_nulls(settings || %s) WHERE name = %s", [Jsonb(changes), name]
    )


async def default_small_model(db: Database) -> str | None:
    """For short jobs that belong to no agent, such as the summary of a document."""
    agent = await load_agent(db, DEFAULT_AGENT)
    return agent.small_model or agent.model

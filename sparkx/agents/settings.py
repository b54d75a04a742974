"""An agent is a row of settings. Those it does not set come from the default agent, then from the defaults here."""

import unicodedata
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from sparkx.agents.setting_errors import setting_error
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.text import Text, storable
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.storage.database import Database

DEFAULT_AGENT = "default"
# How an agent presents itself, which it never inherits.
IDENTITY = ("title", "avatar", "description", "welcome", "suggestions")
# Inherited together or not at all, so that an agent's own choice gains nothing from the default agent's.
KNOWLEDGE = ("knowledge", "kbs", "documents")
# Never inherited either, so that an agent can do only what it was given itself.
ABILITIES = ("tools", "skills")
MODELS = ("model", "small_model")


class AgentSettings(RetrievalSettings):
    """`evidence` is how readily a question is refused: "auto" is lenient with a chat model, and strict without."""

    title: str = Field("", max_length=80)
    avatar: str = Field("", max_length=16)
    description: str = Field("", max_length=500)
    welcome: str = Field("", max_length=2000)
    suggestions: tuple[str, ...] = Field((), max_length=8)
    prompt: str = Field("", max_length=8000)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=16, le=200_000)
    knowledge: Literal["all", "chosen", "none"] = "all"
    # Ids, since a name may pass to somebody else's base, and may not be for every user of the agent to see.
    kbs: tuple[int, ...] = Field((), max_length=100)
    documents: tuple[int, ...] = Field((), max_length=1000)
    samples: bool = True
    long_memory: bool = False
    history_turns: int = Field(4, ge=0, le=50)
    # Names of chat models, tried before the others. The small one is for rewriting, intents and summaries.
    model: str | None = None
    small_model: str | None = None
    evidence: Literal["auto", "strict", "lenient", "off"] = "auto"
    fallback: Literal["say", "text", "model"] = "say"
    fallback_text: str = Field("", max_length=2000)

    # Each is a server, or SERVER.tool.
    tools: tuple[str, ...] = Field((), max_length=200)
    skills: tuple[str, ...] = Field((), max_length=100)
    max_tools: int = Field(16, ge=1, le=120)
    max_model_calls: int = Field(12, ge=1, le=200)
    max_tool_calls: int = Field(24, ge=1, le=500)
    max_run_tokens: int = Field(200_000, ge=100, le=10_000_000)
    max_searches: int = Field(10, ge=1, le=200)
    max_seconds: int = Field(300, ge=1, le=7200)

    @field_validator("avatar")
    @classmethod
    def _fits_a_circle(cls, avatar: str) -> str:
        # Marks, skin tones and tags take no room, and a joiner makes one picture of its two neighbours.
        drawn = sum(unicodedata.category(each) not in ("Mn", "Me", "Sk", "Cf") for each in avatar)
        if drawn - avatar.count("\u200d") > 2:
            raise InvalidInput(
                Text("avatar must be an emoji, or a character or two.", "avatar 须为一个表情符号，或一两个字符。")
            )
        return avatar

    def changed(self, changes: Mapping[str, object]) -> Self:
        """A checked copy. Values may be strings, and None puts a setting back to its default."""
        merged = self.model_dump(exclude_unset=True) | dict(changes)
        try:
            return type(self)(**{name: value for name, value in merged.items() if value is not None})
        except ValidationError as error:
            raise setting_error(type(self), error) from None


def handed_down(own: Mapping[str, Any], parent: Mapping[str, Any]) -> dict[str, Any]:
    """What an agent takes from the default agent's own settings."""
    withheld = {*IDENTITY, *ABILITIES, *own, *(KNOWLEDGE if "knowledge" in own else ())}
    return {name: value for name, value in parent.items() if name not in withheld}


def inherited(own: Mapping[str, Any], parent: Mapping[str, Any]) -> AgentSettings:
    return AgentSettings(**own, **handed_down(own, parent))


def own_after(own: Mapping[str, Any], changes: Mapping[str, object]) -> dict[str, Any]:
    """What an agent itself sets after the changes, checked and as it is stored. None unsets a setting."""
    stored = AgentSettings(**own).changed(changes).model_dump(mode="json", exclude_unset=True)
    stored = {name: value for name, value in stored.items() if value not in ("", [])}
    return {"knowledge": "chosen"} | stored if stored.keys() & KNOWLEDGE else stored


def no_agent(name: str) -> NotFound:
    return NotFound(
        Text(
            f"There is no agent named “{name}”. Leave it out to ask “{DEFAULT_AGENT}”.",
            f"没有名为“{name}”的智能体。不指定时将使用“{DEFAULT_AGENT}”。",
        )
    )


async def load_agent(db: Database, name: str) -> AgentSettings:
    """It checks nobody's access. What a person asks for goes through `store.usable`."""
    stored = dict(
        await db.tuples("SELECT name, settings FROM agents WHERE name IN (%s, %s)", [storable(name), DEFAULT_AGENT])
    )
    if name not in stored:
        raise no_agent(name)
    return inherited(stored[name], stored[DEFAULT_AGENT])


async def default_small_model(db: Database) -> str | None:
    """For short jobs that belong to no agent, such as the summary of a document."""
    agent = await load_agent(db, DEFAULT_AGENT)
    return agent.small_model or agent.model

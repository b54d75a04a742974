"""What a command is given besides its arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from uuid import UUID

from sparkx.access.keys import Admitted
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, load_scope
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.commands.events import Confirm, Words
from sparkx.core.text import Language
from sparkx.services import Services
from sparkx.storage.database import Database

Door = Literal["chat", "shell", "api"]


@dataclass(frozen=True)
class Attachment:
    name: str
    path: Path


@dataclass(frozen=True)
class Call:
    """The registry fills in `line`: the command with all its arguments but the secret ones.

    `agent` is that of the conversation in which the command was typed, which its user may since have lost.
    """

    services: Services
    principal: Principal
    door: Door
    language: Language = "en"
    conversation_id: UUID | None = None
    attachments: Sequence[Attachment] = ()
    line: str = ""
    agent: str = DEFAULT_AGENT
    key: Admitted | None = None

    @property
    def db(self) -> Database:
        return self.services.db

    async def scope(self, through: str | None = None) -> Scope:
        """With an agent's name, also the bases that are published through it."""
        return await load_scope(self.db, self.principal, self.conversation_id, agent=through)

    def confirm(self, question: Words) -> Confirm:
        return Confirm(question, f"{self.line} --yes")

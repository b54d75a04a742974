"""Where a reply goes, and for whom. Commands and answers both need it."""

from dataclasses import dataclass
from uuid import UUID, uuid4

from sparkx.access.principal import Principal
from sparkx.chat.screen import Screen
from sparkx.chat.uploads import Uploads
from sparkx.commands.registry import Registry
from sparkx.core.text import Language
from sparkx.services import Services


@dataclass(frozen=True)
class Replying:
    services: Services
    registry: Registry
    uploads: Uploads
    screen: Screen
    principal: Principal
    conversation_id: UUID
    language: Language
    agent: str

    async def refresh_sidebar(self) -> None:
        """Whenever `interaction` changes, the page fetches the titles again and moves to the conversation's address."""
        await self.screen.emit(
            "first_interaction", {"interaction": str(uuid4()), "thread_id": str(self.conversation_id)}
        )

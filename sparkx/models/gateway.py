"""The one object through which the rest of SparkX reaches its models."""

from typing import TYPE_CHECKING

from sparkx.core.settings import Settings
from sparkx.models.chats import Chats
from sparkx.models.embedders import Embedders
from sparkx.models.health import Health
from sparkx.models.store import ModelStore
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

if TYPE_CHECKING:
    from sparkx.models.embedder import Embedder


class Models:
    def __init__(
        self, db: Database, settings: Settings, secrets: Secrets, *, embedder: "Embedder | None" = None
    ) -> None:
        self.store = ModelStore(db, settings, secrets)
        self.health = Health(db)
        self.chats = Chats(self.store)
        self.embedders = Embedders(settings, embedder)

    async def aclose(self) -> None:
        await self.chats.aclose()
        await self.embedders.aclose()
        await self.health.aclose()

"""The one object through which the rest of SparkX reaches its models."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from sparkx.core.settings import Settings
from sparkx.models.chats import Chats
from sparkx.models.embedders import Embedders
from sparkx.models.health import Health
from sparkx.models.query_vectors import QueryVectors
from sparkx.models.remote.servers import Servers
from sparkx.models.rerankers import Rerankers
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
        self.chats = Chats(self.store, self.health)
        self._servers = Servers(db, self.store, self.health)
        self.embedders = Embedders(db, settings, self.store, self._servers, embedder)
        self.query_vectors = QueryVectors(db.peers)
        # What other parts derive from the models' vectors and keep for this process, such as a fitted classifier.
        self.fitted: dict[Hashable, Any] = {}
        self.rerankers = Rerankers(settings, self.store, self._servers)

    async def aclose(self) -> None:
        await self.chats.aclose()
        self.embedders.close()
        self.rerankers.close()
        await self._servers.aclose()
        await self.health.aclose()

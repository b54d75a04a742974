"""The one object through which the rest of SparkX reaches its models."""

import asyncio
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.models.endpoint import Endpoint
from sparkx.models.store import ModelStore
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from sparkx.models.chat.client import CompatibleChat
    from sparkx.models.embedder import Embedder
    from sparkx.models.local.embedder import LocalEmbedder


@dataclass(frozen=True)
class ChatModel:
    """`llm` is for async calls only, and raises `ModelFailure`. `context_tokens` covers the prompt and the reply."""

    name: str
    llm: "BaseChatModel"
    context_tokens: int


@dataclass(frozen=True)
class ChatCheck:
    """What a test call showed. `options` holds what it learned about the model, to be stored with it."""

    seconds: float
    options: dict[str, int | bool]


class Models:
    def __init__(
        self, db: Database, settings: Settings, secrets: Secrets, *, embedder: "Embedder | None" = None
    ) -> None:
        self.store = ModelStore(db, settings, secrets)
        self.embedder_problem: Text | None = None
        self._settings = settings
        self._given_embedder = embedder
        self._loading: Future[LocalEmbedder | None] | None = None
        self._clients: dict[Endpoint, CompatibleChat] = {}
        self._connecting = asyncio.Lock()

    async def embedder(self) -> "Embedder | None":
        """None when it is switched off, or when `embedder_problem` says why it could not be loaded."""
        if self._given_embedder is not None:
            return self._given_embedder
        if self._settings.embedder.strip().lower() == "none":
            return None
        if self._loading is None:
            self._loading = Future()
            # A running future cannot be cancelled, so one caller who gives up does not fail the others.
            self._loading.set_running_or_notify_cancel()
            # Unlike asyncio's own threads, a daemon lets SparkX stop in the middle of a download.
            threading.Thread(target=self._load_embedder, args=[self._loading], daemon=True).start()
        return self._loading.result() if self._loading.done() else await asyncio.wrap_future(self._loading)

    async def chat(self) -> ChatModel | None:
        """Raises `Unavailable` when the model's key cannot be read."""
        if (record := await self.store.first("chat")) is None:
            return None
        endpoint = self.store.endpoint(record)
        async with self._connecting:
            if endpoint not in self._clients:
                self._clients[endpoint] = await asyncio.to_thread(_connect, endpoint)
        return ChatModel(endpoint.name, self._clients[endpoint], endpoint.context_tokens)

    async def describe_chat(self) -> str | None:
        record = await self.store.first("chat")
        return record.name if record else None

    async def check_chat(self, endpoint: Endpoint) -> ChatCheck:
        """Make a test call. Raises `ModelFailure`."""
        client = await asyncio.to_thread(_connect, endpoint)
        from sparkx.models.chat.probe import learn_context, try_reply

        try:
            seconds, starts_thinking = await try_reply(client)
            learned = {"context_tokens": await learn_context(client), "starts_thinking": starts_thinking}
        finally:
            await client.aclose()
        return ChatCheck(seconds, {name: value for name, value in learned.items() if value})

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].aclose()
        loading = self._loading
        if loading and loading.done() and not loading.exception() and (loaded := loading.result()):
            loaded.close()

    def _load_embedder(self, loading: "Future[LocalEmbedder | None]") -> None:
        try:
            from sparkx.models.local.embedder import load_embedder

            loading.set_result(load_embedder(self._settings))
        except Unavailable as error:
            self.embedder_problem = error.message
            loading.set_result(None)
        except Exception as error:  # noqa: BLE001 - handed to the callers, who would otherwise wait for ever.
            loading.set_exception(error)


def _connect(endpoint: Endpoint) -> "CompatibleChat":
    """Runs on a thread: the import takes seconds."""
    from sparkx.models.chat.client import connect

    return connect(endpoint)

"""The chat and vision models of this process."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sparkx.models.endpoint import Endpoint
from sparkx.models.store import ModelStore

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from sparkx.models.chat.client import CompatibleChat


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


class Chats:
    def __init__(self, store: ModelStore) -> None:
        self.store = store
        self._clients: dict[Endpoint, CompatibleChat] = {}
        self._connecting = asyncio.Lock()

    async def get(self) -> ChatModel | None:
        """Raises `Unavailable` when the model's key cannot be read."""
        if (record := await self.store.first("chat")) is None:
            return None
        endpoint = self.store.endpoint(record)
        async with self._connecting:
            if endpoint not in self._clients:
                self._clients[endpoint] = await asyncio.to_thread(_connect, endpoint)
        return ChatModel(endpoint.name, self._clients[endpoint], endpoint.context_tokens)

    async def describe(self) -> str | None:
        record = await self.store.first("chat")
        return record.name if record else None

    async def check(self, endpoint: Endpoint) -> ChatCheck:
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


def _connect(endpoint: Endpoint) -> "CompatibleChat":
    """Runs on a thread: the import takes seconds."""
    from sparkx.models.chat.client import connect

    return connect(endpoint)

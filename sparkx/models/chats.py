"""The chat and vision models of this process."""

import asyncio
import weakref
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from sparkx.core.errors import Unavailable
from sparkx.core.metering import Meter
from sparkx.core.text import Text
from sparkx.models.endpoint import Endpoint
from sparkx.models.health import Health
from sparkx.models.store import ModelRecord, ModelStore

if TYPE_CHECKING:
    from sparkx.models.chat.client import ChatClient
    from sparkx.models.router.candidate import Candidate
    from sparkx.models.router.model import Router

NO_CHAT_MODEL = Text(
    "No chat model is set up. An admin can add one with /model add.",
    "尚未配置对话模型。管理员可用 /model add 添加。",
)


@dataclass(frozen=True)
class ChatModel:
    """`name` and `context_tokens`, which covers the prompt and the reply, are those of the model tried first."""

    name: str
    llm: "Router"
    context_tokens: int


@dataclass(frozen=True)
class ChatCheck:
    """What a test call showed. `options` holds what it learned about the model, to be stored with it."""

    seconds: float
    options: dict[str, int | bool]


class Chats:
    def __init__(self, store: ModelStore, health: Health) -> None:
        self.store = store
        self._health = health
        self._candidates: dict[Endpoint, Candidate] = {}
        self._retired: dict[ChatClient, weakref.ref[Candidate]] = {}
        self._connecting = asyncio.Lock()

    async def get(self, name: str | None = None, *, kind: str = "chat", meter: Meter | None = None) -> ChatModel | None:
        """A router over the models of `kind` by priority, with `name` first if there is such a model.

        Raises `Unavailable` when there are models, and the key or address of each is unusable.
        """
        stored = await self.store.all()
        records = [record for record in stored if record.kind == kind]
        candidates, problems = [], []
        for record in sorted(records, key=lambda record: record.name != name):
            try:
                candidates.append(await self._candidate(record))
            except Unavailable as error:
                self._report_unusable(record, error)
                problems.append(error)
        await self._retire_all_but(candidates, {record.name for record in stored if record.kind != kind})
        if problems and not candidates:
            raise problems[0]
        if not candidates:
            return None
        from sparkx.models.router.model import Router

        first = next((candidate for candidate in candidates if candidate.breaker.admits), candidates[0]).endpoint
        return ChatModel(first.name, Router(candidates=candidates, meter=meter), first.context_tokens)

    async def prepare(self) -> None:
        """Connect ahead of the first question, which would otherwise wait seconds for the libraries."""
        with suppress(Unavailable):
            await self.get()

    async def describe(self, kind: str = "chat") -> str | None:
        record = await self.store.first(kind)
        return record.name if record else None

    async def check(self, endpoint: Endpoint) -> ChatCheck:
        """Make a test call, past the breaker. Raises `ModelFailure`."""
        client = await asyncio.to_thread(_connect, endpoint)
        from sparkx.models.chat.probe import learn_context, try_reply

        try:
            seconds, starts_thinking = await try_reply(client)
            learned = {"context_tokens": await learn_context(client), "starts_thinking": starts_thinking}
        finally:
            await client.aclose()
        return ChatCheck(seconds, {name: value for name, value in learned.items() if value})

    async def aclose(self) -> None:
        while self._candidates:
            await self._candidates.popitem()[1].client.aclose()
        while self._retired:
            await self._retired.popitem()[0].aclose()

    async def _retire_all_but(self, current: list["Candidate"], other_kinds: set[str]) -> None:
        """The client of a changed or deleted model is closed once no router holds it, so no turn is cut off."""
        for endpoint in self._candidates.keys() - {candidate.endpoint for candidate in current}:
            if endpoint.name not in other_kinds:
                client = self._candidates[endpoint].client
                self._retired[client] = weakref.ref(self._candidates.pop(endpoint))
        while idle := next((client for client, held in self._retired.items() if held() is None), None):
            del self._retired[idle]
            await idle.aclose()

    async def _candidate(self, record: ModelRecord) -> "Candidate":
        endpoint = self.store.endpoint(record)
        if endpoint in self._candidates:
            return self._candidates[endpoint]
        async with self._connecting:
            if endpoint not in self._candidates:
                client = await asyncio.to_thread(_connect, endpoint)
                from sparkx.models.router.candidate import Candidate

                self._candidates[endpoint] = Candidate(client, self._health)
        return self._candidates[endpoint]

    def _report_unusable(self, record: ModelRecord, error: Unavailable) -> None:
        if permit := self._health.breaker(Endpoint(record.name, record.base_url, record.model)).admit():
            with permit:
                permit.failed(error.message, needs_admin=True)


def _connect(endpoint: Endpoint) -> "ChatClient":
    """Runs on a thread: the imports take seconds."""
    import_module("sparkx.models.router.model")
    from sparkx.models.chat.client import connect

    return connect(endpoint)

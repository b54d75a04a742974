"""A pytest plugin: SparkX inside the test's own process, on real Postgres with the real embedder and a worker."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace

import httpx
import pytest

from sparkx.access import keys, users
from sparkx.agents.turn import Question, answer, decide
from sparkx.api.application import build_api
from sparkx.commands.call import Attachment, Call
from sparkx.commands.catalogue import build_registry
from sparkx.commands.line import command_line
from sparkx.core.settings import Settings
from sparkx.runs.decisions import Decision
from sparkx.services import open_services


class Product:
    """Acts as `admin` in the chat unless told otherwise."""

    def __init__(self, services, folder, stack):
        self.services, self.db, self.folder = services, services.db, folder
        self.registry = build_registry()
        self._stack = stack
        self._made = 0

    async def principal(self, user="admin"):
        """`user` is a name, or a visitor's principal."""
        return (await users.get(self.db, user)).principal if isinstance(user, str) else user

    async def call(self, user="admin", door="chat", **fields):
        return Call(self.services, await self.principal(user), door, **fields)

    async def events(self, line, *, user="admin", door="chat", values=None, files=None, conversation_id=None):
        """`files` maps names to text or bytes."""
        call = await self.call(user, door, conversation_id=conversation_id)
        attachments = [Attachment(name, self.write(content)) for name, content in (files or {}).items()]
        return [event async for event in self.registry.run(replace(call, attachments=attachments), line, values)]

    async def run(self, line, **options):
        return (await self.events(line, **options))[-1]

    async def add(self, kb, files, **options):
        """Creates the base if need be, and waits until the files are indexed."""
        if not await self.db.value("SELECT 1 FROM knowledge_bases WHERE name = %s", [kb]):
            await self.run(command_line("kb create", kb))
        return await self.run(command_line("doc add", kb, existing="replace"), files=files, **options)

    async def search(self, query, user="admin", **options):
        """The names of the documents found, best first."""
        found = await self.run(command_line("search", query, **options), user=user)
        return [hit["document"] for hit in found.data["results"]]

    async def turn(self, text, user="admin", **fields):
        return answer(self.services, await self.principal(user), Question(text, **fields))

    async def ask(self, text, user="admin", **fields):
        return [event async for event in await self.turn(text, user, **fields)][-1]

    async def decide(self, step, verdict="approve", user="admin", **fields):
        events = decide(self.services, await self.principal(user), Decision(step.id, verdict, "api", **fields))
        return [event async for event in events][-1]

    async def client(self, user="admin", scopes=keys.USUAL_SCOPES):
        """An HTTP client on the API, with a key of that user."""
        self._made += 1
        key = await keys.create(self.db, await self.principal(user), f"test-{self._made}", scopes)
        transport = httpx.ASGITransport(build_api(self.services))
        client = httpx.AsyncClient(
            transport=transport, base_url="http://test", headers={"Authorization": f"Bearer {key}"}
        )
        return await self._stack.enter_async_context(client)

    async def until(self, query):
        """Wait for background work to make a query true."""
        async with asyncio.timeout(120):
            while not await self.db.value(query):
                await asyncio.sleep(0.05)

    def write(self, content):
        self._made += 1
        path = self.folder / f"upload-{self._made}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path


@pytest.fixture
async def new_product(database_url, embedder, tmp_path):
    """Each call opens the same install again, as another process would. Keywords are settings."""
    async with AsyncExitStack() as stack:

        async def create(*, worker=True, **settings):
            (tmp_path / "home").mkdir(exist_ok=True)
            shared = None if "embedder" in settings else embedder
            unset = {"llm_base_url": None, "llm_model": None, "llm_api_key": None}
            chosen = Settings(home=tmp_path / "home", **unset | settings)
            services = await stack.enter_async_context(open_services(chosen, database_url, shared))
            if worker:
                await stack.enter_async_context(services.worker.running())
            return Product(services, tmp_path, stack)

        yield create


@pytest.fixture
async def product(new_product):
    return await new_product()


@pytest.fixture
async def product_with_model(new_product, chat_server):
    return await new_product(
        llm_base_url=chat_server.base_url, llm_model=chat_server.model, llm_api_key=chat_server.api_key
    )

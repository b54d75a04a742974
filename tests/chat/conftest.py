from types import SimpleNamespace
from uuid import uuid4

import pytest

from tests.chat.client import ChatClient
from tests.support.chat_server import ChatServer


@pytest.fixture(scope="module")
def module_model():
    scripted = ChatServer()
    yield scripted
    scripted.close()


@pytest.fixture
def model(module_model):
    yield module_model
    try:
        module_model.verify()
    finally:
        module_model.steps.clear()
        module_model.faults.clear()


@pytest.fixture(scope="module")
def server(new_server, module_model):
    return new_server(SPARKX_EMBEDDER="none", SPARKX_MAX_FILE_MB="1", **module_model.environment).start()


@pytest.fixture
async def open_client(server):
    """Makes a client that is logged in, as the admin unless a user is given."""
    clients = []

    async def create(user=None, *, connect=True, **auth):
        clients.append(client := ChatClient(server.url))
        await client.log_in(*((user.name, user.password) if user else ("admin", server.admin_password)))
        if connect:
            await client.connect(**auth)
        return client

    yield create
    for client in clients:
        await client.close()


@pytest.fixture
async def admin(open_client):
    return await open_client()


@pytest.fixture
async def visitor(server):
    client = ChatClient(server.url)
    yield client
    await client.close()


@pytest.fixture
def new_user(admin):
    async def create(role="member"):
        name = f"user-{uuid4().hex[:8]}"
        await admin.send(f"/user create {name} --role {role}")
        return SimpleNamespace(name=name, password=admin.card["secret"])

    return create

from uuid import uuid4

import pytest

from sparkx.access.scope import load_scope
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.tools.tool import Context
from sparkx.tools.workspace import projects


@pytest.fixture
async def product(new_product):
    return await new_product(worker=False)


class Caller:
    """Calls the tools of one server, as the tool loop does."""

    def __init__(self, product, server, tools):
        self.product, self.server, self.tools = product, server, {t.name.partition(".")[2]: t for t in tools}

    async def context(self, user="admin"):
        db, principal = self.product.db, await self.product.principal(user)
        project = await projects.current(db, principal)
        return Context(await load_scope(db, principal, None), project.id, str(uuid4()), RetrievalSettings())

    async def __call__(self, tool, /, **arguments):
        return await self.tools[tool].run(await self.context(), arguments)


@pytest.fixture
def caller_of(product):
    async def create(name):
        mcp = product.services.tools.mcp
        server = next(each for each in await mcp.servers() if each.name == name)
        health = await mcp.check(server, is_patient=True)
        assert health.problem is None
        return Caller(product, server, await mcp.tools_of(server))

    return create

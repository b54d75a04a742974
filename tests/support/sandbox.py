"""Calls to the tools that run in the sandbox, as the admin, in the admin's first project."""

import pytest

from sparkx.access.scope import load_scope
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.tools.tool import Context
from sparkx.tools.workspace import projects


class Bench:
    def __init__(self, product, context):
        self.product, self.context = product, context
        self.toolbox = product.services.tools
        self.workspace = self.toolbox.workspace(context.project_id)

    @classmethod
    async def of(cls, product):
        admin = await product.principal()
        project = await projects.current(product.db, admin)
        return cls(product, Context(await load_scope(product.db, admin, None), project.id, "key", RetrievalSettings()))

    async def ready(self):
        if problem := await self.toolbox.sandbox.problem():
            pytest.skip(problem.en)
        return self

    async def tools(self):
        skills = await self.toolbox.skills.tools_for(await self.toolbox.skills.all())
        return {tool.name: tool for tool in [*await self.toolbox.built_in("sandbox"), *skills]}

    async def call(self, tool, **arguments):
        return await (await self.tools())[tool].run(self.context, arguments)

    async def python(self, code):
        return await self.call("sandbox.python", code=code)

    async def shell(self, command):
        return await self.call("sandbox.shell", command=command)

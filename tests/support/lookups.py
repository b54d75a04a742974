"""Calling a built-in tool as the loop does."""

from sparkx.access.scope import load_scope
from sparkx.retrieval.settings import RetrievalSettings
from sparkx.tools.tool import Context
from sparkx.tools.workspace import projects


async def tool_named(product, name):
    return next(tool for tool in await product.services.tools.built_in(name.partition(".")[0]) if tool.name == name)


async def call_tool(product, name, *, scope=None, **arguments):
    scope = scope or await load_scope(product.db, await product.principal())
    project = await projects.current(product.db, scope.principal)
    tool = await tool_named(product, name)
    return await tool.run(Context(scope, project.id, "key", RetrievalSettings()), arguments)

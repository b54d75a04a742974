"""Whole installs, opened as the `sparkx` program opens them, inside the test's own process."""

from contextlib import AsyncExitStack, asynccontextmanager

from sparkx.core.settings import Settings
from sparkx.services import open_services
from sparkx.storage.startup import ready_database
from tests.support.product import Product


@asynccontextmanager
async def opened(home, url=None, model=None, *, worker=False, any_key=False, **settings):
    """Without a `url` it has its own Postgres. `model` is a loaded embedder."""
    chosen = Settings(home=home, database_url=url, **({} if model else {"embedder": "none"}) | settings)
    async with AsyncExitStack() as stack:
        conninfo = stack.enter_context(ready_database(chosen, any_key=any_key))
        services = await stack.enter_async_context(open_services(chosen, conninfo, model))
        if worker:
            await stack.enter_async_context(services.worker.running())
        yield Product(services, home.parent, stack)


async def restore(file, home, url=None, options="", **settings):
    async with opened(home, url, any_key=True, **settings) as product:
        return await product.run(f"restore {file} {options}", door="shell")

"""Starts what watches a server or a worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sparkx.core.watching import watching
from sparkx.monitoring.metrics import Metrics
from sparkx.services import Services


@asynccontextmanager
async def monitored(services: Services) -> AsyncIterator[Metrics]:
    metrics = Metrics(services)
    async with AsyncExitStack() as stack:
        stack.enter_context(watching(metrics))
        if url := services.settings.otlp_url:
            # Imported here, so that an install without a collector never loads the SDK.
            from sparkx.monitoring.otlp import Exporter

            exporter = Exporter(url)
            stack.push_async_callback(asyncio.to_thread, exporter.close)
            stack.enter_context(watching(exporter))
        yield metrics

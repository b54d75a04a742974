"""GET /metrics, on the web process and on a worker's own port."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Request, Response

from sparkx.api.caller import Needs
from sparkx.api.errors import report_errors
from sparkx.commands.call import Call
from sparkx.core.errors import Forbidden
from sparkx.core.listening import listen_on
from sparkx.core.text import Text
from sparkx.monitoring.metrics import CONTENT_TYPE, Metrics
from sparkx.services import Services

router = APIRouter()

_ADMINS_ONLY = Text(
    "Metrics need the key of an admin: sparkx key create NAME --scopes metrics",
    "读取指标需要管理员的密钥：sparkx key create 名称 --scopes metrics",
)


@router.get("/metrics", include_in_schema=False)
async def scrape(request: Request, call: Annotated[Call, Depends(Needs("metrics"))]) -> Response:
    if not call.principal.is_admin:
        raise Forbidden(_ADMINS_ONLY)
    metrics: Metrics = request.app.state.metrics
    return Response(await metrics.scrape(), media_type=CONTENT_TYPE)


class _SideServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The signals are the worker's."""
        yield


@asynccontextmanager
async def on_own_port(services: Services, metrics: Metrics) -> AsyncIterator[None]:
    """Does nothing without SPARKX_METRICS_PORT."""
    if (port := services.settings.metrics_port) is None:
        yield
        return
    app = FastAPI(openapi_url=None)
    app.state.services, app.state.metrics = services, metrics
    report_errors(app)
    app.include_router(router)
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=1)
    server = _SideServer(config)
    with listen_on(services.settings.host, port, "SPARKX_METRICS_PORT") as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving

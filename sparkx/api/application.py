"""The HTTP application, less the chat."""

from fastapi import Depends, FastAPI, Request

from sparkx import __version__
from sparkx.api import (
    answers,
    approvals,
    archives,
    commands,
    conversations,
    dify,
    documents,
    files,
    memory,
    metrics,
    passages,
    runs,
)
from sparkx.api.body_limit import BodyLimit
from sparkx.api.caller import open_to_all
from sparkx.api.errors import ERRORS, SEE_SPECIFICATION, report_errors
from sparkx.api.mcp_server import routes as mcp_routes
from sparkx.api.openai_chat import routes as openai_routes
from sparkx.commands.catalogue import build_registry
from sparkx.core.errors import NotFound
from sparkx.core.text import Text, joined
from sparkx.services import Services

_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def build_api(services: Services) -> FastAPI:
    # FastAPI's documentation pages load their scripts from a CDN, so only the specification is served.
    app = FastAPI(
        title="SparkX", version=__version__, openapi_url="/api/v1/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.services, app.state.registry = services, build_registry()
    app.add_middleware(BodyLimit, settings=services.settings)
    report_errors(app)
    for part in (commands, answers, passages, runs, approvals, conversations, memory, documents, files, archives, dify):
        app.include_router(part.router, prefix="/api/v1", responses=ERRORS)
    app.include_router(openai_routes.router, prefix="/v1", responses=ERRORS)
    app.include_router(mcp_routes.router)
    app.include_router(metrics.router)

    is_open = [Depends(open_to_all)]

    @app.get("/healthz", dependencies=is_open)
    async def alive() -> dict[str, str]:
        """200 while the process is alive."""
        return {"status": "ok"}

    @app.get("/readyz", dependencies=is_open)
    async def ready() -> dict[str, str]:
        """200 when questions can be answered, and 503 while the database is down or the server is shutting down."""
        services.admission.refuse_if_draining()
        await services.db.value("SELECT 1")
        return {"status": "ok"}

    # Without these, the chat's catch-all would answer a mistyped route with its page and status 200.
    @app.api_route("/api/{rest:path}", methods=_METHODS, include_in_schema=False, dependencies=is_open)
    @app.api_route("/v1/{rest:path}", methods=_METHODS, include_in_schema=False, dependencies=is_open)
    async def unknown_route(request: Request) -> None:
        route = f"{request.method} {request.url.path}"
        raise NotFound(joined([Text(f"There is no route {route}.", f"没有 {route} 这个接口。"), SEE_SPECIFICATION]))

    return app

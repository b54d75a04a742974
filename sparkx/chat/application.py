"""The chat as one ASGI application: the gate, SparkX's own routes, then Chainlit's."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import chainlit.auth.cookie
import chainlit.server
from chainlit.config import SpontaneousFileUploadFeature, config, load_module
from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp

from sparkx.chat.archive_routes import archive_routes
from sparkx.chat.file_routes import file_routes
from sparkx.chat.flow_routes import flow_routes
from sparkx.chat.gate import Gate, refusal
from sparkx.chat.graph_routes import graph_routes
from sparkx.chat.login_routes import login_routes
from sparkx.chat.page_routes import page_routes
from sparkx.chat.run_routes import run_routes
from sparkx.chat.sockets import Sockets
from sparkx.chat.source_routes import source_routes
from sparkx.chat.uploads import Uploads
from sparkx.chat.widget_routes import widget_routes
from sparkx.core.errors import SparkXError
from sparkx.core.settings import Settings
from sparkx.services import Services

_OUTSIDE_LINK = re.compile(r'<link\b[^>]*href="https?://[^>]*>')


def build_application(services: Services, folder: Path) -> ASGIApp:
    _configure(services.settings)
    chainlit.server.app.state.services = services
    load_module(str(folder / "app.py"))
    uploads = Uploads(folder / "uploads")
    Sockets(services, uploads, chainlit.server.sio).take_over()

    app = FastAPI(openapi_url=None)
    app.include_router(login_routes(services))
    app.include_router(page_routes(services, uploads, folder))
    app.include_router(source_routes(services))
    app.include_router(graph_routes(services))
    app.include_router(flow_routes(services))
    app.include_router(file_routes(services))
    app.include_router(run_routes(services))
    app.include_router(archive_routes(services))
    app.include_router(widget_routes(services, folder))
    app.mount("", chainlit.server.app)
    for part in (app, chainlit.server.app):
        part.exception_handler(SparkXError)(_refuse)
    return Gate(app, services)


def _configure(settings: Settings) -> None:
    uploads = config.features.spontaneous_file_upload or SpontaneousFileUploadFeature()
    # The page counts in millions of bytes. Rounding up leaves the exact limit to the upload route.
    uploads.max_size_mb = -(-settings.max_file_bytes // 1_000_000)
    chainlit.auth.cookie._cookie_secure = (settings.public_url or "").startswith("https://")

    stock_page: Callable[[str], str] = chainlit.server.get_html_template

    @functools.cache
    def page(root_path: str) -> str:
        """The stock page links to fonts and styles on other sites, which stalls it behind a firewall."""
        return _OUTSIDE_LINK.sub("", stock_page(root_path))

    chainlit.server.get_html_template = page


async def _refuse(request: Request, error: SparkXError) -> Response:
    return refusal(request, error)

"""A widget's own routes: its loader, its page, Chainlit's Copilot, and the start of a guest's session."""

import functools
import gzip
import json
from html import escape
from pathlib import Path
from string import Template
from typing import Annotated, Any

import chainlit.server
from chainlit.types import DeleteFeedbackRequest, UpdateFeedbackRequest
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import BaseModel, Field

from sparkx.access import guests, widgets
from sparkx.access.principal import Principal
from sparkx.access.widgets import Widget
from sparkx.agents import store as agents
from sparkx.chat import widget_look
from sparkx.chat.data_layer import DataLayer
from sparkx.chat.file_routes import file_routes
from sparkx.chat.gate import content_policy
from sparkx.chat.source_routes import source_routes
from sparkx.conversations import store
from sparkx.core.errors import NotFound
from sparkx.core.text import language_of_locale, say
from sparkx.services import Services

_COPILOT = f"/widget/copilot-{chainlit.__version__}.js"


class _Arrival(BaseModel):
    origin: str | None = Field(None, max_length=300)
    token: str | None = Field(None, max_length=8000)
    visitor: str | None = Field(None, max_length=1000)


def widget_routes(services: Services, folder: Path) -> APIRouter:
    db, router = services.db, APIRouter()
    loader, page = (Template((folder / "public/widget" / name).read_text("utf-8")) for name in ("tag.js", "page.html"))

    async def addressed(widget_id: str) -> Widget:
        return await widgets.by_id(db, widget_id)

    async def agent_of(widget: Widget) -> agents.Agent:
        return await agents.usable(db, Principal(0, "", "member", only_agent=widget.agent_id), widget.agent)

    @router.get(_COPILOT)
    def copilot(request: Request) -> Response:
        headers = {"Cache-Control": "max-age=31536000, immutable", "Vary": "Accept-Encoding"}
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return FileResponse(_bundle(), headers=headers, media_type="text/javascript")
        return Response(_packed_bundle(), headers=headers | {"Content-Encoding": "gzip"}, media_type="text/javascript")

    @router.get("/widget/{widget_id}.js")
    async def tag(widget: Annotated[Widget, Depends(addressed)]) -> Response:
        look = widget_look.frame(widget, await agent_of(widget)) | {"origins": widget.settings.origins}
        return Response(loader.safe_substitute(widget=json.dumps(look)), media_type="text/javascript")

    @router.get("/widget/{widget_id}")
    async def show(request: Request, widget_id: str) -> Response:
        try:
            widget = await addressed(widget_id)
        except NotFound as error:
            message = say(error.message, language_of_locale(request.headers.get("accept-language")))
            return Response(message, error.status, media_type="text/plain")
        look = widget_look.frame(widget, await agent_of(widget)) | {"copilot": _COPILOT}
        html = page.substitute(title=escape(look["title"]), widget=escape(json.dumps(look)))
        return HTMLResponse(html, headers={"Content-Security-Policy": content_policy(widget.settings.origins)})

    @router.post("/widget/{widget_id}/session")
    async def begin(request: Request, widget: Annotated[Widget, Depends(addressed)], sent: _Arrival) -> dict[str, Any]:
        arrival = guests.Arrival(sent.origin, request.client.host if request.client else "", sent.token, sent.visitor)
        admission = await guests.admit(db, services.secrets, widget, arrival)
        latest = await store.recent(db, admission.guest, limit=1)
        language = language_of_locale(request.headers.get("accept-language"))
        return {
            "session": admission.session,
            "visitor": admission.visitor,
            "guest": admission.guest.id,
            "conversation": latest[0].id if latest else None,
        } | widget_look.chat(widget, await agent_of(widget), language, folder)

    @router.put("/widget/{widget_id}/feedback")
    async def give_feedback(sent: UpdateFeedbackRequest) -> dict[str, Any]:
        return {"success": True, "feedbackId": await DataLayer(db).upsert_feedback(sent.feedback)}

    @router.delete("/widget/{widget_id}/feedback")
    async def withdraw_feedback(sent: DeleteFeedbackRequest) -> dict[str, Any]:
        return {"success": await DataLayer(db).delete_feedback(sent.feedbackId)}

    # The gate lets a guest reach only some of these.
    for shared in (source_routes(services), file_routes(services)):
        router.include_router(shared, prefix="/widget/{widget_id}")
    return router


def _bundle() -> Path:
    return Path(chainlit.server.copilot_build_dir) / "index.js"


@functools.cache
def _packed_bundle() -> bytes:
    """Chainlit's own route would compress these 8 MB again for every visitor."""
    return gzip.compress(_bundle().read_bytes(), 6)

"""A run's report and its team's messages. They are fetched when shown, as a stored card would outlive their sources."""

from typing import Any
from uuid import UUID

from fastapi import APIRouter, Response

from sparkx.chat.login import reader
from sparkx.runs import store
from sparkx.services import Services
from sparkx.workflows.research.files import Format, report_of
from sparkx.workflows.teams import mail


def run_routes(services: Services) -> APIRouter:
    router, db = APIRouter(prefix="/chat/runs/{run_id}"), services.db

    @router.get("/report")
    async def report(run_id: UUID, format: Format = "md") -> Response:
        made = await report_of(db, reader(), await store.get(db, reader(), run_id), format)
        return Response(made.content, headers=made.headers, media_type=made.media_type)

    @router.get("/messages")
    async def messages(run_id: UUID) -> list[dict[str, Any]]:
        return [each.as_data() for each in await mail.readable(db, reader(), await store.get(db, reader(), run_id))]

    return router

"""The files of the reader's own projects."""

from fastapi import APIRouter, Response

from sparkx.chat.login import reader
from sparkx.services import Services
from sparkx.tools.workspace import projects, serving


def file_routes(services: Services) -> APIRouter:
    router = APIRouter()

    @router.get("/chat/files/{project_id:int}/{path:path}")
    async def serve(project_id: int, path: str, download: bool = False) -> Response:
        project = await projects.owned(services.db, reader(), project_id)
        file = await services.tools.workspace(project.id).get(path)
        return serving.response(file.path, await services.blobs.fetch(file.digest), download=download)

    return router

"""The files of the caller's own projects."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from sparkx.api.caller import Asker
from sparkx.api.transfers import DOWNLOAD
from sparkx.tools.workspace import projects, serving

router = APIRouter()


@router.get("/files/{path:path}", response_class=FileResponse, responses=DOWNLOAD)
async def download_file(call: Asker, path: str, project: str | None = None) -> FileResponse:
    """Download a file of the key's user, from their current project unless `project` names another."""
    chosen = await projects.chosen(call.db, call.principal, project)
    file = await call.services.tools.workspace(chosen.id).get(path)
    return serving.response(file.path, await call.services.blobs.fetch(file.digest), download=True)

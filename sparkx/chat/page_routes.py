"""Routes of Chainlit's page that SparkX answers itself."""

import json
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from chainlit.server import set_session_cookie
from chainlit.types import UpdateFeedbackRequest
from fastapi import APIRouter, Body, Request, Response, UploadFile

from sparkx.chat.data_layer import DataLayer
from sparkx.chat.login import reader
from sparkx.chat.uploads import Uploads
from sparkx.core.errors import TooLarge
from sparkx.core.text import Text, language_of_locale
from sparkx.services import Services


def page_routes(services: Services, uploads: Uploads, folder: Path) -> APIRouter:
    router = APIRouter()

    @router.get("/project/translations")
    def translations(language: str = "") -> dict[str, Any]:
        """Chainlit has other languages too, but in those the login page asks for an email address."""
        name = "zh-CN" if language_of_locale(language) == "zh" else "en-US"
        return {"translation": json.loads((folder / ".chainlit" / "translations" / f"{name}.json").read_bytes())}

    @router.post("/project/file")
    async def upload(file: UploadFile) -> dict[str, str]:
        """Chainlit's route reads a file into memory, and fails on an empty one without saying why."""
        if (file.size or 0) > services.settings.max_file_bytes:
            limit = services.settings.max_file_mb
            raise TooLarge(
                Text(
                    f"It is larger than {limit} MB. Split it, or ask the operator to raise SPARKX_MAX_FILE_MB.",
                    f"文件超过 {limit} MB。请拆分，或请运维人员调高 SPARKX_MAX_FILE_MB。",
                )
            )
        return {"id": (await uploads.add(reader(), file.filename or "file", file.file)).id}

    @router.post("/set-session-cookie")
    async def set_affinity_cookie(
        request: Request, response: Response, session_id: Annotated[UUID, Body(embed=True)]
    ) -> Any:
        """For a load balancer. Chainlit's route does not check its body."""
        return await set_session_cookie(request, response)

    @router.put("/feedback")
    async def give_feedback(request: UpdateFeedbackRequest) -> dict[str, Any]:
        """Chainlit's route reports every refusal as a fault of the server."""
        return {"success": True, "feedbackId": await DataLayer(services.db).upsert_feedback(request.feedback)}

    return router

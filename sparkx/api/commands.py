"""Commands and uploads. An upload is `doc add` with an attachment, so it has the same checks and audit."""

import asyncio
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.datastructures import UploadFile

from sparkx.api.caller import Commander, DocumentKeeper
from sparkx.commands.call import Attachment, Call
from sparkx.commands.events import Progress, Result
from sparkx.commands.line import command_line
from sparkx.commands.plain import as_text, result_or_error
from sparkx.commands.registry import Registry
from sparkx.core.errors import InvalidInput, UnreadableFile
from sparkx.core.text import Text, joined

router = APIRouter()

_UPLOAD_BODY = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {
                "type": "object",
                "required": ["file"],
                "properties": {"file": {"type": "string", "format": "binary"}},
            }
        }
    },
}


class CommandFailed(InvalidInput):
    code = "command_failed"


class CommandRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    line: str = Field(examples=["kb create hr"])
    values: dict[str, str | int | bool] = Field({}, description="Entries of the command's form, such as a model's key.")


class CommandReply(BaseModel):
    text: str
    data: dict[str, Any]


class UploadReply(BaseModel):
    document: str
    status: str = Field(description="queued, reading, embedding, then ready; or partial if some pages were unreadable.")
    warnings: list[str] = []


@router.post("/commands")
async def run_command(request: Request, call: Commander, body: CommandRequest) -> CommandReply:
    """Run one command as the key's user."""
    result = await _run(request, call, body.line, body.values)
    if result.tone == "error":
        raise CommandFailed(Text(as_text(result, "en"), as_text(result, "zh")))
    return CommandReply(text=as_text(result, call.language), data=dict(result.data))


# The form is read here, not declared as a parameter, so that the key is checked before the file is received.
@router.post("/kbs/{kb}/documents", openapi_extra={"requestBody": _UPLOAD_BODY})
async def upload(
    request: Request, call: DocumentKeeper, kb: str, wait: bool = False, records: bool = False
) -> UploadReply:
    """Add a file. With `records`, each row of a JSON Lines or CSV file becomes a document."""
    async with request.form(max_files=1) as form:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise InvalidInput(
                Text("Send the file as the multipart field “file”.", "请以 multipart 字段“file”发送文件。")
            )
        name = PureWindowsPath(file.filename or "").name
        with tempfile.NamedTemporaryFile() as copy:
            await asyncio.to_thread(shutil.copyfileobj, file.file, copy)
            copy.flush()
            call = replace(call, attachments=[Attachment(name, Path(copy.name))])
            result = await _run(request, call, command_line("doc add", kb, wait=wait, records=records), {})
    if failed := next((row for table in result.tables for row in table.rows if row.tone == "error"), None):
        raise UnreadableFile(joined([failed.cells[0], failed.cells[-1]], ": ", "："))
    added = result.data["documents"]
    status = next((each["status"] for each in added if each["status"] != "ready"), "ready")
    warnings = [warning for each in added for warning in each["warnings"]]
    return UploadReply(
        document=name if records or not added else added[0]["document"], status=status, warnings=warnings
    )


async def _run(request: Request, call: Call, line: str, values: Mapping[str, Any]) -> Result:
    registry: Registry = request.app.state.registry
    async with aclosing(registry.run(call, line, values)) as events:
        return result_or_error(await anext(event async for event in events if not isinstance(event, Progress)))

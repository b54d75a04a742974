"""Files that are sent or fetched whole: reading an upload, and how the specification describes both."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path, PureWindowsPath
from typing import Any

from fastapi import Request
from starlette.datastructures import UploadFile

from sparkx.commands.call import Attachment
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

_BINARY = {"type": "string", "format": "binary"}
_FORM = {
    "required": True,
    "content": {
        "multipart/form-data": {"schema": {"type": "object", "required": ["file"], "properties": {"file": _BINARY}}}
    },
}
UPLOAD = {"requestBody": _FORM}
DOWNLOAD: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {"schema": _BINARY}}}}


@asynccontextmanager
async def sent_file(request: Request) -> AsyncIterator[Attachment]:
    """The form is read here, not declared as a parameter, so that the key is checked before the file is received."""
    async with request.form(max_files=1) as form:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise InvalidInput(
                Text("Send the file as the multipart field “file”.", "请以 multipart 字段“file”发送文件。")
            )
        with tempfile.NamedTemporaryFile() as copy:
            await asyncio.to_thread(shutil.copyfileobj, file.file, copy)
            copy.flush()
            yield Attachment(PureWindowsPath(file.filename or "").name, Path(copy.name))

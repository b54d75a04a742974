"""A base's archive as an HTTP reply, for the chat and the API."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING
from urllib.parse import quote

from sparkx.access import audit
from sparkx.commands.call import Call
from sparkx.commands.line import command_line
from sparkx.core.errors import SparkXError, Unavailable
from sparkx.core.text import Text
from sparkx.ingest.fetch.limits import MEGABYTE
from sparkx.operations.archive import exporting
from sparkx.operations.archive.records import EXTENSION

if TYPE_CHECKING:
    from starlette.responses import Response


async def download(call: Call, kb: str) -> "Response":
    """It is written in full first, so a slow reader holds no snapshot open and a failure is not a short file."""
    from starlette.responses import StreamingResponse

    with ExitStack() as unless_sent:
        try:
            base = await exporting.exportable(call.db, await call.scope(), kb)
            try:
                file = unless_sent.enter_context(tempfile.TemporaryFile(dir=call.services.settings.home))
                await exporting.write(call.db, call.services.blobs, base, file)
                file.flush()
            except OSError as error:
                raise _no_room(error) from error
        except SparkXError as error:
            await _audit(call, kb, error.code)
            raise
        await _audit(call, kb, "ok")
        unless_sent.pop_all()
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(base.name + EXTENSION, safe='')}",
        "Content-Length": str(file.tell()),
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    return StreamingResponse(_pieces(file), headers=headers, media_type="application/octet-stream")


async def _pieces(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        file.seek(0)
        while piece := await asyncio.to_thread(file.read, MEGABYTE):
            yield piece


async def _audit(call: Call, kb: str, outcome: str) -> None:
    arguments = {"line": command_line("kb export", kb[:100]), "key": call.key and call.key.name, "download": True}
    await audit.record(
        call.db, call.principal, door=call.door, action="kb export", arguments=arguments, outcome=outcome
    )


def _no_room(error: OSError) -> Unavailable:
    return Unavailable(
        Text(
            f"The server could not write the archive: {error.strerror}. Have the operator check its disk.",
            f"服务器无法写入归档文件：{error.strerror}。请运维人员检查磁盘。",
        )
    )

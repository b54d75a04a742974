"""Refuses an oversized request body while it arrives, before any route has buffered it."""

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sparkx.api.errors import error_response
from sparkx.core.errors import TooLarge
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch.limits import file_too_large

LARGEST_PLAIN_BODY = 1024 * 1024

_PLAIN_TOO_LARGE = Text(
    "The request is over 1 MB. Upload long text as a file.", "请求超过 1 MB。较长的文本请作为文件上传。"
)


class BodyLimit:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        # By path as well: a route that expects JSON reads its whole body into memory, whatever the header says.
        is_upload = request.headers.get("content-type", "").startswith("multipart/") and scope["path"].endswith(
            ("/documents", "/file", "/files", "/upload")
        )
        limit = LARGEST_PLAIN_BODY + (self._settings.max_file_bytes if is_upload else 0)
        refusal = file_too_large(self._settings.max_file_mb) if is_upload else TooLarge(_PLAIN_TOO_LARGE)
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            await error_response(request, refusal)(scope, receive, send)
            return
        received = 0

        async def counted_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise refusal
            return message

        await self._app(scope, counted_receive, send)

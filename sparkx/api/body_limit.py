"""What every request passes first: no route sees an oversized body, deep JSON, or text that Postgres would refuse."""

import re

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sparkx.api.errors import error_response
from sparkx.api.plain_json import checked_json
from sparkx.core.errors import SparkXError, TooLarge
from sparkx.core.settings import Settings
from sparkx.core.text import Text, mended
from sparkx.ingest.fetch.limits import file_too_large

LARGEST_PLAIN_BODY = 1024 * 1024

# The last word alone will not do, as it can be the parameter of a route that expects JSON.
_UPLOAD_ROUTE = re.compile(r"(?:/api/v1/kbs/[^/]+/documents|/api/v1/kbs/import|/project/file)\Z")
_PLAIN_TOO_LARGE = Text(
    "The request is over 1 MB. Upload long text as a file, and send pictures smaller.",
    "请求超过 1 MB。较长的文本请作为文件上传，图片请先缩小。",
)


class BodyLimit:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = mended(scope["path"])
            scope["query_string"] = scope["query_string"].replace(b"%00", b"%EF%BF%BD")
            try:
                receive = await self._admitted(Request(scope), receive)
            except ClientDisconnect:
                return
            except SparkXError as error:
                await error_response(Request(scope), error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _admitted(self, request: Request, receive: Receive) -> Receive:
        kind = request.headers.get("content-type", "").lower()
        # By path as well: a route that expects JSON reads its whole body into memory, whatever the header says.
        is_upload = kind.startswith("multipart/") and bool(_UPLOAD_ROUTE.search(request.scope["path"]))
        limit = LARGEST_PLAIN_BODY + (self._settings.max_file_bytes if is_upload else 0)
        refusal = file_too_large(self._settings.max_file_mb) if is_upload else TooLarge(_PLAIN_TOO_LARGE)
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            raise refusal
        counted = _counted(receive, limit, refusal)
        if is_upload:
            return counted
        body = await Request(request.scope, counted).body()
        # Some routes read JSON whatever the header says.
        if body and ("json" in kind or body.lstrip().startswith((b"{", b"["))):
            body = checked_json(body)
        return _replayed(body, receive)


def _counted(receive: Receive, limit: int, refusal: SparkXError) -> Receive:
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        return message

    return counted


def _replayed(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return unread.pop() if unread else await receive()

    return replayed

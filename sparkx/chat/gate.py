"""Every request to the chat passes here: a listed route, from the chat's own pages, with a login that still holds.

Under /widget, cookies count for nothing: a guest's session comes in a header, which no other route accepts.
"""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from sparkx.access import guests
from sparkx.access.principal import Principal
from sparkx.chat.login import principal_of, reading_as
from sparkx.core.errors import Forbidden, NotFound, SparkXError, TooFrequent
from sparkx.core.text import Text, language_of_locale, say
from sparkx.services import Services

# Whatever else Chainlit serves is not found: sharing, token exchange, MCP, element writes, uploaded files.
_SOCKET = re.compile(r"\w+ /ws/socket\.io/?")
_OPEN = re.compile(
    r"(GET|HEAD) /(login|thread/[^/]+|favicon|logo|auth/config|project/translations|(public|assets|avatars)/.+)?"
    r"|POST /(login|logout|set-session-cookie)"
    r"|GET /auth/(oauth/.*|sso/callback)"
)
_LOGGED_IN = re.compile(
    r"GET /(user|project/settings|project/thread/[^/]+|chat/.+)"
    r"|POST /(project/threads|project/file|chat/.+)"
    r"|(PUT|DELETE) /(feedback|project/thread)"
)
_WIDGET_OPEN = re.compile(r"GET /widget/[^/]+|POST /widget/[^/]+/session")
_GUEST = re.compile(
    r"(PUT|DELETE) /widget/[^/]+/feedback"
    r"|POST /widget/[^/]+/chat/sources/\d+"
    r"|GET /widget/[^/]+/chat/(sources/\d+/pages/\d+|files/.+)"
)


def content_policy(framed_by: Sequence[str] = ("'self'",)) -> str:
    """Chainlit's page has inline scripts, and it compiles the elements in the browser."""
    return (
        "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data: blob:; font-src 'self' data:; worker-src 'self' blob:; object-src 'none'; "
        f"base-uri 'none'; form-action 'self'; frame-ancestors {' '.join(framed_by)}"
    )


_HEADERS = {
    "Content-Security-Policy": content_policy(),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_NO_SUCH_PAGE = Text("There is nothing at this address. The chat is at /.", "此地址没有内容。对话页面在 /。")


class WrongOrigin(Forbidden):
    code = "wrong_origin"

    def __init__(self) -> None:
        super().__init__(
            Text(
                "This request came from another address. Behind a proxy, set SPARKX_PUBLIC_URL to the one people use.",
                "此请求来自其他地址。使用代理时，请将 SPARKX_PUBLIC_URL 设为大家访问的地址。",
            )
        )


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        send = _with_headers(send, scope["path"])
        try:
            principal = await self._admit(request)
        except SparkXError as error:
            await (refusal(request, error) if scope["type"] == "http" else WebSocketClose())(scope, receive, send)
            return
        with reading_as(principal):
            await self._app(scope, receive, send)

    async def _admit(self, request: HTTPConnection) -> Principal | None:
        """Who is asking, if the route needs to know. A socket's login is checked when it connects."""
        method = request.scope.get("method", "WEBSOCKET")
        route = f"{method} {request.scope['path']}"
        is_socket, needs_login, needs_guest = (each.fullmatch(route) for each in (_SOCKET, _LOGGED_IN, _GUEST))
        if not (is_socket or needs_login or needs_guest or _OPEN.fullmatch(route) or _WIDGET_OPEN.fullmatch(route)):
            raise NotFound(_NO_SUCH_PAGE)
        if (is_socket or method not in ("GET", "HEAD")) and not self._is_from_own_page(request):
            raise WrongOrigin
        if needs_guest:
            return await self._guest(request)
        return await principal_of(self._services.db, request.cookies) if needs_login else None

    async def _guest(self, request: HTTPConnection) -> Principal:
        session = request.headers.get("authorization", "").removeprefix("Bearer ")
        _, guest = await guests.of_session(self._services.db, self._services.secrets, session)
        await guests.count_request(self._services.db, guest)
        return guest

    def _is_from_own_page(self, request: HTTPConnection) -> bool:
        origin = request.headers.get("origin")
        if origin is None:
            # A program, or a browser's GET, which says where it comes from in another way.
            return request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        # A proxy that ends TLS hides the scheme, so without a public address only the host is compared.
        own = self._services.settings.public_url or f"{origin.partition(':')[0]}://{request.headers.get('host')}"
        try:
            return _site(origin) == _site(own)
        except ValueError:
            return False


def refusal(request: HTTPConnection, error: SparkXError) -> JSONResponse:
    """Chainlit's pages show `detail`. The login form also looks up the status's phrase in the translations."""
    message = say(error.message, language_of_locale(request.headers.get("accept-language")))
    headers = {"Retry-After": str(error.retry_after)} if isinstance(error, TooFrequent) else None
    return JSONResponse({"detail": message, "error": {"code": error.code, "message": message}}, error.status, headers)


def _site(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def _with_headers(send: Send, path: str) -> Send:
    async def add_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
            headers.setdefault("Cache-Control", _caching(path) if message["status"] == 200 else "no-store")
        await send(message)

    return add_headers


def _caching(path: str) -> str:
    if path.startswith("/assets/"):
        return "max-age=31536000, immutable"  # Their names hold a hash of their contents.
    # Each card on a page fetches its element's source.
    return "max-age=60" if path.startswith("/public/") else "no-store"

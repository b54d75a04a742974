"""JSON over HTTP, for the services that speak it."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from sparkx.connectors.asking import over_limit, strange_reply
from sparkx.connectors.connector import Connector, ConnectorFailure, Link
from sparkx.core.hosts import is_on_this_machine
from sparkx.core.text import Text, joined, storable
from sparkx.ingest.fetch.web import certificates

_LARGEST_REPLY = 16 * 1024 * 1024
_LONGEST_MESSAGE = 200
_ATTEMPTS = 3
# Notion answers 529 when it is overloaded, and asks for the same treatment.
_BUSY = (429, 529)
# Feishu has a header of its own, and some of its calls give this code with HTTP 400.
_WAIT_HEADERS = ("retry-after", "x-ogw-ratelimit-reset")
_FEISHU_RATE_LIMIT = 99991400


@dataclass(frozen=True)
class Reply:
    status: int
    body: dict[str, Any]


class Session:
    """Redirects are not followed, so a question and a key go only where the admin said."""

    def __init__(self, connector: Connector, client: httpx.AsyncClient) -> None:
        self.connector = connector
        self._client = client
        self._deadline = time.monotonic() + connector.seconds
        self._secrets: list[str] = []

    def authorise(self, token: str) -> None:
        self._client.headers["Authorization"] = f"Bearer {token}"
        self.hide(token)

    def hide(self, secret: str) -> None:
        self._secrets.append(secret)

    async def send(self, method: str, path: str, **request: Any) -> Reply:
        """A rate limit is waited out, if that leaves half of the time that remains."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            reply, headers = await self._once(method, path, request)
            if reply.status not in _BUSY and reply.body.get("code") != _FEISHU_RATE_LIMIT:
                return reply
            pause = next((int(given) for name in _WAIT_HEADERS if (given := headers.get(name, "")).isdecimal()), 1)
            if not attempts_left or 2 * pause > self._deadline - time.monotonic():
                break
            await asyncio.sleep(pause)
        raise over_limit(self.connector, pause)

    def refusal(self, reply: Reply, advice: Text | None = None) -> ConnectorFailure:
        """With the service's own words, which often name the cause."""
        said = " ".join(storable(str(reply.body.get("message") or reply.body.get("msg") or "")).split())
        for secret in filter(None, self._secrets):
            said = said.replace(secret, "***")
        label, detail = self.connector.label, f"HTTP {reply.status}{said and ', '}{said[:_LONGEST_MESSAGE]}"
        later = Text("Try again later.", "请稍后重试。")
        otherwise = later if reply.status >= 500 else Text("Check the address and settings.", "请检查地址和设置。")
        cause = Text(f"{label.en} refused ({detail}).", f"{label.zh} 拒绝了请求（{detail}）。")
        return ConnectorFailure(joined([cause, advice or otherwise]))

    async def _once(self, method: str, path: str, request: dict[str, Any]) -> tuple[Reply, httpx.Headers]:
        content = bytearray()
        try:
            async with self._client.stream(method, self.connector.url + path, **request) as response:
                async for piece in response.aiter_bytes():
                    content += piece
                    if len(content) > _LARGEST_REPLY:
                        break
        except httpx.HTTPError:
            label, url = self.connector.label, self.connector.url
            raise ConnectorFailure(
                Text(
                    f"{label.en} cannot be reached at {url}. Check the address, and that it is running.",
                    f"无法连接位于 {url} 的 {label.zh}。请检查地址，并确认服务正在运行。",
                )
            ) from None
        try:
            body = json.loads(content)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict) and response.is_success:
            raise strange_reply(self.connector)
        return Reply(response.status_code, body if isinstance(body, dict) else {}), response.headers


@asynccontextmanager
async def session_of(link: Link, headers: dict[str, str] | None = None) -> AsyncIterator[Session]:
    verify, proxied = await asyncio.to_thread(certificates), not is_on_this_machine(link.connector.url)
    async with httpx.AsyncClient(verify=verify, trust_env=proxied, timeout=None, headers=headers) as client:
        yield Session(link.connector, client)

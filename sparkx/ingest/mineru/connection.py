"""HTTP to MinerU: bounded answers, bounded waiting, and failures in one line."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import httpx

from sparkx.core.errors import Unavailable, UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.cleaning import one_line

MOST_ANSWER_BYTES = 300 * 1024 * 1024
# In seconds.
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5.0
_MOST_FAILED_POLLS = 4

WRONG_TOKEN = Text(
    "MinerU refused the token, or needs one. Check SPARKX_MINERU_API_KEY; tokens of the cloud expire.",
    "MinerU 拒绝了令牌，或需要令牌。请检查 SPARKX_MINERU_API_KEY；云服务的令牌会过期。",
)
NOT_MINERU = Text(
    "The server's answer is not that of MinerU 3, MinerU 4 or its cloud. Check SPARKX_MINERU_URL.",
    "服务器的响应不是 MinerU 3、MinerU 4 或其云服务的格式。请检查 SPARKX_MINERU_URL。",
)
TOO_MUCH = Text(
    "MinerU's result is too large. Split the file and add the parts.", "MinerU 返回的结果过大。请拆分文件后分别添加。"
)


class _Interrupted(Unavailable):
    """A failure that may pass by itself."""


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    body: bytes | bytearray

    async def json(self) -> Any:
        return await asyncio.to_thread(json.loads, self.body)


class Connection:
    """`call` goes to MinerU, with the token. `transfer` goes to an address that MinerU named, without it."""

    def __init__(self, client: httpx.AsyncClient, url: str, token: str) -> None:
        self._client, self.url, self._token = client, url, token

    async def call(self, method: str, path: str, **request: Any) -> Answer:
        headers = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        answer = await self._send(method, self.url + path, headers=headers, **request)
        if answer.status in (401, 403):
            raise Unavailable(WRONG_TOKEN)
        return answer

    async def ask(self, method: str, path: str, **request: Any) -> Any:
        """The JSON of a call that must succeed."""
        answer = await self.call(method, path, **request)
        if answer.status < 300:
            return await answer.json()
        if answer.status in (413, 415):
            raise self.bad_file(f"HTTP {answer.status} {_reason(answer)}")
        raise self.refusal(
            f"HTTP {answer.status} {_reason(answer)}", may_pass=answer.status >= 500 or answer.status == 429
        )

    async def transfer(self, method: str, url: str, content: bytes | None = None) -> bytes | bytearray:
        answer = await self._send(method, url, content=content, follow_redirects=True)
        if answer.status >= 300:
            raise self.refusal(f"HTTP {answer.status}, {httpx.URL(url).host}")
        return answer.body

    def refusal(self, reason: object, may_pass: bool = False) -> Unavailable:
        said = self._quoted(reason)
        return (_Interrupted if may_pass else Unavailable)(
            Text(
                f"MinerU could not do the work ({said}). Check the service, then retry the document.",
                f"MinerU 未能完成解析（{said}）。请检查该服务，再重试此文档。",
            )
        )

    def bad_file(self, reason: object) -> UnreadableFile:
        said = self._quoted(reason)
        return UnreadableFile(
            Text(
                f"MinerU could not read the file ({said}). Save it again as PDF, or choose the built-in PDF parser.",
                f"MinerU 无法读取此文件（{said}）。请重新另存为 PDF，或改用内置的 PDF 解析器。",
            )
        )

    def _quoted(self, reason: object) -> str:
        said = one_line(str(reason))
        return (said.replace(self._token, "***") if self._token else said)[:200]

    async def _send(self, method: str, url: str, **request: Any) -> Answer:
        body = bytearray()
        try:
            async with self._client.stream(method, url, **request) as response:
                async for piece in response.aiter_bytes():
                    body += piece
                    if len(body) > MOST_ANSWER_BYTES:
                        raise UnreadableFile(TOO_MUCH)
        except httpx.RequestError as error:
            where, cause = httpx.URL(url).netloc.decode(), type(error).__name__
            raise _Interrupted(
                Text(
                    f"MinerU does not answer at {where} ({cause}). Check that it is running, and SPARKX_MINERU_URL.",
                    f"无法连接 {where} 上的 MinerU（{cause}）。请确认它正在运行，并检查 SPARKX_MINERU_URL。",
                )
            ) from error
        return Answer(response.status_code, body)


async def poll(ask: Callable[[], Awaitable[Any]], is_over: Callable[[Any], bool]) -> Any:
    """The first state that is over. A busy server may miss a few polls. The caller sets the time limit."""
    pause, failures = _FIRST_PAUSE, 0
    while True:
        try:
            if is_over(state := await ask()):
                return state
            failures = 0
        except _Interrupted:
            failures += 1
            if failures > _MOST_FAILED_POLLS:
                raise
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)


def _reason(answer: Answer) -> str:
    try:
        body = json.loads(answer.body[:10_000])
        return str(body.get("detail") or body.get("msg") or body["error"]["message"])
    except (ValueError, AttributeError, KeyError, TypeError):
        return ""

"""Downloads, with every hop checked by the guard, and with bounds on size and time."""

import asyncio
import base64
import ssl
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from functools import cache
from pathlib import Path

import httpx

from sparkx.core.errors import Forbidden, InvalidInput, NotFound, SparkXError, Unavailable, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch.guard import Guard
from sparkx.ingest.fetch.limits import MEGABYTE, file_too_large
from sparkx.ingest.fetch.urls import origin_of, parse_url, port_of

AGENT = "SparkX"
MOST_REDIRECTS = 10
DOWNLOAD_SECONDS = 300

_TIMEOUTS = httpx.Timeout(30, connect=10).as_dict()
_BROKEN_BODY = Text(
    "The server sent a damaged or unknown compression. Download the file and add it.",
    "服务器返回的压缩数据已损坏或无法识别。请下载文件后再添加。",
)
_LEADS_AWAY = Text(
    "The page redirects to one that is not part of this source. Check it in a browser.",
    "该页面重定向到此来源之外，请在浏览器中检查。",
)


@dataclass(frozen=True)
class Download:
    """`url` is where the redirects ended. The next download overwrites `path`."""

    url: httpx.URL
    path: Path
    media_type: str
    charset: str | None
    file_name: str
    milliseconds: float


class Web:
    """Fetches one address and whatever it leads to. Its login is sent to its own origin alone."""

    def __init__(self, settings: Settings, start: httpx.URL, scratch: Path, *, by_operator: bool) -> None:
        self._settings = settings
        self._start = start
        self._path = scratch / "download"
        self._guard = Guard(settings.allowed_hosts, start.raw_host.decode() if by_operator else None)
        self._transport: tuple[str, httpx.AsyncHTTPTransport] | None = None

    async def aclose(self) -> None:
        if self._transport:
            await self._transport[1].aclose()

    async def get(self, url: httpx.URL, may_follow: Callable[[httpx.URL], bool] | None = None) -> Download:
        """Raises `NotFound` only if the server says that the page is gone, and `Unavailable` if it may come back."""
        try:
            async with asyncio.timeout(DOWNLOAD_SECONDS):
                return await self._follow(url, may_follow)
        except (TimeoutError, httpx.TimeoutException):
            raise Unavailable(
                Text(f"{url.host} took too long to answer. Try again later.", f"{url.host} 响应超时，请稍后重试。")
            ) from None
        except (httpx.TransportError, ssl.SSLError) as error:
            raise unreachable(url, error) from None
        except zlib.error:
            raise UnreadableFile(_BROKEN_BODY) from None

    async def _follow(self, url: httpx.URL, may_follow: Callable[[httpx.URL], bool] | None) -> Download:
        started = time.perf_counter()
        for _ in range(MOST_REDIRECTS + 1):
            response = await self._send(url)
            try:
                if response.has_redirect_location:
                    url = parse_url(response.headers["location"], url)
                    if may_follow and not may_follow(url):
                        raise Forbidden(_LEADS_AWAY)
                    continue
                if response.status_code not in (200, 203):
                    raise _refused(response.status_code)
                await self._save(response)
            finally:
                await response.aclose()
            headers = Message()
            for name in ("content-type", "content-disposition"):
                headers[name] = response.headers.get(name, "")
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            elapsed = (time.perf_counter() - started) * 1000
            return Download(
                url, self._path, media_type, headers.get_content_charset(), headers.get_filename(""), elapsed
            )
        raise InvalidInput(
            Text("The address redirects without end. Check it in a browser.", "该地址不断重定向，请在浏览器中检查。")
        )

    async def _send(self, url: httpx.URL) -> httpx.Response:
        host = url.raw_host.decode()
        *others, last = await self._guard.addresses(host, port_of(url))
        transport = await self._transport_for(host)
        for address in others:
            try:
                return await transport.handle_async_request(self._request(url, address))
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await transport.handle_async_request(self._request(url, last))

    async def _transport_for(self, host: str) -> httpx.AsyncHTTPTransport:
        """Connections are pooled by address, and one that was verified for a host must not serve its neighbour."""
        if self._transport is None or self._transport[0] != host:
            await self.aclose()
            self._transport = host, httpx.AsyncHTTPTransport(verify=await asyncio.to_thread(certificates))
        return self._transport[1]

    def _request(self, url: httpx.URL, address: str) -> httpx.Request:
        headers = {"Host": url.netloc.decode(), "User-Agent": AGENT, "Accept": "*/*", "Accept-Encoding": "gzip"}
        login = self._start if not url.userinfo and origin_of(url) == origin_of(self._start) else url
        if login.userinfo:
            headers["Authorization"] = basic_login(login)
        return httpx.Request(
            "GET",
            url.copy_with(host=address, username=None, password=None),
            headers=headers,
            extensions={"sni_hostname": url.raw_host.decode(), "timeout": _TIMEOUTS},
        )

    async def _save(self, response: httpx.Response) -> None:
        """Inflated here a megabyte at a time, because httpx would inflate a bomb whole."""
        limit, stated = self._settings.max_file_bytes, response.headers.get("content-length", "")
        if stated.isdecimal() and int(stated) > limit:
            raise file_too_large(self._settings.max_file_mb)
        compression = response.headers.get("content-encoding", "").strip().lower()
        if compression in ("br", "zstd", "compress"):
            raise UnreadableFile(_BROKEN_BODY)
        inflater = (
            zlib.decompressobj(zlib.MAX_WBITS | 32) if "gzip" in compression or compression == "deflate" else None
        )
        with self._path.open("wb") as file:
            async for piece in response.aiter_raw():
                while piece:
                    file.write(inflater.decompress(piece, MEGABYTE) if inflater else piece)
                    piece = inflater.unconsumed_tail if inflater else b""
                    if max(file.tell(), response.num_bytes_downloaded) > limit:
                        raise file_too_large(self._settings.max_file_mb)
                    await asyncio.sleep(0)
        if inflater and not inflater.eof:
            raise UnreadableFile(_BROKEN_BODY)


def basic_login(url: httpx.URL) -> str:
    return "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()


@cache
def certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def unreachable(url: httpx.URL, error: Exception) -> Unavailable:
    """The library's own words are left out, as they can quote whatever answered at that port."""
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Unavailable(
            Text(
                f"The certificate of {url.host} is not trusted. The operator can name its issuer in SSL_CERT_FILE.",
                f"{url.host} 的证书不受信任。运维人员可通过 SSL_CERT_FILE 指定其签发机构。",
            )
        )
    return Unavailable(
        Text(
            f"The connection to {url.host} failed or broke off. Check the address, or try again later.",
            f"与 {url.host} 的连接失败或中断。请检查地址，或稍后重试。",
        )
    )


def _refused(status: int) -> SparkXError:
    if status in (404, 410):
        return NotFound(
            Text(
                f"There is no such page (HTTP {status}). Check the address.",
                f"页面不存在（HTTP {status}），请检查地址。",
            )
        )
    if status in (401, 403):
        return Forbidden(
            Text(
                f"The server refused access (HTTP {status}). Download the file and add it.",
                f"服务器拒绝访问（HTTP {status}）。请下载文件后再添加。",
            )
        )
    return Unavailable(
        Text(f"The server answered HTTP {status}. Try again later.", f"服务器返回 HTTP {status}，请稍后重试。")
    )

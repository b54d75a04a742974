"""MinerU as a PDF parser: a self-hosted server of version 3 or 4, or its cloud."""

import asyncio
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import httpx

from sparkx.core.content import Block, ParsedDocument
from sparkx.core.errors import Unavailable, UnreadableFile
from sparkx.core.hosts import is_on_this_machine
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.fetch.web import certificates
from sparkx.ingest.mineru import original
from sparkx.ingest.mineru.connection import NOT_MINERU, WRONG_TOKEN, Connection
from sparkx.ingest.mineru.content import blocks_of
from sparkx.ingest.mineru.protocols import Protocol, api_root, detect, is_cloud
from sparkx.ingest.parsers.cleaning import cleaned
from sparkx.ingest.parsers.pdf.assembly import shown_title
from sparkx.ingest.parsers.pdf.limits import check_page_count, unread_warning

# The most that the cloud takes at once.
_PAGES_PER_TASK = 200
_SECONDS_PER_TASK = 900.0
_SECONDS_PER_PAGE = 30.0
_TIMEOUT = httpx.Timeout(120, connect=10)

_NO_ADDRESS = Text(
    "MinerU is chosen as the PDF parser but has no valid address. Set SPARKX_MINERU_URL and restart SparkX.",
    "已选用 MinerU 解析 PDF，但没有有效的地址。请设置 SPARKX_MINERU_URL 并重启 SparkX。",
)
_TOO_SLOW = Text(
    "MinerU did not finish in time. Check that it is not overloaded, then retry the document.",
    "MinerU 未能在时限内完成。请确认它没有过载，再重试此文档。",
)
_NO_TEXT = Text(
    "MinerU found no text. If there is some, add a sharper copy or choose the built-in PDF parser.",
    "MinerU 未找到文字。如确有文字，请添加更清晰的副本，或改用内置的 PDF 解析器。",
)


async def parse_pdf(
    child: ChildProcess, path: Path, name: str, settings: Settings, progress: Callable[[int, int], None]
) -> ParsedDocument:
    """`progress` is called on the event loop at each poll, also when no further page is done."""
    url, token = _credentials(settings)
    count, metadata = await child.call(original.inspect, path)
    check_page_count(count, settings.max_pages)
    progress(0, count)
    async with await asyncio.to_thread(_client, url) as client:
        connection = Connection(client, url, token)
        reading = _Reading(child, path, _upload_name(name), count, progress)
        for first in range(1, count + 1, _PAGES_PER_TASK):
            with _understood():
                await reading.add(connection, range(first, min(first + _PAGES_PER_TASK, count + 1)))
    unread = tuple(sorted(page for pages in reading.unread.values() for page in pages))
    warnings = tuple(unread_warning(pages, reason) for reason, pages in reading.unread.items())
    title = shown_title(reading.blocks)
    document = await asyncio.to_thread(
        cleaned, ParsedDocument(tuple(reading.blocks), title, count, unread, warnings, metadata)
    )
    if not document.blocks:
        raise UnreadableFile(next(iter(reading.unread), _NO_TEXT))
    return document


class _Reading:
    """A part that MinerU cannot read costs only its own pages."""

    def __init__(
        self, child: ChildProcess, path: Path, name: str, count: int, progress: Callable[[int, int], None]
    ) -> None:
        self._child, self._path, self._name, self._count, self._progress = child, path, name, count, progress
        self._protocol: Protocol | None = None
        self._done = 0
        self.blocks: list[Block] = []
        self.unread: dict[Text, list[int]] = {}

    async def add(self, connection: Connection, pages: range) -> None:
        def report(done: int) -> None:
            # The cloud stops counting while it packs the result.
            self._done = max(self._done, pages.start - 1 + min(done, len(pages)))
            self._progress(self._done, self._count)

        try:
            pdf = await self._child.call(original.part, self._path, pages, self._count)
            async with asyncio.timeout(_SECONDS_PER_TASK + _SECONDS_PER_PAGE * len(pages)):
                self._protocol = self._protocol or await detect(connection)
                result = await self._protocol(connection, self._name, pdf, report)
        except UnreadableFile as error:
            self.unread.setdefault(error.message, []).extend(pages)
        else:
            blocks, read = await asyncio.to_thread(blocks_of, result, pages)
            self.blocks += blocks
            for page in sorted(set(pages) - read):
                if await self._child.call(original.has_content, self._path, page):
                    self.unread.setdefault(_NO_TEXT, []).append(page)
        report(len(pages))


async def was_reached(settings: Settings) -> bool:
    """False for the cloud, which has nothing to ask but a job. Raises `Unavailable`."""
    url, token = _credentials(settings)
    async with await asyncio.to_thread(_client, url) as client:
        await detect(Connection(client, url, token))
    return not is_cloud(url)


def _client(url: str) -> httpx.AsyncClient:
    """An address that stands for the cloud leads on to other hosts, which may need the proxy."""
    proxied = is_cloud(url) or not is_on_this_machine(url)
    return httpx.AsyncClient(timeout=_TIMEOUT, verify=certificates(), trust_env=proxied)


def _credentials(settings: Settings) -> tuple[str, str]:
    try:
        url = api_root(settings.mineru_url or "")
    except httpx.InvalidURL as error:
        raise Unavailable(_NO_ADDRESS) from error
    if not url:
        raise Unavailable(_NO_ADDRESS)
    token = settings.mineru_api_key.get_secret_value().strip() if settings.mineru_api_key else ""
    if (is_cloud(url) and not token) or not (token.isascii() and token.isprintable()):
        raise Unavailable(WRONG_TOKEN)
    return url, token


def _upload_name(name: str) -> str:
    """MinerU makes folders of the name, and tells the type by its extension."""
    return (re.sub(r"[^\w-]+", "_", PurePath(name).stem)[:40] or "document") + ".pdf"


@contextmanager
def _understood() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise Unavailable(_TOO_SLOW) from error
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        httpx.InvalidURL,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise Unavailable(NOT_MINERU) from error

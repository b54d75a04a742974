"""A page or a document on the web, as Markdown."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

import httpx

from sparkx.core.errors import TooLarge, Unavailable, UnreadableFile
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.child import Ask
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.fetch.items import Skipped
from sparkx.ingest.fetch.pages import ARCHIVE, as_item
from sparkx.ingest.fetch.urls import parse_url, shown
from sparkx.ingest.fetch.web import Download, Web
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions

FETCH_SECONDS = 55
LARGEST_MB = 20
MOST_CHARACTERS = 200_000

_ARCHIVE = Text(
    "The address holds a zip file. Give the address of a page or a document.",
    "该地址是一个压缩包。请提供网页或文档的地址。",
)
_TOO_LARGE = Text(
    "That is too large to read from the web. Add it to a knowledge base with /doc add.",
    "内容过大，无法直接从网上读取。请用 /doc add 将其加入知识库。",
)


@dataclass(frozen=True)
class WebPage:
    """`url` is where the redirects ended. `warnings` say what `markdown` lacks."""

    url: str
    title: str
    markdown: str
    warnings: Sequence[str]


async def fetch_page(settings: Settings, address: str) -> WebPage:
    """Private addresses are refused at every hop, whoever asks, unless SPARKX_ALLOWED_HOSTS names them."""
    url = parse_url(address)
    limits = settings.model_copy(update={"max_file_mb": min(LARGEST_MB, settings.max_file_mb)})
    options = ParseOptions(False, limits.max_pages, limits.max_rows, limits.max_unpacked_mb * 1024 * 1024)
    try:
        with tempfile.TemporaryDirectory(prefix="sparkx-web-") as scratch:
            async with (
                asyncio.timeout(FETCH_SECONDS),
                aclosing(Web(limits, url, Path(scratch), by_operator=False)) as web,
                # One of its own, so that a long PDF keeps nobody else waiting.
                aclosing(ChildProcess(limits, background=False)) as child,
            ):
                return await child.call(_read, url, await web.get(url), options)
    except TooLarge:
        raise TooLarge(_TOO_LARGE) from None
    except TimeoutError:
        raise Unavailable(
            Text(
                f"Fetching and reading the page took over {FETCH_SECONDS} s. Try another address.",
                f"获取并读取该页面超过了 {FETCH_SECONDS} 秒。请换一个地址。",
            )
        ) from None


def _read(ask: Ask, asked: httpx.URL, download: Download, options: ParseOptions) -> WebPage:
    item = as_item(asked, download)
    if isinstance(item, Skipped):
        raise item.error
    if item.format is None or item.format == ARCHIVE:
        raise UnreadableFile(_ARCHIVE)
    document = parse(item.path, item.format, options)
    markdown, warnings = to_markdown(document), [warning.en for warning in document.warnings]
    if len(markdown) > MOST_CHARACTERS:
        warnings.append(f"Only the first {MOST_CHARACTERS:,} of {len(markdown):,} characters are given.")
    return WebPage(shown(download.url), document.title, markdown[:MOST_CHARACTERS], warnings)

"""What a web address stands for: one page or file, or everything that its sitemap lists."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import httpx

from sparkx.core.errors import InvalidInput, SparkXError, TooLarge
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch.items import Fetched, Items, Skipped
from sparkx.ingest.fetch.pages import as_item
from sparkx.ingest.fetch.sitemaps import Sitemap, read_sitemap
from sparkx.ingest.fetch.urls import page_name, parse_url, shown_as_typed
from sparkx.ingest.fetch.web import Web

MOST_PAGES = 10_000
MOST_SITEMAPS = 200

_TOO_MANY = Text(
    f"Only {MOST_PAGES:,} pages from {MOST_SITEMAPS} sitemaps are read. Add the site's sitemaps one by one.",
    f"最多读取 {MOST_SITEMAPS} 个站点地图中的 {MOST_PAGES} 个页面。请逐个添加该站点的站点地图。",
)
_NOT_A_SITEMAP = Text(
    "The index lists this as a sitemap, but it is not one. Check it in a browser.",
    "索引将其列为站点地图，但它并不是。请在浏览器中检查。",
)


@asynccontextmanager
async def open_web(settings: Settings, start: httpx.URL, *, by_operator: bool) -> AsyncIterator[Web]:
    with tempfile.TemporaryDirectory(prefix="sparkx-") as scratch:
        async with aclosing(Web(settings, start, Path(scratch), by_operator=by_operator)) as web:
            yield web


async def listed_pages(web: Web, url: httpx.URL, sitemap: Sitemap) -> Items:
    listing = _Listing(url)
    await asyncio.to_thread(listing.take, url, sitemap)
    while listing.unread:
        inner = listing.unread.pop(0)
        try:
            found = await asyncio.to_thread(read_sitemap, (await web.get(inner)).path)
            if found is None:
                raise InvalidInput(_NOT_A_SITEMAP)
            await asyncio.to_thread(listing.take, inner, found)
        except SparkXError as error:
            yield Skipped(page_name(inner), error, hides_others=True)
    if listing.is_cut_short:
        yield Skipped(page_name(url), TooLarge(_TOO_MANY), hides_others=True)
    for name, page in listing.pages.items():
        yield page if isinstance(page, Skipped) else await _page(web, name, page)


async def _page(web: Web, name: str, url: httpx.URL) -> Fetched | Skipped:
    try:
        return await asyncio.to_thread(as_item, url, await web.get(url))
    except SparkXError as error:
        return Skipped(name, error)


class _Listing:
    def __init__(self, first: httpx.URL) -> None:
        self.pages: dict[str, httpx.URL | Skipped] = {}
        self.unread: list[httpx.URL] = []
        self.is_cut_short = False
        self._sitemaps = {first}

    def take(self, url: httpx.URL, sitemap: Sitemap) -> None:
        for address in sitemap.addresses:
            if len(self.pages) >= MOST_PAGES or (sitemap.is_index and len(self._sitemaps) >= MOST_SITEMAPS):
                self.is_cut_short = True
                return
            try:
                entry = parse_url(address, url)
            except InvalidInput as error:
                name = shown_as_typed(address)
                self.pages[name] = Skipped(name, error, hides_others=sitemap.is_index)
                continue
            if not sitemap.is_index:
                self.pages.setdefault(page_name(entry), entry)
            elif entry not in self._sitemaps:
                self._sitemaps.add(entry)
                self.unread.append(entry)

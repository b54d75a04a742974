"""Follows a site's links, breadth first, within the folder of its first page."""

import asyncio
import re
from collections import deque
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path

import httpx

from sparkx.core.errors import Forbidden, InvalidInput, NotFound, SparkXError, TooLarge, Unavailable
from sparkx.core.text import Text
from sparkx.ingest.fetch.items import Fetched, Items, Skipped
from sparkx.ingest.fetch.pages import as_item
from sparkx.ingest.fetch.sitemaps import read_sitemap
from sparkx.ingest.fetch.urls import origin_of, page_name, parse_url
from sparkx.ingest.fetch.web import AGENT, Download, Web
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.sync.robots import Robots

MOST_PAGES = 2000

_LONGEST_ROBOTS, _LONGEST_PAGE = 512 * 1024, 5 * 1024 * 1024
_NOT_A_DOCUMENT = re.compile(r"(?i)\.(css|js|png|jpe?g|gif|svg|webp|ico|mp[34]|mov|woff2?|zip|t?gz|exe|dmg|iso|xml)$")
_DISALLOWED = Text(
    "The site's robots.txt does not let SparkX read this page. Ask its owner to allow it.",
    "该站点的 robots.txt 不允许 SparkX 读取此页面。请联系站点所有者放行。",
)
_TOO_MANY = Text(
    f"The site has more than {MOST_PAGES:,} pages. Use its sitemap, a part of it or a smaller --depth.",
    f"该站点超过 {MOST_PAGES} 个页面。请改用站点地图、站点的一部分或更小的 --depth。",
)
_IS_A_SITEMAP = Text(
    "The address holds a sitemap. Add it with --kind sitemap.", "该地址是站点地图，请使用 --kind sitemap 添加。"
)


class Crawl:
    def __init__(self, web: Web, depth: int) -> None:
        self._web = web
        self._depth = depth
        self._robots = Robots("", AGENT)
        self._root = httpx.URL()
        self._waiting = deque[tuple[httpx.URL, int]]()
        self._met: set[str] = set()
        self._read: set[str] = set()
        self._is_cut_short = False

    async def pages(self, start: httpx.URL) -> Items:
        await self._enter(start)
        first = await self._web.get(start)
        if await asyncio.to_thread(read_sitemap, first.path):
            raise InvalidInput(_IS_A_SITEMAP)
        if first.url != start:
            await self._enter(first.url)
            first = await self._web.get(first.url)
        self._met = {page_name(start), page_name(first.url)}
        yield await asyncio.to_thread(self._take, start, first, 0)
        while self._waiting:
            await asyncio.sleep(self._robots.delay)
            if item := await self._visit(*self._waiting.popleft()):
                yield item
        if self._is_cut_short:
            yield Skipped(page_name(start), TooLarge(_TOO_MANY), hides_others=True)

    async def _enter(self, url: httpx.URL) -> None:
        """A site whose robots.txt is failing is not read, as the RFC asks."""
        self._root, rules = url.join("."), b""
        with suppress(NotFound, Forbidden):
            rules = _start_of((await self._web.get(url.join("/robots.txt"))).path, _LONGEST_ROBOTS)
        self._robots = await asyncio.to_thread(Robots, rules.decode("utf-8-sig", errors="replace"), AGENT)
        if not self._robots.allows(url.raw_path.decode()):
            raise Forbidden(_DISALLOWED)

    async def _visit(self, url: httpx.URL, depth: int) -> Fetched | Skipped | None:
        try:
            download = await self._web.get(url, self._covers)
        except SparkXError as error:
            return Skipped(page_name(url), error, hides_others=isinstance(error, Unavailable) and depth < self._depth)
        if page_name(download.url) in self._read:
            return None
        return await asyncio.to_thread(self._take, url, download, depth)

    def _take(self, url: httpx.URL, download: Download, depth: int) -> Fetched | Skipped:
        self._read.add(page_name(download.url))
        item = as_item(url, download)
        if isinstance(item, Fetched) and item.format == "html" and depth < self._depth:
            for link in _links(item.path, download.url):
                if page_name(link) in self._met or _NOT_A_DOCUMENT.search(link.path) or not self._covers(link):
                    continue
                if len(self._met) >= MOST_PAGES:
                    self._is_cut_short = True
                    break
                self._met.add(page_name(link))
                self._waiting.append((link, depth + 1))
        return item

    def _covers(self, url: httpx.URL) -> bool:
        is_inside = origin_of(url) == origin_of(self._root) and url.path.startswith(self._root.path)
        return is_inside and self._robots.allows(url.raw_path.decode())


def _start_of(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _links(page: Path, base: httpx.URL) -> list[httpx.URL]:
    finder = _LinkFinder(base)
    # The parser asserts on some malformed declarations.
    with suppress(InvalidInput, AssertionError):
        finder.feed(decode_text(_start_of(page, _LONGEST_PAGE)))
    return finder.found


class _LinkFinder(HTMLParser):
    def __init__(self, base: httpx.URL) -> None:
        super().__init__()
        self._base = base
        self.found: list[httpx.URL] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        address = attributes.get("src" if tag in ("frame", "iframe") else "href")
        with suppress(InvalidInput):
            if address and tag == "base":
                self._base = parse_url(address, self._base)
            elif (
                address and tag in ("a", "area", "frame", "iframe") and "nofollow" not in (attributes.get("rel") or "")
            ):
                self.found.append(parse_url(address, self._base))

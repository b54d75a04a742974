"""What each kind of source holds now. One that cannot be listed at all raises the reason."""

import asyncio
import tempfile
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from sparkx.core.errors import InvalidInput
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch.folders import files_in
from sparkx.ingest.fetch.gathering import each_of, entries_of, unpacked
from sparkx.ingest.fetch.items import Fetched, Items
from sparkx.ingest.fetch.site import listed_pages, open_web
from sparkx.ingest.fetch.sitemaps import read_sitemap
from sparkx.ingest.fetch.urls import parse_url
from sparkx.ingest.sync import git
from sparkx.ingest.sync.crawl import Crawl
from sparkx.ingest.sync.store import Source
from sparkx.storage.secrets import Secrets

_NOT_A_SITEMAP = Text(
    "The address does not hold a sitemap. Check it in a browser, or add it with --kind site.",
    "该地址的内容不是站点地图。请在浏览器中检查，或使用 --kind site 添加。",
)


async def listing_of(settings: Settings, secrets: Secrets, source: Source) -> Items:
    async with AsyncExitStack() as stack:
        items = await _opened(settings, source, secrets.decrypt(source.sealed_location), stack)
        async for item in await stack.enter_async_context(aclosing(unpacked(settings, items))):
            yield item


async def _opened(settings: Settings, source: Source, location: str, stack: AsyncExitStack) -> Items:
    if source.kind == "folder":
        # Whoever can write to the folder could otherwise link to any file that the server can read.
        return each_of(await asyncio.to_thread(files_in, Path(location), linked_files=False))
    if source.kind == "git":
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sparkx-", ignore_cleanup_errors=True)))
        archive = await git.snapshot(settings, location, source.branch, scratch, by_operator=source.by_operator)
        return entries_of(settings, Fetched(source.location, archive), "")
    url = parse_url(location)
    web = await stack.enter_async_context(open_web(settings, url, by_operator=source.by_operator))
    if source.kind == "site":
        return Crawl(web, source.depth).pages(url)
    if sitemap := await asyncio.to_thread(read_sitemap, (await web.get(url)).path):
        return listed_pages(web, url, sitemap)
    raise InvalidInput(_NOT_A_SITEMAP)

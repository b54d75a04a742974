"""Expands attachments, paths and addresses into single files."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sparkx.core.errors import Forbidden, InvalidInput, SparkXError
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.ingest.fetch.archives import Unpacker
from sparkx.ingest.fetch.extended import files_of, source_for
from sparkx.ingest.fetch.file_names import holds_records, is_archive
from sparkx.ingest.fetch.folders import files_in, readable_name
from sparkx.ingest.fetch.items import Fetched, Items, Skipped

SERVER_PATH = Text(
    "Paths on the server can be named only from its shell. Attach or upload the file, or give an https:// address.",
    "只有在服务器终端中才能使用路径。请改为附加或上传文件，或提供 https:// 地址。",
)


def is_url(location: str) -> bool:
    return bool(re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]+://", location))


async def gather(
    settings: Settings,
    *,
    attachments: Sequence[tuple[str, Path]] = (),
    locations: Sequence[str] = (),
    by_operator: bool,
    records: bool = False,
) -> Items:
    """With `records`, folders and archives give only the files that can hold records."""
    if not by_operator and not all(map(is_url, locations)):
        raise Forbidden(SERVER_PATH)
    gathering = _Gathering(settings, by_operator, records)
    streams = [
        *(gathering.file(Fetched(name, path)) for name, path in attachments),
        *(gathering.address(each) if is_url(each) else gathering.path(each) for each in locations),
    ]
    for stream in streams:
        async with aclosing(stream):
            async for item in stream:
                yield item


async def each_of(found: Iterable[Fetched | Skipped]) -> Items:
    for item in found:
        yield item


async def unpacked(settings: Settings, items: Items) -> Items:
    """An archive among other files is like a subfolder, so that what two of them hold cannot clash."""
    async with aclosing(items):
        async for item in items:
            if isinstance(item, Fetched) and _is_packed(item):
                async with aclosing(entries_of(settings, item, f"{item.name}/")) as entries:
                    async for entry in entries:
                        yield entry
            else:
                yield item


def _is_packed(file: Fetched) -> bool:
    return file.format == "zip" if file.format else is_archive(file.name)


async def entries_of(settings: Settings, archive: Fetched, prefix: str) -> Items:
    entries = Unpacker(settings).files(archive, prefix)
    try:
        while entry := await asyncio.to_thread(next, entries, None):
            yield entry
    finally:
        # After a cancellation its thread may still be in it, and it then cleans up when it is collected.
        with suppress(ValueError):
            entries.close()


class _Gathering:
    def __init__(self, settings: Settings, by_operator: bool, records: bool) -> None:
        self._settings = settings
        self._by_operator = by_operator
        self._records = records
        self._uses = Counter[str]()

    def file(self, file: Fetched) -> Items:
        if _is_packed(file):
            return self._contents(file.name, entries_of(self._settings, file, ""))
        self._uses[file.name] = 1
        return each_of([file])

    async def path(self, location: str) -> Items:
        root = Path(os.path.expanduser(location))  # noqa: ASYNC240
        if await asyncio.to_thread(os.path.isdir, root):
            found = await asyncio.to_thread(files_in, root)
            items = self._contents(readable_name(location), unpacked(self._settings, each_of(found)))
        else:
            items = self.file(Fetched(readable_name(root.name or location), root))
        async with aclosing(items):
            async for item in items:
                yield item

    def address(self, location: str) -> Items:
        if source := source_for(location):
            return self._contents(f"{source.name}://", files_of(source, location, by_operator=self._by_operator))
        return self._download(location)

    async def _download(self, location: str) -> Items:
        # httpx is imported only when there is something to download.
        from sparkx.ingest.fetch import pages, site, sitemaps, urls

        name = urls.shown_as_typed(location)
        try:
            url = urls.parse_url(location)
            name = urls.page_name(url)
            async with site.open_web(self._settings, url, by_operator=self._by_operator) as web:
                download = await web.get(url)
                if sitemap := await asyncio.to_thread(sitemaps.read_sitemap, download.path):
                    items = self._contents(name, unpacked(self._settings, site.listed_pages(web, url, sitemap)))
                elif self._records and holds_records(url.path):
                    items = each_of([Fetched(name, download.path, urls.shown(url), download.milliseconds)])
                else:
                    page = await asyncio.to_thread(pages.as_item, url, download)
                    items = self.file(page) if isinstance(page, Fetched) else each_of([page])
                async with aclosing(items):
                    async for item in items:
                        yield item
        except SparkXError as error:
            yield Skipped(name, error)

    async def _contents(self, container: str, items: Items) -> Items:
        is_empty = True
        async with aclosing(items):
            async for item in items:
                if isinstance(item, Skipped) or not self._records or holds_records(item.name):
                    is_empty = False
                    yield replace(item, name=self._free_name(item.name)) if isinstance(item, Fetched) else item
        if is_empty:
            reason = Text("It holds no files to add. Check that it is the right one.", "其中没有可添加的文件，请检查。")
            yield Skipped(container, InvalidInput(reason))

    def _free_name(self, name: str) -> str:
        """A second file of one name would replace the first before anyone had seen it."""
        suffix, free = PurePosixPath(name).suffix, name
        while self._uses[free]:
            self._uses[name] += 1
            free = f"{name.removesuffix(suffix)} ({self._uses[name]}){suffix}"
        self._uses[free] += 1
        return free

"""web.search and web.fetch. Neither is safe by default: a query and an address both carry text outside."""

import asyncio
from collections.abc import Sequence

from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters
from sparkx.tools.web import providers
from sparkx.tools.web.fetching import fetch_page
from sparkx.tools.web.searching import MOST_RESULTS, USUAL_RESULTS, search_web

_FETCHES_AT_ONCE = 4


class WebTools:
    def __init__(self, db: Database, secrets: Secrets, settings: Settings) -> None:
        self._db, self._secrets, self._settings = db, secrets, settings
        self._fetches = asyncio.Semaphore(_FETCHES_AT_ONCE)

    async def tools(self) -> Sequence[Tool]:
        count = {"type": "integer", "minimum": 1, "maximum": MOST_RESULTS, "description": "How many results."}
        search = Tool(
            "web.search",
            "Search the public web. Gives the title, address and a snippet of each result.",
            parameters({"query": "A few keywords."}, count=count),
            self._search,
            idempotent=True,
            searches=True,
            off=None if await providers.current(self._db) else providers.NOT_SET_UP,
            summary=Text("Search the web", "搜索网页"),
        )
        fetch = Tool(
            "web.fetch",
            "Read a web page or a PDF at an address. Gives its text as Markdown.",
            parameters({"url": "The whole address, starting with http:// or https://."}),
            self._fetch,
            idempotent=True,
            summary=Text("Read a web page or PDF", "读取网页或 PDF"),
        )
        return [search, fetch]

    async def _search(self, context: Context, arguments: Arguments) -> Output:
        count = int(arguments.get("count", USUAL_RESULTS))
        found = await search_web(self._db, self._secrets, arguments["query"], count)
        # Not numbered, so that a model cannot take a result's number for that of a source.
        parts = [f"{each.title}\n{each.url}\n{each.snippet}".strip() for each in found.results]
        if found.failed_engines:
            parts.append(f"Results may be missing, since these engines failed: {', '.join(found.failed_engines)}.")
        return Output("\n\n".join(parts) or "Nothing was found. Try other keywords.")

    async def _fetch(self, context: Context, arguments: Arguments) -> Output:
        async with self._fetches:
            page = await fetch_page(self._settings, arguments["url"])
        head = [page.title, page.url, *(f"Note: {warning}" for warning in page.warnings)]
        return Output("\n".join(filter(None, head)) + "\n\n" + page.markdown)

"""What the side panel shows. Each request checks the reader's rights again."""

import asyncio
import re
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import urlencode
from uuid import UUID

from fastapi import APIRouter, Body, Depends, Response
from fastapi.responses import FileResponse

from sparkx.access.scope import load_scope
from sparkx.chat.login import reader
from sparkx.core.content import Box
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.knowledge.sources import Source, open_source
from sparkx.services import Services
from sparkx.storage.blobs import Blobs

MOST_PAGES = 3


def source_routes(services: Services) -> APIRouter:
    """`conversation` opens the files dropped there. Addresses hold no document text, as proxies log them."""
    router = APIRouter(prefix="/chat/sources/{chunk_id}")

    async def readable(chunk_id: int, conversation: UUID | None = None) -> Source:
        return await open_source(services.db, await load_scope(services.db, reader(), conversation), chunk_id)

    @router.post("")
    async def describe(
        source: Annotated[Source, Depends(readable)],
        quote: Annotated[str, Body(embed=True)] = "",
        conversation: UUID | None = None,
    ) -> dict[str, Any]:
        start, end = quote_span(source, quote)
        address, query = f"/chat/sources/{source.chunk_id}", {"conversation": conversation} if conversation else {}
        marked = urlencode(query | {"start": start, "end": end})
        tops = await asyncio.to_thread(_highlight_tops, services.blobs, source, source.passage[start:end])
        pages = [{"number": page, "url": f"{address}/pages/{page}?{marked}", "top": top} for page, top in tops.items()]
        return {
            "document": source.document,
            "kb": source.kb,
            "headings": source.headings,
            "isCurrent": source.is_current,
            "passage": [source.passage[:start], source.passage[start:end], source.passage[end:]],
            "pages": pages,
            "original": f"{address}/original?{urlencode(query)}",
        }

    @router.get("/pages/{page}")
    def draw(source: Annotated[Source, Depends(readable)], page: int, start: int = 0, end: int = 0) -> Response:
        from sparkx.ingest.page_images import render_page

        if page not in _pages(source):
            raise NotFound(Text("The passage is not on that page.", "该段落不在这一页。"))
        picture = render_page(services.blobs.path(source.blob), page, _boxes(source, page), source.passage[start:end])
        return Response(picture, media_type="image/png")

    @router.get("/original")
    def download(source: Annotated[Source, Depends(readable)]) -> Response:
        # Never shown in the browser, where an uploaded page would run with the reader's login.
        name = PurePosixPath(source.document).name
        return FileResponse(services.blobs.path(source.blob), media_type="application/octet-stream", filename=name)

    return router


def quote_span(source: Source, quote: str) -> tuple[int, int]:
    """Where the quote is in the passage, or else the chunk. A quote may differ in its spaces, and be cut short."""
    chunk_start = max(source.passage.find(source.text), 0)
    # A chunk of a table repeats the header, so only its last rows follow each other in the passage.
    for wanted in (quote, source.text, source.text.split("\n", 2)[-1]):
        if words := wanted[: len(source.passage)].strip("… ").split():
            pattern = re.compile(r"\s*".join(map(re.escape, words)))
            if found := pattern.search(source.passage, chunk_start) or pattern.search(source.passage):
                return found.span()
    return 0, 0


def _pages(source: Source) -> list[int]:
    pages = sorted({place.page for place in source.places if place.page})
    return pages if source.format == "pdf" else []


def _boxes(source: Source, page: int) -> list[Box]:
    return [place.box for place in source.places if place.page == page and place.box]


def _highlight_tops(blobs: Blobs, source: Source, quote: str) -> dict[int, float]:
    """By page. Of a chunk that runs over several pages, only those that hold the quote are worth showing."""
    from sparkx.ingest.page_images import highlight_top

    path, pages = blobs.path(source.blob), _pages(source)
    if len(pages) > 1:
        pages = [page for page in pages if highlight_top(path, page, (), quote)] or pages
    return {page: highlight_top(path, page, _boxes(source, page), quote) for page in pages[:MOST_PAGES]}

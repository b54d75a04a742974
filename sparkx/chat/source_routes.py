"""What the side panel shows. Each request checks the reader's rights again."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import urlencode
from uuid import UUID

from fastapi import APIRouter, Body, Depends, Response
from fastapi.responses import FileResponse

from sparkx.agents.reach import source_for
from sparkx.chat.login import reader
from sparkx.core.content import Box
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.ingest.viewing import PICTURED_FORMATS, draw_page, highlight_tops
from sparkx.knowledge.sources import Source
from sparkx.services import Services

# For documents whose names have none.
_SUFFIXES = {"record": ".json", "qa": ".json", "html": ".html", "pdf": ".pdf"}


def source_routes(services: Services) -> APIRouter:
    """`conversation` opens the files dropped there. Addresses hold no document text, as proxies log them."""
    router = APIRouter(prefix="/chat/sources/{chunk_id}")

    async def readable(chunk_id: int, conversation: UUID | None = None) -> Source:
        return await source_for(services.db, reader(), conversation, chunk_id)

    @router.post("")
    async def describe(
        source: Annotated[Source, Depends(readable)],
        quote: Annotated[str, Body(embed=True)] = "",
        conversation: UUID | None = None,
    ) -> dict[str, Any]:
        start, end = quote_span(source, quote)
        address, query = f"/chat/sources/{source.chunk_id}", {"conversation": conversation} if conversation else {}
        marked = urlencode(query | {"start": start, "end": end})
        tops = {}
        if boxes := _boxes(source):
            path = await services.blobs.fetch(source.blob)
            tops = await services.child.call(highlight_tops, path, boxes, source.passage[start:end])
        pages = [{"number": page, "url": f"{address}/pages/{page}?{marked}", "top": top} for page, top in tops.items()]
        is_guest = reader().is_guest
        return {
            "document": source.document,
            "kb": None if is_guest else source.kb,
            "headings": source.headings,
            "place": label.to_json() if not tops and (label := source.place_label) else None,
            "origin": source.origin,
            "isCurrent": source.is_current,
            "passage": [source.passage[:start], source.passage[start:end], source.passage[end:]],
            "pages": pages,
            "original": None if is_guest or not source.has_original else f"{address}/original?{urlencode(query)}",
        }

    @router.get("/pages/{page}")
    async def draw(source: Annotated[Source, Depends(readable)], page: int, start: int = 0, end: int = 0) -> Response:
        boxes, path = _boxes(source), await services.blobs.fetch(source.blob)
        if page not in boxes:
            raise NotFound(Text("The passage is not on that page.", "该段落不在这一页。"))
        picture = await services.child.call(draw_page, path, page, boxes[page], source.passage[start:end])
        return Response(picture, media_type="image/png")

    @router.get("/original")
    async def download(source: Annotated[Source, Depends(readable)]) -> Response:
        if not source.has_original:
            raise NotFound(Text("The original is in the service that it came from.", "原文位于其来源服务中。"))
        # Never shown in the browser, where an uploaded page would run with the reader's login.
        name = PurePosixPath(source.document).name
        name += "" if PurePosixPath(name).suffix or source.format not in _SUFFIXES else _SUFFIXES[source.format]
        return FileResponse(
            await services.blobs.fetch(source.blob), media_type="application/octet-stream", filename=name
        )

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


def _boxes(source: Source) -> dict[int, list[Box]]:
    """By page, for a format that has pages to draw."""
    pages = sorted({place.page for place in source.places if place.page and source.format in PICTURED_FORMATS})
    return {page: [place.box for place in source.places if place.page == page and place.box] for page in pages}

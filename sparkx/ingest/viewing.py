"""Page pictures for the source viewer. These run in a child process, as all parsing of a user's file does."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sparkx.core.content import Box
from sparkx.ingest.child import Ask

PICTURED_FORMATS = ("pdf", "image")
MOST_PAGES = 3


def draw_page(ask: Ask, path: Path, page: int, boxes: Sequence[Box], quote: str) -> bytes:
    from sparkx.ingest.page_images import render_page

    return render_page(path, page, boxes, quote)


def highlight_tops(ask: Ask, path: Path, boxes: Mapping[int, Sequence[Box]], quote: str) -> dict[int, float]:
    """By page. Of a chunk that runs over several pages, only those that hold the quote are worth showing."""
    from sparkx.ingest.page_images import highlight_top

    pages = list(boxes)
    if len(pages) > 1:
        pages = [page for page in pages if highlight_top(path, page, (), quote)] or pages
    return {page: highlight_top(path, page, boxes[page], quote) for page in pages[:MOST_PAGES]}

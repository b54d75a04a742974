"""Pictures for the source viewer and the vision model. These run in a child process, as all parsing does."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from sparkx.core.content import Box
from sparkx.ingest.child import Ask

PICTURED_FORMATS = ("pdf", "image")
MOST_PAGES = 3
# Of those that go with one question.
MOST_PICTURES = 4
LONGEST_SIDE_SHOWN = 1568


def draw_page(ask: Ask, path: Path, page: int, boxes: Sequence[Box], quote: str) -> bytes:
    from sparkx.ingest.page_images import render_page

    return render_page(path, page, boxes, quote)


def as_jpeg(ask: Ask, path: Path, longest_side: int) -> bytes | None:
    """A picture as a vision model takes it. None for a file that is not one picture, such as a scan of many pages."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=["PNG", "JPEG", "WEBP", "GIF", "BMP"]) as original:
            original.thumbnail((longest_side, longest_side))
            picture = ImageOps.exif_transpose(original).convert("RGBA")
    except (OSError, Image.DecompressionBombError):
        return None
    output = io.BytesIO()
    Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB").save(
        output, "JPEG", quality=88
    )
    return output.getvalue()


def highlight_tops(ask: Ask, path: Path, boxes: Mapping[int, Sequence[Box]], quote: str) -> dict[int, float]:
    """By page. Of a chunk that runs over several pages, only those that hold the quote are worth showing."""
    from sparkx.ingest.page_images import highlight_top

    pages = list(boxes)
    if len(pages) > 1:
        pages = [page for page in pages if highlight_top(path, page, (), quote)] or pages
    return {page: highlight_top(path, page, boxes[page], quote) for page in pages[:MOST_PAGES]}

"""MinerU's results as blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sparkx.core.content import Block, Box, Place
from sparkx.ingest.mineru.markup import Markup, unescaped
from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.cleaning import clean_text
from sparkx.ingest.parsers.tables import table_blocks

_FURNITURE = ("header", "footer", "page_number", "discarded")
_FIGURES = ("image", "chart")
_FENCE = re.compile(r"\A\s*(`{3,}|~{3,}).*\n([\s\S]*?)\n?\1\s*\Z")


@dataclass(frozen=True, slots=True)
class _Item:
    """One entry of either result format. Only the `body` of a table or of code still has markup."""

    kind: str
    place: Place
    body: str
    level: int
    captions: list[str]
    footnotes: list[str]


def blocks_of(result: Any, pages: range) -> tuple[list[Block], set[int]]:
    """The blocks of the `pages` that were sent, and the pages that were read."""
    markup = Markup()
    items = _structured(result, pages, markup) if isinstance(result, dict) else _listed(result, pages)
    blocks: list[Block] = []
    read = set()
    for item in items:
        if item.kind in _FURNITURE:
            continue
        own = [block for block in _blocks(item, markup) if block.rows or block.text.strip()]
        # What runs on from the page before is moved there, and leaves an empty entry.
        runs_on = bool(blocks) and (item.kind == "text" or (item.kind == "table" and bool(blocks[-1].rows)))
        if item.place.page and (own or runs_on):
            read.add(item.place.page)
        blocks += own
    return blocks, read


def _listed(entries: Any, pages: range) -> Iterator[_Item]:
    """content_list.json, of version 3 and the cloud. Boxes are in thousandths of the page."""
    for entry in entries:
        kind = entry["type"]
        text = entry.get("text") or "\n".join(entry.get("list_items") or [])
        body = entry.get(f"{kind}_body") or entry.get("content") or (text if kind == "equation" else unescaped(text))
        yield _Item(
            kind,
            Place(pages[entry["page_idx"]], _box(entry.get("bbox"), 1000)),
            clean_text(body),
            int(entry.get("text_level") or 0),
            list(map(unescaped, entry.get(f"{kind}_caption") or [])),
            list(map(unescaped, entry.get(f"{kind}_footnote") or [])),
        )


def _structured(result: Any, pages: range, markup: Markup) -> Iterator[_Item]:
    """structured_content, of version 4. Boxes are fractions of the page, and text is Markdown."""
    for page in result["pages"]:
        for entry in page["blocks"]:
            kind, content = entry["type"], clean_text(entry.get("content") or "")
            captions, footnotes = (
                [markup.plain(clean_text(note["content"])) for note in entry.get(key) or []]
                for key in ("captions", "footnotes")
            )
            yield _Item(
                kind,
                Place(pages[page["page_idx"]], _box(entry.get("bbox"), 1)),
                content if kind in ("table", "code", "equation", *_FIGURES) else markup.plain(content),
                int(entry.get("level") or {"doc_title": 1, "paragraph_title": 2}.get(kind, 0)),
                captions,
                footnotes,
            )


def _box(corners: Any, extent: int) -> Box | None:
    if not corners:
        return None
    left, top, right, bottom = (round(min(max(float(value) / extent, 0), 1), 4) for value in corners)
    return min(left, right), min(top, bottom), max(left, right), max(top, bottom)


def _blocks(item: _Item, markup: Markup) -> Iterator[Block]:
    place = item.place
    yield from (Block("paragraph", text, place=place) for text in item.captions)
    if item.kind in ("table", *_FIGURES):
        grid = markup.grid(item.body)
        yield from (replace(block, place=place) for block in table_blocks(grid))
        yield from [] if grid else [Block("paragraph", markup.plain(item.body), place=place)]
    elif item.kind == "code":
        yield Block("code", _FENCE.sub(r"\2", item.body), place=place)
    elif item.kind in ("list", "index"):
        yield from (Block("list_item", _marked(line), place=place) for line in item.body.splitlines() if line.strip())
    elif item.level > 0:
        yield Block("heading", prose.unwrapped(item.body.splitlines()), min(item.level, 6), place=place)
    else:
        yield Block("paragraph", prose.unwrapped(item.body.splitlines()), place=place)
    yield from (Block("paragraph", text, place=place) for text in item.footnotes)


def _marked(line: str) -> str:
    if bullet := prose.BULLET.match(line):
        return f"- {line[bullet.end() :]}"
    return line if prose.is_list_item(line.strip()) else f"- {line}"

"""Web pages."""

import re
from pathlib import Path

from lxml import etree

from sparkx.core.content import Block, ParsedDocument
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.ingest.parsers.html_blocks import blocks_of
from sparkx.ingest.parsers.html_furniture import furniture_of
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import Element, metadata_of

_DECLARED = re.compile(rb"""<(?:meta[^<>]*?charset|\?xml[^<>]*?encoding)\s*=\s*["']?([\w-]+)""", re.I)
# Browsers read on after these end tags, and libxml2 does not.
_END = re.compile(r"</(?:body|html)\s*>|\x00", re.I)
_SELF_CLOSED = re.compile(r"<(title|script|style|textarea|iframe)\b[^<>]*/>", re.I)
_INLINE_TAG = re.compile(r"</?(?:font|span|b|i|u|a|em|strong)\b[^<>]*>", re.I)
_WRAPPER_TAG = re.compile(r"</?(?:div|section|blockquote|center|[uo]l|li|table|t[rdh])\b[^<>]*>", re.I)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    root = parse_page(decode_page(path.read_bytes()))
    blocks = blocks_of(root, options, furniture_of(root))
    if not any(block.rows or block.text.strip() for block in blocks):
        blocks = blocks_of(root, options)
    meta = {(e.get("name") or e.get("property") or "").lower(): e.get("content") for e in root.iter("meta")}
    created = meta.get("article:published_time") or meta.get("date")
    metadata = metadata_of(meta.get("author"), created, meta.get("article:modified_time"))
    return ParsedDocument(tuple(blocks), _title(root, blocks), metadata=metadata)


def decode_page(data: bytes) -> str:
    declared = _DECLARED.search(data[:8192])
    return decode_text(data, declared[1].decode() if declared else None)


def parse_page(markup: str) -> Element:
    """libxml2 stops at a depth that unclosed tags can reach, so such a page is read again with fewer tags."""
    markup = _SELF_CLOSED.sub("", _END.sub("", markup))
    for pattern, replacement in ((_INLINE_TAG, ""), (_WRAPPER_TAG, "<br><br>"), (re.compile(r"<[^<>]*>"), " ")):
        root, complete = _tree(markup)
        if complete:
            return root
        markup = pattern.sub(replacement, markup)
    return _tree(markup)[0]


def _tree(markup: str) -> tuple[Element, bool]:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True, huge_tree=True)
    root = etree.fromstring(markup.encode(errors="replace") or b" ", parser)
    return etree.Element("html") if root is None else root, not parser.error_log.filter_from_fatals()


def _title(root: Element, blocks: list[Block]) -> str:
    """The main heading is the title without the site's name."""
    title = " ".join((root.findtext("head/title") or "").split())
    heading = next((block.text for block in blocks if block.level == 1), "")
    return heading if heading and (not title or title.startswith(heading)) else title

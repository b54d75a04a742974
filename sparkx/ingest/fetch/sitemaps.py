"""Reads a sitemap or an index of sitemaps, as sitemaps.org defines them."""

import gzip
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from sparkx.core.errors import TooLarge, UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.fetch.limits import MEGABYTE

LARGEST_MB = 50

_ROOT = re.compile(rb"(?s)(?:\xef\xbb\xbf)?(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\])?>)*+<(?:\w+:)?(\w+)")
_DAMAGED = Text(
    "The sitemap is not well-formed XML. Check it in a browser.", "站点地图不是有效的 XML，请在浏览器中检查。"
)
_TOO_LARGE = Text(
    f"The sitemap is over {LARGEST_MB} MB. Split it under a sitemap index.",
    f"站点地图超过 {LARGEST_MB} MB。请拆分并使用站点地图索引。",
)


@dataclass(frozen=True)
class Sitemap:
    is_index: bool
    addresses: list[str]


def read_sitemap(path: Path) -> Sitemap | None:
    """None if the file is something else."""
    from lxml import etree

    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"
    try:
        with gzip.open(path) if is_packed else path.open("rb") as source:
            start = source.read(8192)
            root = _ROOT.match(start)
            if not root or root[1] not in (b"urlset", b"sitemapindex"):
                return None
            content = start + source.read(LARGEST_MB * MEGABYTE)
        if len(content) > LARGEST_MB * MEGABYTE:
            raise TooLarge(_TOO_LARGE)
        parser = etree.XMLParser(target=_Addresses(), resolve_entities="internal", no_network=True)
        addresses = etree.fromstring(content[content.index(b"<") :], parser)
    except (etree.XMLSyntaxError, gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableFile(_DAMAGED) from None
    return Sitemap(root[1] == b"sitemapindex", addresses)


class _Addresses:
    """A parser target, so that no tree is built. A `loc` deeper than an entry's own belongs to an image or video."""

    def __init__(self) -> None:
        self._depth = 0
        self._text: list[str] = []
        self._found: list[str] = []

    def start(self, tag: str, attributes: object) -> None:
        self._depth += 1
        self._text = []

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, tag: str) -> None:
        if self._depth == 3 and tag.rpartition("}")[2] == "loc" and (address := "".join(self._text).strip()):
            self._found.append(address)
        self._depth -= 1

    def close(self) -> list[str]:
        return self._found

"""E-books, read in the order of their spine."""

import zipfile
from pathlib import Path

from sparkx.core.content import Block, ParsedDocument
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.html import decode_page, parse_page
from sparkx.ingest.parsers.html_blocks import blocks_of
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import Element, metadata_of, open_package, parse_xml, resolved

_ENCRYPTION = "META-INF/encryption.xml"
_DRM = Text(
    "The book is protected by DRM, so its text cannot be read. Add a copy without DRM.",
    "这本书受 DRM 保护，无法读取文字。请添加没有 DRM 的副本。",
)


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    blocks: list[Block] = []
    with open_package(path, options) as package:
        main = parse_xml(package.read("META-INF/container.xml")).findall(".//{*}rootfile")[0].attrib["full-path"]
        book = parse_xml(package.read(main))
        chapters = _chapters(book, main)
        if _encrypted(package).intersection(chapters):
            raise UnreadableFile(_DRM)
        members = set(package.namelist())
        for done, chapter in enumerate(chapters, 1):
            if chapter in members:
                blocks += blocks_of(parse_page(decode_page(package.read(chapter))), options)
            options.progress(done, len(chapters))
    authors = ", ".join(creator.text for creator in book.iter("{*}creator") if creator.text)
    modified = book.findtext(".//{*}meta[@property='dcterms:modified']")
    return ParsedDocument(
        tuple(blocks),
        book.findtext(".//{*}title") or "",
        warnings=_missing_warning([chapter for chapter in chapters if chapter not in members]),
        metadata=metadata_of(authors, book.findtext(".//{*}date"), modified),
    )


def _chapters(book: Element, main: str) -> list[str]:
    """The table of contents only repeats the headings."""
    pages = {
        item.get("id"): resolved(main, item.get("href", ""))
        for item in book.iter("{*}item")
        if "nav" not in item.get("properties", "").split() and not item.get("media-type", "").startswith("image/")
    }
    return list(dict.fromkeys(pages[key] for entry in book.iter("{*}itemref") if (key := entry.get("idref")) in pages))


def _encrypted(package: zipfile.ZipFile) -> set[str]:
    """Books without DRM list their obfuscated fonts here too."""
    if _ENCRYPTION not in package.namelist():
        return set()
    return {resolved("", e.get("URI", "")) for e in parse_xml(package.read(_ENCRYPTION)).iter("{*}CipherReference")}


def _missing_warning(chapters: list[str]) -> tuple[Text, ...]:
    listed = ", ".join(chapters)
    warning = Text(
        f"The book lacks chapters that it lists: {listed}. Get a complete copy.",
        f"书中缺少目录所列的章节：{listed}。请获取完整的副本。",
    )
    return (warning,) if chapters else ()

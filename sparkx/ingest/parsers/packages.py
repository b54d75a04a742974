"""Zip files of XML parts, as Office files and e-books are. No entity is expanded and nothing outside is fetched."""

import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lxml import etree

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers.limits import check_unpacked
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.signatures import DAMAGED

Element = Any
"""An lxml element; lxml has no type annotations."""

BROKEN_PACKAGE = (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, EOFError, RuntimeError, OSError, ValueError)
_SAFE = {"resolve_entities": False, "no_network": True, "load_dtd": False, "remove_comments": True}
_PROPERTIES = "docProps/core.xml"


@contextmanager
def open_package(path: Path, options: ParseOptions) -> Iterator[zipfile.ZipFile]:
    """The declared sizes can be trusted, because zipfile never reads a member past its own."""
    try:
        with zipfile.ZipFile(path) as package:
            check_unpacked(sum(member.file_size for member in package.infolist()), options)
            yield package
    except BROKEN_PACKAGE as error:
        raise UnreadableFile(DAMAGED) from error


def parse_xml(data: bytes) -> Element:
    return etree.fromstring(data, etree.XMLParser(**_SAFE))


def stream_xml(package: zipfile.ZipFile, name: str, *tags: str) -> Iterator[Element]:
    """Each element of these local names, which is freed once the next is asked for."""
    with package.open(name) as member:
        for _, element in etree.iterparse(member, tag=[f"{{*}}{tag}" for tag in tags], **_SAFE):
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]


def resolved(part: str, target: str) -> str:
    """The name of the member that a link in `part` points to."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(target))).lstrip("/")


def links_of(package: zipfile.ZipFile, part: str) -> dict[str, str]:
    """The members that an Office part links to, by each link's id and by its type. The package's own part is ""."""
    folder, name = posixpath.split(part)
    links = parse_xml(package.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    return {
        key: resolved(part, link.get("Target", ""))
        for link in links
        for key in (link.get("Id", ""), link.get("Type", "").rpartition("/")[2])
    }


def office_metadata(package: zipfile.ZipFile) -> dict[str, str]:
    """Broken properties are no reason to refuse the text."""
    try:
        root = parse_xml(package.read(_PROPERTIES))
    except BROKEN_PACKAGE:
        return {}
    return metadata_of(*(root.findtext(f"{{*}}{name}") for name in ("creator", "created", "modified")))


def metadata_of(author: str | None, created: object, modified: object) -> dict[str, str]:
    """A date is anything whose text starts with an ISO date. Writers put the year 1 or 1601 for "never"."""
    dates = {"created": created, "modified": modified}
    found = {name: re.match(r"\s*((?:19|2\d)\d\d-\d\d-\d\d)", str(date)) for name, date in dates.items()}
    return ({"author": author} if author else {}) | {name: date[1] for name, date in found.items() if date}

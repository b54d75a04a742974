"""Turns a download into a file that the parsers can read without its HTTP headers."""

import codecs
import mimetypes
import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

import httpx

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.fetch.items import Fetched, Skipped
from sparkx.ingest.fetch.urls import page_name, shown
from sparkx.ingest.fetch.web import Download
from sparkx.ingest.parsers import EXTENSIONS

ARCHIVE = "zip"

_OFFICE = "application/vnd.openxmlformats-officedocument"
# Which of these `mimetypes` knows depends on the machine.
_MEDIA_TYPES = {
    "application/epub+zip": ".epub",
    "application/vnd.oasis.opendocument.presentation": ".odp",
    "application/vnd.oasis.opendocument.spreadsheet": ".ods",
    "application/vnd.oasis.opendocument.text": ".odt",
    "application/xhtml+xml": ".html",
    "image/webp": ".webp",
    "text/markdown": ".md",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
}
_SIGNATURES = {b"%PDF-": ".pdf", b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg"}
_ZIP_MEMBERS = {
    "word/document.xml": ".docx",
    "xl/workbook.xml": ".xlsx",
    "ppt/presentation.xml": ".pptx",
    "META-INF/container.xml": ".epub",
}
_LARGEST_ZIP_LISTED = 20 * 1024 * 1024
_HTML = re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)")
_TEXT_FORMATS = ("html", "text", "markdown", "csv", "json")
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Servers name these and mean their supersets, which is how browsers read them.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252", "big5": "cp950", "shift_jis": "cp932"}
_CHARSET = re.compile(r"utf-(8|16)|gb|big5|cp\d|iso8859|iso2022|euc_|shift_jis|koi8|tis-|mac-")


def as_item(asked: httpx.URL, download: Download) -> Fetched | Skipped:
    """It is named after the address that was asked for, since a redirect may lead elsewhere each time."""
    name, extension = page_name(asked), _extension(download)
    file_format = ARCHIVE if extension == ".zip" else EXTENSIONS.get(extension)
    if file_format is None:
        kind = download.media_type[:80] or "?"
        reason = Text(
            f"SparkX cannot read what this address holds ({kind}). Give the address of a page or a document.",
            f"SparkX 无法读取该地址的内容（{kind}）。请提供网页或文档的地址。",
        )
        return Skipped(name, UnreadableFile(reason))
    path = _in_utf8(download.path, download.charset) if file_format in _TEXT_FORMATS else download.path
    return Fetched(name, path, shown(asked), download.milliseconds, file_format)


def _extension(download: Download) -> str:
    """The content counts first, then a specific Content-Type, then the name."""
    with download.path.open("rb") as file:
        start = file.read(1024)
    stated = _MEDIA_TYPES.get(download.media_type) or mimetypes.guess_extension(download.media_type) or ""
    named = [PurePosixPath(name).suffix.lower() for name in (download.file_name, download.url.path)]
    if signed := next((each for signature, each in _SIGNATURES.items() if start.startswith(signature)), None):
        return signed
    if start.startswith(b"PK\x03\x04"):
        claimed = (each for each in (*named, stated) if each == ".zip" or each in _MEDIA_TYPES.values())
        return next(claimed, None) or _zip_kind(download.path)
    is_vague = download.media_type in ("text/plain", "application/vnd.ms-excel")
    sniffed = ".html" if _HTML.match(start) else ""
    candidates = [*named, sniffed, stated] if is_vague else [stated, *named, sniffed]
    return next((each for each in candidates if each in EXTENSIONS), "")


def _zip_kind(path: Path) -> str:
    """A huge one is left to the unpacker, which bounds its list of entries."""
    if path.stat().st_size > _LARGEST_ZIP_LISTED:
        return ".zip"
    try:
        with zipfile.ZipFile(path) as archive:
            return next((_ZIP_MEMBERS[name] for name in archive.namelist() if name in _ZIP_MEMBERS), ".zip")
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError):
        return ".zip"


def _in_utf8(path: Path, charset: str | None) -> Path:
    """The mark at its start overrules a charset named inside the page. A charset that proves wrong is ignored."""
    try:
        encoding = codecs.lookup(charset or "").name
    except (LookupError, ValueError):
        return path
    with path.open("rb") as file:
        if file.read(3).startswith(_MARKS) or not _CHARSET.match(encoding):
            return path
    encoding = _SUPERSETS.get(encoding, encoding)
    converted = path.with_name("utf8")
    # Many servers call everything Latin-1, and Latin-1 text is hardly ever valid UTF-8.
    for candidate in ("utf-8", encoding) if encoding == "cp1252" else (encoding,):
        try:
            with (
                path.open(encoding=candidate, newline="") as source,
                converted.open("w", encoding="utf-8-sig", newline="") as target,
            ):
                shutil.copyfileobj(source, target)
        except UnicodeError:
            continue
        return converted
    return path

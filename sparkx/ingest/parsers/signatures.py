"""Tell from a file's contents what it really is, whatever its name says."""

import re
import struct
import zipfile
from pathlib import Path

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text

_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
# A password-protected Office file is wrapped in the old container, under this stream name.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")
_SIGNATURES = {
    "pdf": re.compile(rb"%PDF-"),
    "rtf": re.compile(rb"\s*\{\\rtf"),
    "image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|BM.{4}\0{4}", re.S),
}
_STREAMS = {"WordDocument": "doc", "PowerPoint Document": "ppt", "Workbook": "xls", "Book": "xls"}
_FOLDERS = {"word/": "docx", "ppt/": "pptx", "xl/": "xlsx", "META-INF/container.xml": "epub"}
_OPEN_DOCUMENTS = {b"opendocument.text": "odt", b"opendocument.spreadsheet": "ods", b"opendocument.presentation": "odp"}
_MARKUP = re.compile(rb"\s*<.*?(?:html|table|body|div|meta|p)\b", re.I | re.S)
_MIME = re.compile(rb"(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?MIME-Version:", re.I)
_TEXT_FORMATS = ("markdown", "text", "csv", "html", "json", "eml", "record")
_OTHER_FORMATS = ("pdf", "docx", "pptx", "xlsx", "xls", "epub", "office", "image")

CONVERSIONS = {"doc": "docx", "rtf": "docx", "odt": "docx", "ppt": "pptx", "odp": "pptx", "ods": "xlsx"}
"""The kinds of file in the format "office", and what LibreOffice turns each into."""

EMPTY = Text("The file is empty. Check that it was saved or copied in full.", "文件是空的。请确认已完整保存或复制。")
ENCRYPTED = Text(
    "The file is protected by a password. Save a copy without the password and add that.",
    "文件有密码保护。请另存一份不带密码的副本后再添加。",
)
DAMAGED = Text(
    "The file is damaged, or is not of the type its name says. Open it, save it again and add the new copy.",
    "文件已损坏，或实际类型与扩展名不符。请打开后重新保存，再添加新的副本。",
)
_ARCHIVE = Text(
    "The file is really a zip archive, whatever its name says. Give it the extension .zip.",
    "文件实际上是 zip 压缩包，与扩展名不符。请把扩展名改为 .zip。",
)


def real_format(path: Path, named: str) -> str:
    """The format to read a file by, given the one that its name says."""
    # An extension's own format may well be a zip or the like inside.
    if named not in (*_TEXT_FORMATS, *_OTHER_FORMATS):
        return named
    if kind := binary_kind(path):
        return "office" if kind in CONVERSIONS else kind
    if named in _TEXT_FORMATS and named != "csv":
        return named
    # Business systems export web pages and tab-separated text under the names of Office files.
    start = _start(path).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    if _MARKUP.match(start) and (named != "csv" or re.search(rb"<table\b", start, re.I)):
        return "html"
    if named in ("xls", "xlsx", "office", "docx") and _MIME.match(start):
        return "eml"
    if named in ("xls", "xlsx", "office") and not re.search(rb"[\x01-\x08]", _start(path).partition(b"\xff\xfe")[0]):
        return "text" if named == "office" else "csv"
    return named


def binary_kind(path: Path) -> str | None:
    """None for a file with no known signature, as text has none."""
    start = _start(path)
    if not start:
        raise UnreadableFile(EMPTY)
    if start.startswith(_ZIP):
        return _zip_kind(path)
    if start.startswith(_OLD_OFFICE):
        return _old_office_kind(path)
    return next((kind for kind, signature in _SIGNATURES.items() if signature.match(start)), None)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4096)


def _zip_kind(path: Path) -> str:
    from sparkx.ingest.parsers.packages import BROKEN_PACKAGE

    try:
        with zipfile.ZipFile(path) as package:
            names = package.namelist()
            if "mimetype" in names:
                with package.open("mimetype") as member:
                    declared = member.read(100)
                if kind := next((kind for mark, kind in _OPEN_DOCUMENTS.items() if mark in declared), None):
                    return kind
    except BROKEN_PACKAGE as error:
        raise UnreadableFile(DAMAGED) from error
    for folder, kind in _FOLDERS.items():
        if any(name.startswith(folder) for name in names):
            return kind
    raise UnreadableFile(_ARCHIVE)


def _old_office_kind(path: Path) -> str:
    import olefile

    if _ENCRYPTED_STREAM in path.read_bytes():
        raise UnreadableFile(ENCRYPTED)
    try:
        with olefile.OleFileIO(str(path)) as container:
            return next(kind for stream, kind in _STREAMS.items() if container.exists(stream))
    except (OSError, ValueError, IndexError, OverflowError, struct.error, StopIteration) as error:
        raise UnreadableFile(DAMAGED) from error

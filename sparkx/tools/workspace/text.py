"""Workspace files as text. These functions block."""

import re
from contextlib import suppress

from sparkx.core.errors import InvalidInput, UnreadableFile
from sparkx.core.text import Text, storable
from sparkx.ingest.parsers.decoding import decode_text

# Formats whose small files can pass for text.
_BINARY = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"SQLite f")
# Each leaves a byte order mark in the text, so that it is written back.
_KEPT_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", "gb18030", "cp950", "cp1252")
_LINE_END = re.compile(r"\r\n|\r(?!\n)|(?<!\r)\n")

_NOT_TEXT = Text("That file is binary, so it cannot be edited as text.", "该文件是二进制文件，无法按文本编辑。")
_NO_OLD_TEXT = Text(
    "The text to replace is empty. Give some text from the file.", "要替换的文本为空。请给出文件中的文本。"
)
_NOT_THERE = Text(
    "The text to replace is not in the file. Read the file, and copy the text exactly.",
    "文件中没有要替换的文本。请先读取文件，再原样复制该文本。",
)
_NOT_UNIQUE = Text(
    "The text to replace is in the file more than once. Include more of the text around it.",
    "要替换的文本在文件中出现不止一次。请多带上一些前后文。",
)


def text_of(data: bytes) -> str | None:
    """None for a binary file. Lines end in "\\n"."""
    if data.startswith(_BINARY):
        return None
    try:
        return storable(decode_text(data))
    except UnreadableFile:
        return None


def replaced(data: bytes, old: str, new: str) -> bytes:
    """The file keeps its line ends, and its encoding unless that is a rare one or cannot hold `new`: then UTF-8."""
    if not old:
        raise InvalidInput(_NO_OLD_TEXT)
    text, encoding = _as_saved(data)
    pattern = re.compile(f"(?:{_LINE_END.pattern})".join(map(re.escape, _LINE_END.split(old))))
    found = pattern.search(text)
    if not found or pattern.search(text, found.start() + 1):
        raise InvalidInput(_NOT_UNIQUE if found else _NOT_THERE)
    line_end = _LINE_END.search(text, found.start()) or _LINE_END.search(text)
    new = _LINE_END.sub(line_end[0], new) if line_end else new
    text = text[: found.start()] + storable(new) + text[found.end() :]
    try:
        return text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogateescape")


def _as_saved(data: bytes) -> tuple[str, str]:
    """The text with its own line ends and stray bytes, and the encoding that turns it into `data` again."""
    text = text_of(data)
    if text is None:
        raise InvalidInput(_NOT_TEXT)
    for encoding in _KEPT_ENCODINGS:
        seen = data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
        if storable(seen) == text:
            with suppress(UnicodeDecodeError):
                return data.decode(encoding, "surrogateescape"), encoding
    return text, "utf-8"

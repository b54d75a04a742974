"""The names of files in folders and archives."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

# Left beside documents by Office, Windows and macOS.
_CLUTTER_PREFIXES = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
_RECORD_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
# Short GBK names can be valid UTF-8, and then come out as these rare letters.
_RARE_LETTER = re.compile(
    "[\u0080-\u009f\u01b1-\u0217\u021c-\u02ff\u0340-\u037f\u0460-\u048f\u04c0-\u052f\u0700-\u07ff]"
)


def is_clutter(name: str) -> bool:
    return name.startswith(_CLUTTER_PREFIXES)


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip")


def holds_records(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in _RECORD_SUFFIXES


def encoding_of(names: Sequence[bytes]) -> str:
    """Names that were written together are judged together, because one alone is too short to tell."""
    together = b"\n".join(names)
    utf8, gbk = _decoded(together, "utf-8"), _decoded(together, "gb18030")
    foreign = [character for character in gbk or "" if not character.isascii()]
    is_chinese = len("".join(foreign).encode("gb2312", errors="ignore")) > len(foreign)
    if utf8 is not None and not (is_chinese and _RARE_LETTER.search(utf8)):
        return "utf-8"
    is_rare_chinese = gbk is not None and re.search(r"[^\x00-\x7f]{2}", gbk)
    return "gb18030" if is_chinese or is_rare_chinese else "cp437"


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None

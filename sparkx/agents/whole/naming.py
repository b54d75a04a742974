"""Matching the words of a question to the names and titles of documents."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from sparkx.agents.whole.phrasing import BETWEEN_NAMES, ends_like_a_document, pointer_in
from sparkx.knowledge.library import NAME_PUNCTUATION, Entry

_MOST_PARTS = 10
_QUOTED = re.compile(r"[《“\"'‘「`](.+)[》”\"'’」`]")
_LABELS = re.compile(
    r"^(?:(?:the|our|my) )?(?:(?:document|doc|file) (?:called |named )?)?"
    r"(?:这[两三四几]?[个份篇本](?=文))?(?:(?:文档|文件):?)?"
    r"|(?: (?:document|doc|file|pdf)s?|(?:这?[两三四几]?[个份篇本])?(?:文档|文件)"
    r"|这[两三四几]?[个份篇本].{1,3})$",
    re.IGNORECASE,
)
# Formats of code and data are left out: "package.json" is more often a topic than a document.
_FILE_NAME = re.compile(r"\S+\.(?:pdf|docx?|pptx?|xlsx?|md|txt|csv|html?|epub|rtf|odt)", re.IGNORECASE)
_PART_OF_A_FILE = re.compile(r"[的里中]|关于")
_IGNORED = str.maketrans("", "", NAME_PUNCTUATION)


@dataclass(frozen=True, slots=True)
class Mention:
    """Words that stand for one document, and those that they may mean. There are none for "this" or an unknown file."""

    words: str
    matches: tuple[Entry, ...]


def spellings(subject: str) -> list[str]:
    """Everything that `mentions` may look for."""
    parts = _parts(subject)
    runs = (subject[start:end] for i, (start, _) in enumerate(parts) for _, end in parts[i:])
    return sorted({spelling for run in runs for spelling in _spellings(run)})


def mentions(subject: str, entries: Sequence[Entry]) -> list[Mention] | None:
    """None when some of the words are no document. A name may itself hold "and" or 和, so the longest one wins."""
    parts, found, first = _parts(subject), [], 0
    while first < len(parts):
        for last in reversed(range(first, len(parts))):
            words = subject[parts[first][0] : parts[last][1]].strip()
            matches = _matches(words, entries)
            if matches or (last == first and (pointer_in(words) or _is_file_name(words))):
                found.append(Mention(words, matches))
                first = last + 1
                break
        else:
            return None
    return found or None


def _parts(subject: str) -> list[tuple[int, int]]:
    edges = [0, *(edge for gap in BETWEEN_NAMES.finditer(subject) for edge in gap.span()), len(subject)]
    parts = [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if subject[start:end].strip()]
    return parts if len(parts) <= _MOST_PARTS else [(0, len(subject))]


def _spellings(words: str) -> list[str]:
    words = words.strip()
    forms = (words, re.sub(r"(?i)^(?:the|our|my) ", "", words), _LABELS.sub("", words).strip())
    unquoted = (quoted[1] if (quoted := _QUOTED.fullmatch(form)) else form for form in forms)
    return [form for form in dict.fromkeys(unquoted) if _key(form)]


def _matches(words: str, entries: Sequence[Entry]) -> tuple[Entry, ...]:
    keys = [_key(spelling) for spelling in _spellings(words)]
    for key in keys:
        by_name = tuple(each for each in entries if key in map(_key, _file_names(each)))
        if exact := by_name or tuple(each for each in entries if key in map(_key, (each.stem, each.title))):
            return exact
    # Part of a name counts only for words that plainly mean a document, or any topic in a title would.
    if _QUOTED.search(words) or ends_like_a_document(words):
        telling = [key for key in keys if not _is_generic(key)]
        return tuple(each for each in entries if any(key in _key(f"{each.stem}/{each.title}") for key in telling))
    return ()


def _is_generic(key: str) -> bool:
    return len(key) < 2 or key in ("the", "this", "document", "doc", "file", "text", "pdf", "文档", "文件")


def _file_names(entry: Entry) -> tuple[str, ...]:
    return entry.full_name, entry.name, PurePosixPath(entry.name).name


def _is_file_name(words: str) -> bool:
    return not _PART_OF_A_FILE.search(words) and any(map(_FILE_NAME.fullmatch, _spellings(words)))


def _key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().translate(_IGNORED)

"""Words that a person reads, in English and Simplified Chinese.

Both languages stand together where the message is raised, so neither can be missing. A `Text` is plain text, never
Markdown: each door escapes it for its own medium.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

Language = Literal["en", "zh"]

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_HAN_CHARACTER = re.compile(f"[{HAN}]")
# A file name or a code counts as one word.
_LATIN_WORD = re.compile(r"[A-Za-z]+(?:[-_.][A-Za-z0-9]+)*")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Text:
    en: str
    zh: str

    def to_json(self) -> dict[str, str]:
        return {"en": self.en, "zh": self.zh}

    @classmethod
    def from_json(cls, stored: Mapping[str, str]) -> "Text":
        return cls(stored["en"], stored["zh"])


def say(words: Text | str, language: Language) -> str:
    """A plain `str` is somebody's own text, such as a name, and is the same in both languages."""
    if isinstance(words, str):
        return words
    return words.zh if language == "zh" else words.en


def joined(parts: Iterable[Text | str], en: str = " ", zh: str = "") -> Text:
    """Join sentences, or other parts if separators are given."""
    listed = list(parts)
    return Text(en.join(say(part, "en") for part in listed), zh.join(say(part, "zh") for part in listed))


def counted(number: int, noun: str) -> str:
    """An English count, for nouns with a regular plural."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def language_of_locale(locale: str | None) -> Language:
    """Read an Accept-Language header or a POSIX locale."""
    return "zh" if (locale or "").strip().lower().startswith("zh") else "en"


def language_of_text(text: str) -> Language:
    """Chinese questions often hold English terms, and English ones a Chinese name, so words are weighed."""
    han = len(_HAN_CHARACTER.findall(text))
    return "zh" if han and han >= len(_LATIN_WORD.findall(text)) else "en"


def storable(text: str) -> str:
    """Drop what Postgres refuses in text: NUL and lone surrogates."""
    return _UNSTORABLE.sub("", text)


def mended(text: str) -> str:
    """Marks each of those instead, for text that may be a name: dropping one could turn it into another's."""
    return _UNSTORABLE.sub("\ufffd", text)


def money(cost: float | None) -> str:
    """A single turn costs a small fraction of a cent."""
    if cost is None:
        return "—"
    return f"{cost:,.2f}" if cost >= 1 or not cost else f"{cost:.4f}" if cost >= 0.001 else f"{cost:.6f}"

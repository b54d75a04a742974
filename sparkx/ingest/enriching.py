"""What can be told about a document without a model: its language and its date."""

import re
from contextlib import suppress
from datetime import date

from sparkx.core.text import HAN

_SAMPLE = 20_000
# A document's own date stands near its top. Later ones are what it talks about.
_DATED_PART = 1500
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS.split())})[a-z]*\.?"
# 01/02/2024 is left out: it cannot be read without guessing.
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?<!\d)(?P<year>(?:19|20)\d\d)\s*[-/.年]\s*(?P<month>\d\d?)\s*[-/.月]\s*(?P<day>\d\d?)(?!\d)",
        rf"\b(?P<day>\d\d?)(?:st|nd|rd|th)? {_MONTH},? (?P<year>(?:19|20)\d\d)\b",
        rf"\b{_MONTH} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>(?:19|20)\d\d)\b",
    )
]
_HAN = re.compile(f"[{HAN}]")
_KANA = re.compile("[\u3040-\u30ff]")
_WORD = re.compile(rf"[^\W\d_{HAN}]+")


def enrich(text: str) -> dict[str, str]:
    """`language` is "zh", "en" (which stands for the Latin alphabet) or "other". `date` is ISO, if there is one."""
    stated = _first_date(text[:_DATED_PART])
    return {"language": _language(text[:_SAMPLE])} | ({"date": stated.isoformat()} if stated else {})


def _language(text: str) -> str:
    words, han = _WORD.findall(text), len(_HAN.findall(text))
    latin = sum(word[0] <= "\u024f" for word in words)
    if han and han >= len(words):
        return "zh" if len(_KANA.findall(text)) < han / 5 else "other"
    return "en" if 2 * latin > len(words) else "other"


def _first_date(text: str) -> date | None:
    for found in sorted((found for pattern in _DATES for found in pattern.finditer(text)), key=re.Match.start):
        month = found["month"].lower()
        with suppress(ValueError):
            number = int(month) if month.isdecimal() else _MONTHS.split().index(month) + 1
            return date(int(found["year"]), number, int(found["day"]))
    return None

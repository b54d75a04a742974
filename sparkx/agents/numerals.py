"""Numbers written as words, in English and Chinese."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

SCALES = {
    **{"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "bn": 10**9, "trillion": 10**12},
    **{"十": 10, "百": 100, "千": 10**3, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8},
}
_OTHER_WORDS = {"once": 1, "both": 2, "twice": 2, "double": 2, "pair": 2, "triple": 3, "dozen": 12, "half": 50}
_CARDINAL = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion|trillion)"
)
_ORDINAL = (
    r"(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teenth|(?:twen|thir|for|fif|six|seven|eigh|nine)tieth)"
)
_JOINT = r"(?:[ -]|\ point\ |(?:(?<=dred)|(?<=sand))\ and\ )"
ENGLISH = (
    rf"\b(?:{_CARDINAL}(?:{_JOINT}{_CARDINAL}){{0,12}}(?:(?<=ty)[ -]{_ORDINAL})?"
    rf"|{_ORDINAL}(?:(?<!second)s)?|{'|'.join(_OTHER_WORDS)}|an?(?=\ (?:year|month|week|day|hour|decade)\b))\b"
)
_DIGITS = "零〇一二两兩三四五六七八九"
CHINESE = (
    rf"[{_DIGITS}十廿百千万][{_DIGITS}十百千万亿萬億]{{0,24}}(?<!千(?=[米克瓦]))"
    rf"(?:点[{_DIGITS}]{{1,8}}(?![十刻分{_DIGITS}])[万亿]?)?|半"
)
_IDIOM = re.compile(rf"{_ORDINAL}s?|{'|'.join(_OTHER_WORDS)}|半|[百千万].*|[{_DIGITS}]{{2}}[十百千万]?", re.I)
_NAMED_SCALE = re.compile(
    r"\b(thousand|million|billion|bn)s?\b|([十百千]?[万亿]|千(?=元|人|美元))|(['’]000|\b000s)|[$€£] ?([mk])\b", re.I
)


def english(words: str) -> list[Decimal]:
    """Several where the words make no single number, as in "two three-day trips"."""
    from text_to_num import alpha2digit

    words = words.lower()
    if words in (*_OTHER_WORDS, "a", "an"):
        return [Decimal(_OTHER_WORDS.get(words, 1))]
    written = alpha2digit(words.replace("-", " ").removesuffix("s"), "en", threshold=0)
    if scaled := re.fullmatch(r"(\d+\.\d+) (10+)", written):
        return [Decimal(scaled[1]) * Decimal(scaled[2])]
    return [Decimal(number) for number in re.findall(r"\d+(?:\.\d+)?", written)]


@lru_cache(maxsize=4096)
def chinese(written: str) -> Decimal | None:
    # Imported here because it takes half a second, which an answer in English need not pay.
    import cn2an

    written = written.replace("萬", "万").replace("億", "亿")
    scale = SCALES[written[-1]] if "点" in written and written[-1] in SCALES else 1
    number = written[:-1] if scale > 1 else written
    with suppress(ValueError, KeyError, IndexError):
        return Decimal(str(cn2an.cn2an(f"一{number}" if number[0] in "百千万" else number, "smart"))) * scale
    return None


def chinese_readings(written: str) -> list[Decimal]:
    """三四 is three or four, not 34."""
    if written == "半":
        return [Decimal(50)]
    parts = list(written) if re.fullmatch(f"[{_DIGITS}]{{2}}", written) else [written]
    return [value for value in map(chinese, parts) if value is not None]


def is_idiom(written: str) -> bool:
    """Whether the words often count nothing, or nothing exact: "second", "both", 千万, 三五."""
    return bool(_IDIOM.fullmatch(written))


def scale_named(label: str) -> int | None:
    """The multiple that a table's label gives its cells, as in "Revenue ($ millions)" or 单位：万元."""
    named = _NAMED_SCALE.search(label)
    if not named:
        return None
    if named[2]:
        return SCALES[named[2][-1]] * (SCALES[named[2][0]] if len(named[2]) > 1 else 1)
    return SCALES[named[1].lower()] if named[1] else 10**6 if (named[4] or "").lower() == "m" else 1000

"""Numbers as people write them in cells."""

import re
import unicodedata
from decimal import Decimal
from typing import Literal, NamedTuple

Mark = Literal[".", ","]
"""The decimal mark."""

CURRENCY = r"(?:[A-Z]{1,2})?\$|[€£¥₹₩₽]|USD|EUR|GBP|CNY|RMB|JPY|CHF|HKD|CAD|AUD|INR|人民币|美元|欧元|元"

_PLAIN = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_DRESSED = re.compile(
    rf"(?P<before>[-+( ]*)(?P<unit>{CURRENCY})?(?P<between>[-+( ]*)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?P<power>[eE][-+]?\d{1,2})? ?(?P<scale>[%万亿]?)"
    rf"(?P<after>[-) ]*)(?P<trailing>{CURRENCY})?(?P<end>\)?)"
)
_WHOLE = {
    ".": re.compile(r"\d*|[1-9]\d{0,2}([,' ])(?:\d{3}\1)*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3}"),
    ",": re.compile(r"\d*|[1-9]\d{0,2}([.' ])(?:\d{3}\1)*\d{3}"),
}
_POWERS = {"": 0, "%": -2, "万": 4, "亿": 8}
_SPELLINGS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_SAME_CURRENCY = dict.fromkeys(("元", "人民币", "RMB", "CNY"), "¥") | {"USD": "$", "美元": "$", "EUR": "€", "欧元": "€"}


class Figure(NamedTuple):
    """`unit` is a currency, "%" or nothing. A percentage is a fraction."""

    value: Decimal
    unit: str = ""


def figure(text: str, mark: Mark) -> Figure | None:
    if mark == "." and _PLAIN.fullmatch(text):
        return Figure(Decimal(text))
    found = _DRESSED.fullmatch(unicodedata.normalize("NFKC", text).translate(_SPELLINGS).lstrip("'"))
    if not found:
        return None
    whole, has_mark, fraction = found["digits"].partition(mark)
    signs = "".join(found.group("before", "between", "after", "end")).replace(" ", "")
    if not _WHOLE[mark].fullmatch(whole) or (has_mark and not fraction.isdecimal()):
        return None
    if signs not in ("", "+", "-", "()"):
        return None
    digits = re.sub(r"\D", "", whole) or "0"
    value = Decimal(f"{digits}.{fraction}{found['power'] or ''}").scaleb(_POWERS[found["scale"]])
    unit = "%" if found["scale"] == "%" else found["unit"] or found["trailing"] or ""
    return Figure(-value if signs in ("-", "()") else value, _SAME_CURRENCY.get(unit, unit))

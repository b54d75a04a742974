"""The values that pass between nodes: JSON, read as text or as exact numbers where a node needs that."""

import json
import re
import unicodedata
from decimal import Decimal
from typing import Any

from sparkx.core.errors import InvalidInput, TooLarge
from sparkx.core.text import Text, storable

LONGEST = 500_000
TOO_LONG = Text(
    f"A value is longer than {LONGEST:,} characters. Pass on only the part that is needed.",
    f"某个值超过 {LONGEST:,} 个字符。请只传递需要的部分。",
)

# "1,5" is left out: it is one and a half in some countries and a slip in others.
_NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3}){1,10}(?!\d)|\d{1,30}(?!\d))(?:\.\d{1,30})?(?!,?\d)|[-+]?\.\d{1,30}")
# All that belongs to one figure, so that no part of 1.200,50 or 3万 is taken for the whole.
_IN_A_SENTENCE = re.compile(
    r"(?<![A-Za-z\d.-])(?<!\d,)(?:[A-Z]{3})?([-+]?\.?\d+(?:[.,]\d+| ?[百千万亿]\d*)*(?:[kK](?![A-Za-z]))?)"
)
_BESIDE_A_NUMBER = r"[\s$€£¥元]+"
_NOT_A_NUMBER = Text(
    "A number was expected, such as 1200.50. To find one in a sentence, use the filter “number”.",
    "此处需要数字，例如 1200.50。要从句子中提取数字，请使用 number 过滤器。",
)


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return storable(value or "")
    if isinstance(value, Decimal | float):
        return f"{Decimal(str(value)):f}"
    return as_json(value)


def as_json(value: object) -> str:
    return storable(json.dumps(value, ensure_ascii=False, default=_plain))


def as_number(value: object) -> Decimal:
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return Decimal(str(value))
    grouped = re.sub(r"(?<=\d) (?=\d{3}(?!\d))", ",", _folded(value))
    written = re.sub(_BESIDE_A_NUMBER, "", grouped)
    if not _NUMBER.fullmatch(written) or re.search(rf"\d{_BESIDE_A_NUMBER}\d", grouped):
        raise InvalidInput(_NOT_A_NUMBER)
    return Decimal(written.replace(",", ""))


def numbers_in(value: object) -> list[Decimal | None]:
    """One that is part of a code, as in A-1042, does not count. One that cannot be read for certain is None."""
    found = _IN_A_SENTENCE.findall(_folded(value))
    return [Decimal(each.replace(",", "")) if _NUMBER.fullmatch(each) else None for each in found]


def first_number(value: object) -> Decimal | None:
    return next(iter(numbers_in(value)), None)


def from_json(text: str | bytes) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text, parse_constant=lambda _: None, parse_float=_finite)
    except (ValueError, RecursionError):
        return None


def stored(value: object) -> Any:
    """As it will be read back, so that a run behaves alike before and after a restart."""
    if len(written := as_json(value)) > 4 * LONGEST:
        raise TooLarge(TOO_LONG)
    return from_json(written)


def _finite(written: str) -> float | None:
    return number if abs(number := float(written)) != float("inf") else None


def _folded(value: object) -> str:
    # A full-width comma parts clauses, and must not become one that parts thousands.
    return unicodedata.normalize("NFKC", as_text(value).replace("，", "、")).replace("−", "-")


def _plain(value: object) -> int | float | None:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return None

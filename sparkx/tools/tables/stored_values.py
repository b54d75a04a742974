"""What a workbook's cell holds, not what its format shows: 0.4 may be shown as 0."""

import re
from decimal import Decimal
from functools import lru_cache

from sparkx.ingest.parsers.number_formats import shown
from sparkx.tools.tables.figures import CURRENCY

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|general', re.I)
_CODE = re.compile(r"00[-0 ]*")


def stored_value(value: float, code: str, *, from_1904: bool = False) -> str:
    kept_format, unit = _meaning(code)
    if kept_format:
        return shown(value, kept_format, from_1904=from_1904).removesuffix(" 00:00:00")
    plain = shown(value, "")
    return f"{Decimal(plain).scaleb(2):f}%" if unit == "%" else unit + plain


@lru_cache(maxsize=1024)
def _meaning(code: str) -> tuple[str, str]:
    """The format to write a date, a time or a padded id in, and otherwise the unit."""
    bare = _LITERAL.sub("", code).lower()
    if re.search("[yd]|mmm", bare):
        return "yyyy-mm-dd hh:mm:ss", ""
    if re.search("[hms]", bare) or _CODE.fullmatch(bare):
        return code, ""
    currency = re.search(CURRENCY, code.replace("[$", "[").replace("￥", "¥"))
    return "", "%" if "%" in bare else currency[0] if currency else ""

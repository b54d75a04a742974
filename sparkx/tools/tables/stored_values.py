"""Has the workbook readers give what a cell holds, not what its format shows: 0.4 may be shown as 0."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache
from importlib import import_module

from sparkx.ingest.parsers.number_formats import shown
from sparkx.tools.tables.figures import CURRENCY

_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|general', re.I)
_CODE = re.compile(r"00[-0 ]*")


@contextmanager
def stored_values() -> Iterator[None]:
    """It changes the readers for the whole process, so it belongs in a child that does one thing at a time."""
    readers = [vars(import_module(f"sparkx.ingest.parsers.{name}")) for name in ("xlsx", "xls")]
    for reader in readers:
        reader["shown"] = _stored
    try:
        yield
    finally:
        for reader in readers:
            reader["shown"] = shown


def _stored(value: float, code: str, *, from_1904: bool = False) -> str:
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

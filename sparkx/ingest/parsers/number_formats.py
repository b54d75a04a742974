"""A spreadsheet's number as its format shows it. Built-in dates depend on the locale, so they become ISO."""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from math import isfinite

BUILT_IN = (
    {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 48: "0.0E+00"}
    | {18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "yyyy-mm-dd hh:mm"}
    | {32: "h:mm", 33: "h:mm:ss", 45: "mm:ss", 46: "[h]:mm:ss", 47: "mm:ss"}
    | dict.fromkeys((14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 52, 53, 54, 57, 58), "yyyy-mm-dd")
    | dict.fromkeys((34, 35, 55, 56), "h:mm")
    | dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0;(#,##0)")
    | dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00;(#,##0.00)")
)

_TOKEN = re.compile(
    r'"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|上午/下午|a{3,4}|y+|m+|d+|h+|s+(?:\.0+)?|\.?[0#?][0#?,.]*(?:e[+-]0+)?|.',
    re.I | re.S,
)
_DATE_PART = re.compile(r"y+|m+|d+|h+|s+(?:\.0+)?|a{3,4}|\[(?:h+|m+|s+)]", re.I)
_DIGITS = re.compile(r"\.?[0#?]")
_HALF_DAYS = {"am/pm": ("AM", "PM"), "上午/下午": ("上午", "下午")}
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(value: float, code: str, *, from_1904: bool = False) -> str:
    """Formats with conditions or fractions give the plain number."""
    if not isfinite(value) or code.lower() in ("", "general", "@") or re.search(r"\[[<>=]|\?/", code):
        return _general(value)
    sections = _sections(code)
    index = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
    tokens = sections[index]
    if any(map(_DATE_PART.fullmatch, tokens)):
        try:
            return _date(value, tokens, from_1904) if value >= 0 else _general(value)
        except OverflowError:
            return _general(value)
    text = _number(abs(value), tokens)
    # A negative number that only its colour marks would lose its sign.
    return f"-{text}" if value < 0 and not (index and re.search(r"[-(−▲△]", text)) else text


def _general(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.strip('"').removeprefix("\\")


def _number(value: float, tokens: list[str]) -> str:
    value *= 100 ** tokens.count("%")
    patterns = [token for token in tokens if _DIGITS.match(token)]
    digits = iter([_digits(value, patterns[0])] if len(patterns) == 1 else _digit_groups(value, patterns))
    return "".join(
        next(digits)
        if _DIGITS.match(token)
        else _general(value)
        if token.lower() in ("general", "@")
        else _literal(token)
        for token in tokens
    ).strip()


def _digits(value: float, pattern: str) -> str:
    mantissa, scientific, _ = pattern.lower().partition("e")
    trimmed = mantissa.rstrip(",")
    whole, _, fraction = trimmed.partition(".")
    if scientific:
        return f"{value:.{len(fraction)}E}"
    if not value and "0" not in pattern and "?" in pattern:
        return ""
    exact = Decimal(f"{value / 1000 ** (len(mantissa) - len(trimmed)):.15g}")
    rounded = _WIDE.quantize(exact, Decimal(1).scaleb(-len(fraction)))
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _digit_groups(value: float, patterns: list[str]) -> list[str]:
    """As in the telephone format 000-0000: the groups are filled from the right."""
    rest, groups = f"{value:.0f}", []
    for pattern in reversed(patterns[1:]):
        groups.append(rest[-len(pattern) :].zfill(pattern.count("0")))
        rest = rest[: -len(pattern)]
    return [rest.zfill(patterns[0].count("0")), *reversed(groups)] if patterns else []


def _date(value: float, tokens: list[str], from_1904: bool) -> str:
    # Excel counts a 29 February 1900.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if value < 60 else 30)
    seconds = round(value * 86400)
    moment = epoch + timedelta(seconds=seconds)
    kinds = {index: token.lower().lstrip("[")[0] for index, token in enumerate(tokens) if _DATE_PART.fullmatch(token)}
    order = ["", *kinds.values(), ""]
    minutes = {index for at, index in enumerate(kinds) if order[at] == "h" or order[at + 2] == "s"}
    hour = (moment.hour % 12 or 12) if any(token.lower() in _HALF_DAYS for token in tokens) else moment.hour
    parts = []
    for index, token in enumerate(tokens):
        if token.lower() in _HALF_DAYS:
            parts.append(_HALF_DAYS[token.lower()][moment.hour >= 12])
        elif index not in kinds:
            parts.append(_literal(token).replace("@", ""))
        elif token.startswith("["):
            parts.append(str(seconds // {"h": 3600, "m": 60, "s": 1}[kinds[index]]))
        else:
            parts.append(_date_part(token.lower(), moment, hour, is_minute=index in minutes))
    return "".join(parts).strip()


def _date_part(token: str, moment: datetime, hour: int, *, is_minute: bool) -> str:
    kind, length = token[0], len(token)
    if kind == "y":
        return str(moment.year)[-2 if length < 3 else 0 :]
    if kind == "a":
        return "星期" * (length == 4) + "一二三四五六日"[moment.weekday()]
    if kind in "md" and length > 2:
        return moment.strftime("%B" if kind == "m" else "%A")[: 3 if length == 3 else None]
    number = {"m": moment.minute if is_minute else moment.month, "d": moment.day, "h": hour, "s": moment.second}[kind]
    return str(number).zfill(min(length, 2))

"""Dates as people write them in cells."""

import re
from datetime import datetime

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_TIME = r"(?:[ T]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)? ?(?P<half>[ap]m)?Z?)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(form + _TIME, re.I)
    for form in (
        r"(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?) ?[日号]?",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"(?P<first>\d\d?)(?:/|-(?=\d\d?-\d{{4}}))(?P<next>\d\d?)[-/]{_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[- ](?P<month>[a-z]{{3,9}})\.?,?[- ]{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? {_YEAR}",
    )
]
# Spreadsheet programs read 29 as 2029 and 30 as 1930.
_CENTURY_TURNS = 30


def moment(text: str, *, day_first: bool) -> datetime | None:
    """`day_first` decides only what 01/02/2024 is."""
    found = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if not found:
        return None
    parts = found.groupdict("0")
    if "first" in parts:
        parts["day"], parts["month"] = (parts["first"], parts["next"])[:: 1 if day_first else -1]
    year, hour = int(parts["year"]), int(parts["hour"])
    if len(parts["year"]) == 2:
        year += 2000 if year < _CENTURY_TURNS else 1900
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    try:
        return datetime(
            year, _month(parts["month"]), int(parts["day"]), hour, int(parts["minute"]), int(parts["second"])
        )
    except ValueError:
        return None


def _month(text: str) -> int:
    if text.isdecimal():
        return int(text)
    return next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(text.lower())), 0)

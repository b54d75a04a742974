"""Gives a column of cells its SQL type. Whatever was assumed or could not be read is said in a note."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import time
from itertools import islice

from sparkx.tools.tables.dates import moment
from sparkx.tools.tables.figures import Figure, Mark, figure

_BLANK = re.compile(r"[-–—/?]*|n/?a|null|none|nan|无|暂无|[$€£¥￥] ?-", re.I)
# With a leading zero, or too long to be an amount, as a card's or an identity number is.
_CODE = re.compile(r"'?(?:0\d+|\d{16,}X?|\+\d{10,})")
_DATE_NAME = re.compile(r"(?<![a-z])date(?![a-z])|日期", re.I)
# From 1954 to 2064, as a spreadsheet counts days.
_DAY_NUMBERS = range(20_000, 60_000)
_SAMPLE = 2000
_EXAMPLES = 3
_EXACT_PLACES = 8
_EXACT_DIGITS = 18


@dataclass(frozen=True)
class Column:
    """`values` are as SQL casts them to `type`, and empty for NULL."""

    name: str
    type: str
    values: Sequence[str]
    notes: Sequence[str] = ()


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def decimal_mark(texts: Iterable[str]) -> Mark | None:
    """None where no cell tells, as 1.234 and 1,234 do not."""
    sample = list(islice((text for text in texts if "," in text or "." in text), _SAMPLE))
    lead = sum(bool(figure(text, ".")) - bool(figure(text, ",")) for text in sample)
    return "." if lead > 0 else "," if lead < 0 else None


def typed(name: str, cells: Sequence[str], usual_mark: Mark | None) -> list[Column]:
    """The column, and after it the cells as they were written if its type cannot hold all that they say."""
    counts = Counter(cells)
    filled = {text: count for text, count in counts.items() if not _BLANK.fullmatch(text)}
    as_text = Column(name, "VARCHAR", cells)
    if not filled or any(map(_CODE.fullmatch, filled)):
        return [as_text]
    return _numbers(as_text, filled, usual_mark) or _dates(as_text, filled) or [as_text]


def _numbers(column: Column, filled: Mapping[str, int], usual_mark: Mark | None) -> list[Column]:
    known_mark = decimal_mark(filled) or usual_mark
    mark = known_mark or "."
    figures = {text: found for text in filled if (found := figure(text, mark))}
    if not _are_most(figures, filled):
        return []
    values = {text: f"{found.value:f}" for text, found in figures.items()}
    notes = []
    if not known_mark and (unsure := next((text for text in figures if "," in text or "." in text), None)):
        notes.append(f"{quoted(column.name)}: {unsure} was read as {values[unsure]}, with a point as the decimal mark.")
    if _DATE_NAME.search(column.name) and all(int(found.value) in _DAY_NUMBERS for found in figures.values()):
        notes.append(f"{quoted(column.name)} seems to count days: add it, as an INTEGER, to DATE '1899-12-30'.")
    units = sorted({found.unit for found in figures.values()} - {""})
    if "%" in units:
        notes.append(f"{quoted(column.name)} holds fractions: 15% is 0.15.")
    elif len(units) == 1:
        notes.append(f"{quoted(column.name)} is in {units[0]}.")
    columns = _converted(column, _number_type(values.values()), values, filled, notes)
    return [*columns, _units(column, figures, units)] if len(units) > 1 else columns


def _units(column: Column, figures: Mapping[str, Figure], units: Sequence[str]) -> Column:
    name = f"{column.name} (unit)"
    note = f"{quoted(column.name)} mixes {' and '.join(units)}. Group by {quoted(name)} before adding it up."
    return Column(name, "VARCHAR", [figures[text].unit if text in figures else "" for text in column.values], [note])


def _number_type(values: Iterable[str]) -> str:
    """Decimals add up exactly. Only long fractions, which formulas leave, are floating point."""
    parts = [value.partition(".") for value in values]
    digits, places = max(len(part[0]) for part in parts), max(len(part[2]) for part in parts)
    if digits > _EXACT_DIGITS or places > _EXACT_PLACES:
        return "DOUBLE"
    return f"DECIMAL(38,{places})" if places else "BIGINT"


def _dates(column: Column, filled: Mapping[str, int]) -> list[Column]:
    if not any(moment(text, day_first=order) for text in islice(filled, _SAMPLE) for order in (True, False)):
        return []
    readings = [{text: found for text in filled if (found := moment(text, day_first=order))} for order in (True, False)]
    moments = max(readings, key=len)
    if not _are_most(moments, filled):
        return []
    if len(readings[0]) == len(readings[1]) and readings[0] != readings[1]:
        unsure = next(text for text in moments if moments[text] != readings[1].get(text))
        note = f"{quoted(column.name)} is text: {unsure} may be day/month or month/day. Ask which, then use strptime."
        return [replace(column, notes=[note])]
    has_times = any(each.time() != time() for each in moments.values())
    values = {text: str(each if has_times else each.date()) for text, each in moments.items()}
    return _converted(column, "TIMESTAMP" if has_times else "DATE", values, filled, [])


def _are_most(read: Iterable[str], filled: Mapping[str, int]) -> bool:
    return 2 * sum(filled[text] for text in read) > sum(filled.values())


def _converted(
    column: Column, kind: str, values: Mapping[str, str], filled: Mapping[str, int], notes: Sequence[str]
) -> list[Column]:
    converted = Column(column.name, kind, [values.get(text, "") for text in column.values], notes)
    strays = [text for text in filled if text not in values]
    if not strays:
        return [converted]
    name, examples = f"{column.name} (text)", ", ".join(repr(text[:40]) for text in strays[:_EXAMPLES])
    note = (
        f"{quoted(column.name)} is NULL in {sum(filled[text] for text in strays):,} of its rows, which hold other"
        f" text, such as {examples}. {quoted(name)} has the cells as written."
    )
    return [converted, replace(column, name=name, notes=[note])]

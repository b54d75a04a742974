"""Finds the rows that are not data: totals, which a sum would count twice, units, and the notes under a table."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from decimal import Decimal

from sparkx.tools.tables.figures import CURRENCY, Mark, figure

Cells = Sequence[str]

_ASIDE = r"(?: ?[(（].*[)）])? ?[:：]?"
_CHINESE = r"[合总總小共累] ?[计計]|总 ?合 ?计|汇 ?总|总额|总和|总数"
# Nothing else is called so, whereas Total is also a company.
_SURELY = re.compile(rf"(?:grand ?total|sub-? ?total|[合总總小] ?[计計]){_ASIDE}", re.I)
_LIKELY = re.compile(rf"(?:totals?|sum|average|mean|平均值?|{_CHINESE}){_ASIDE}", re.I)
_PERHAPS = re.compile(rf"\b(?:sub)?totals?\b|\bsum\b|{_CHINESE}", re.I)
_NOTE = re.compile(r"[*※].*|\D{1,20}[:：].*|.{60,}")
_UNIT = re.compile(rf"[(（\[]\D{{1,20}}[)）\]]|{CURRENCY}|[%‰件个吨]|[千万亿]元|pcs|[km]?[gm]")
_LONGEST_LABEL = 60
_MOST_NOTES = 10
_ROUNDING = Decimal("0.011")
# A running sum this many times too large will not come back.
_HOPELESS = 10


def rows_to_leave_out(rows: Sequence[Cells], mark: Mark) -> list[int]:
    """Their indexes. A row that is merely named like a total stays, unless its figures or its blanks bear that out."""
    end = _end_of_figures(rows, mark)
    totals: set[int] = set()
    for index, row in enumerate(rows[:end]):
        is_last = index == end - 1
        if index and (is_last or _label(row)) and _is_total(rows, index, totals, mark, is_last=is_last):
            totals.add(index)
    return [*sorted(totals), *(at for at in range(end, len(rows)) if end - 1 in totals or _is_note(rows[at]))]


def gives_units(rows: Sequence[Cells], mark: Mark) -> bool:
    """Whether the first row, such as ",kg,EUR", only names the units of the figures under it."""
    cells = [(text, below) for text, below in zip(*rows[:2], strict=True) if text.strip("-—")] if len(rows) > 1 else []
    return any(figure(below, mark) for _, below in cells) and all(_UNIT.fullmatch(text) for text, _ in cells)


def _end_of_figures(rows: Sequence[Cells], mark: Mark) -> int:
    closing = range(len(rows), max(0, len(rows) - _MOST_NOTES), -1)
    return next((end for end in closing if any(figure(text, mark) for text in rows[end - 1])), len(rows))


def _is_note(row: Cells) -> bool:
    return len(row) > 2 and not any(row[1:]) and bool(_NOTE.fullmatch(row[0]))


def _label(row: Cells) -> str:
    names = (text for text in row if len(text) <= _LONGEST_LABEL)
    return next((text for text in names if _PERHAPS.search(text) or _LIKELY.fullmatch(text)), "")


def _is_total(rows: Sequence[Cells], index: int, totals: Set[int], mark: Mark, *, is_last: bool) -> bool:
    row, label = rows[index], _label(rows[index])
    words = {text for text in row if text.strip("-—/") and not figure(text, mark)}
    if not label:
        has_names = any(text and not figure(text, mark) for text in rows[0])
        return has_names and not words and _adds_up(rows, index, totals, mark, least=2)
    if _SURELY.fullmatch(label) and (is_last or label == next(filter(None, row)) or words == {label}):
        return True
    # Where data has a name, a date or a number, a total has a blank.
    is_sparse = any(upper and not text.strip("-—/") for upper, text in zip(rows[0], row, strict=True))
    if words != {label}:
        return is_sparse and _adds_up(rows, index, totals, mark, least=2)
    if is_last and _LIKELY.fullmatch(label) and (is_sparse or not any(label in above for above in rows[:index])):
        return True
    return _adds_up(rows, index, totals, mark, least=1 if is_sparse else 2)


def _adds_up(rows: Sequence[Cells], index: int, totals: Set[int], mark: Mark, *, least: int) -> bool:
    """Whether half of its figures are sums. The others may be rates or averages."""
    stated = {at: found.value for at, text in enumerate(rows[index]) if (found := figure(text, mark)) and found.value}
    sums = sum(_is_sum(wanted, _upwards(rows, index, at, totals, mark), least) for at, wanted in stated.items())
    return 0 < len(stated) <= 2 * sums


def _upwards(rows: Sequence[Cells], index: int, column: int, totals: Set[int], mark: Mark) -> Iterator[Decimal | None]:
    """The figures above a cell, with None wherever a sum may have begun: after a total, and at the top."""
    for at in range(index - 1, -1, -1):
        if at in totals:
            yield None
        elif found := figure(rows[at][column], mark):
            yield found.value
    yield None


def _is_sum(wanted: Decimal, values: Iterable[Decimal | None], least: int) -> bool:
    running, count = Decimal(0), 0
    for value in values:
        if value is not None:
            running, count = running + value, count + 1
        elif count >= least and abs(running - wanted) < _ROUNDING:
            return True
        if abs(running) > _HOPELESS * abs(wanted):
            break
    return False

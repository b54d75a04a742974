"""Finds the rows that are not data: totals, which a sum would count twice, and the notes under a table."""

import re
from collections.abc import Sequence
from decimal import Decimal

from sparkx.tools.tables.figures import Mark, figure

Cells = Sequence[str]

_ASIDE = r"(?: ?[(（].*[)）])? ?[:：]?"
_CHINESE = r"[合总總小共累] ?[计計]|总 ?合 ?计|汇 ?总|总额|总和|总数"
# Nothing else is called so, whereas Total is also a company.
_SURELY = re.compile(rf"(?:grand ?total|sub-? ?total|[合总總小] ?[计計]){_ASIDE}", re.I)
_LIKELY = re.compile(rf"(?:totals?|sum|average|mean|平均值?|{_CHINESE}){_ASIDE}", re.I)
_PERHAPS = re.compile(rf"\b(?:sub)?totals?\b|\bsum\b|{_CHINESE}", re.I)
_NOTE = re.compile(r"[*※].*|\D{1,20}[:：].*|.{60,}")
_LONGEST_LABEL = 60
_MOST_NOTES = 10
_ROUNDING = Decimal("0.011")


def rows_to_leave_out(rows: Sequence[Cells], mark: Mark) -> list[int]:
    """Their indexes. A row that is merely named like a total stays, unless its figures or its blanks bear that out."""
    end = _end_of_figures(rows, mark)
    totals: list[int] = []
    for index, row in enumerate(rows[:end]):
        is_last = index == end - 1
        if index and (is_last or _label(row)) and _is_total(rows, index, totals, mark, is_last=is_last):
            totals.append(index)
    if totals and totals[-1] == end - 1:
        return [*totals, *range(end, len(rows))]
    return [*totals, *(index for index in range(end, len(rows)) if _is_note(rows[index]))]


def _end_of_figures(rows: Sequence[Cells], mark: Mark) -> int:
    closing = range(len(rows), max(0, len(rows) - _MOST_NOTES), -1)
    return next((end for end in closing if any(figure(text, mark) for text in rows[end - 1])), len(rows))


def _is_note(row: Cells) -> bool:
    return len(row) > 2 and not any(row[1:]) and bool(_NOTE.fullmatch(row[0]))


def _label(row: Cells) -> str:
    names = (text for text in row if len(text) <= _LONGEST_LABEL)
    return next((text for text in names if _PERHAPS.search(text) or _LIKELY.fullmatch(text)), "")


def _is_total(rows: Sequence[Cells], index: int, totals: Sequence[int], mark: Mark, *, is_last: bool) -> bool:
    row, label = rows[index], _label(rows[index])
    words = {text for text in row if text.strip("-—/") and not figure(text, mark)}
    if _SURELY.fullmatch(label) and (is_last or label == next(filter(None, row)) or words == {label}):
        return True
    # Where data has a name, a date or a number, a total has a blank.
    is_sparse = any(upper and not text.strip("-—/") for upper, text in zip(rows[0], row, strict=True))
    if not label:
        has_names = any(text and not figure(text, mark) for text in rows[0])
        return has_names and not words and index > 1 and _adds_up(rows, index, totals, mark)
    if is_last and words == {label} and is_sparse and (_LIKELY.fullmatch(label) or totals):
        return True
    if is_last and words == {label} and _LIKELY.fullmatch(label) and not _is_named_before(rows, index, totals, label):
        return True
    return (is_sparse or words == {label}) and _adds_up(rows, index, totals, mark, least=1 if is_sparse else 2)


def _is_named_before(rows: Sequence[Cells], index: int, totals: Sequence[int], label: str) -> bool:
    left_out = set(totals)
    return any(label in row for at, row in enumerate(rows[:index]) if at not in left_out)


def _adds_up(rows: Sequence[Cells], index: int, totals: Sequence[int], mark: Mark, least: int = 2) -> bool:
    """Whether one of its figures is the sum of the rows since an earlier total, or of all before it."""
    stated = {column: found.value for column, text in enumerate(rows[index]) if (found := figure(text, mark))}
    left_out = set(totals)
    for column, wanted in stated.items():
        running, count = Decimal(0), 0
        for at in range(index - 1, -1, -1):
            if at not in left_out and (found := figure(rows[at][column], mark)):
                running, count = running + found.value, count + 1
            is_boundary = at == 0 or at - 1 in left_out
            if wanted and is_boundary and count >= least and abs(running - wanted) < _ROUNDING:
                return True
            if abs(running) > 10 * abs(wanted):
                break
    return False

"""Find the tables, titles and notes in the rows of a sheet."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from sparkx.core.content import Block, Place
from sparkx.ingest.parsers import prose

_FIGURE = re.compile(r"[-+(]?[$€£¥￥]? ?\d[\d\s.,:/%)年月日TZeE+-]*[$€£元]?")
_YEAR = re.compile(r"(?:19|20)\d\d年?")
_LOOK_AHEAD = 20
_DEEPEST_HEADER = 4
_LONGEST_NAME = 60


@dataclass(slots=True)
class Row:
    """Only the cells that hold text are kept, so that a far cell costs no more than a near one.

    `spanned` are the columns that continue a cell merged sideways, and `inherited` those that continue one from above.
    """

    number: int
    columns: tuple[int, ...]
    texts: tuple[str, ...]
    spanned: frozenset[int] = frozenset()
    inherited: frozenset[int] = frozenset()

    def cells(self) -> dict[int, str]:
        return dict(zip(self.columns, self.texts, strict=True))

    def own_cells(self) -> dict[int, str]:
        return {column: text for column, text in self.cells().items() if column not in self.spanned}

    def figures(self) -> dict[int, str]:
        return {column: text for column, text in self.cells().items() if _FIGURE.fullmatch(text)}

    @property
    def is_line(self) -> bool:
        return len(self.columns) - len(self.spanned) == 1


def blocks_of(rows: list[Row], sheet: str | None) -> Iterator[Block]:
    for side in _side_by_side(rows):
        for part in _one_under_another(side):
            yield from _part_blocks(part, sheet)


def _used_columns(rows: Iterable[Row]) -> list[int]:
    return sorted({column for shape in {row.columns for row in rows} for column in shape})


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """An empty column parts two tables only if they differ in length: otherwise it may be a spacer within one."""
    used = _used_columns(rows)
    gaps = [right for left, right in pairwise(used[1:-1]) if right > left + 1]
    for gap in gaps[:_LOOK_AHEAD]:
        left, right = _cut(rows, range(gap)), _cut(rows, range(gap, used[-1] + 1))
        full = [[row.number for row in side if not row.is_line] for side in (left, right)]
        if min(map(len, full)) > 1 and full[0] != full[1] and all(b - a == 1 for a, b in pairwise(full[1])):
            yield left
            rows = right
    yield rows


def _cut(rows: list[Row], columns: range) -> list[Row]:
    kept = ((row, {column: text for column, text in row.cells().items() if column in columns}) for row in rows)
    return [
        Row(row.number, tuple(cells), tuple(cells.values()), row.spanned.intersection(cells), row.inherited)
        for row, cells in kept
        if not row.spanned.issuperset(cells)
    ]


def _one_under_another(rows: list[Row]) -> Iterator[list[Row]]:
    """People leave empty rows inside a table too, so a new one starts only where a new header follows."""
    start = 0
    last_full: Row | None = None
    for index, row in enumerate(rows):
        if last_full and (row.number > rows[index - 1].number + 1 or (row.is_line and row.spanned)):
            ahead = rows[index : index + _LOOK_AHEAD]
            if _starts_table(ahead, rows[start : min(index, start + _LOOK_AHEAD)], last_full):
                yield rows[start:index]
                start, last_full = index, None
        if not row.is_line:
            last_full = row
    yield rows[start:]


def _starts_table(ahead: list[Row], opening: list[Row], last: Row) -> bool:
    full = [row for row in ahead if not row.is_line]
    if not full:
        return True
    header = full[0]
    figures = {column for column, text in header.figures().items() if not _YEAR.fullmatch(text)}
    if len(full) < 2 or figures or max(map(len, header.texts)) > _LONGEST_NAME:
        return False
    before = [row for row in opening if not row.is_line]
    if ahead[0] is header and any(row.texts == header.texts for row in before):
        return False
    words = set(header.columns) - header.figures().keys()
    over_figures = words & full[1].figures().keys()
    if header.spanned or (over_figures and over_figures == full[1].figures().keys()) or len(before) < 2:
        return bool(header.spanned or over_figures) and len(before) > 1
    if words >= last.figures().keys() > set() and not full[1].figures():
        return True
    same_shape = any(row.columns == header.columns for row in (*before, last))
    return (not same_shape and header.columns == full[1].columns) or (ahead[0].is_line and not ahead[0].spanned)


def _part_blocks(rows: list[Row], sheet: str | None) -> Iterator[Block]:
    start = _header_index(rows)
    for index, row in enumerate(rows[:start]):
        text = " ".join(text for column, text in row.own_cells().items() if column not in row.inherited)
        is_title = not index and start < len(rows) and row.is_line and _could_be_title(text)
        yield Block(
            "heading" if is_title else "paragraph", text, 2 * is_title, place=Place(sheet=sheet, row=row.number)
        )
    if start < len(rows):
        yield _table(rows[start:], sheet)


def _could_be_title(text: str) -> bool:
    return prose.could_be_heading(text) and not text.startswith(("#", "http"))


def _header_index(rows: list[Row]) -> int:
    """Titles and notes such as "Exported: 1 May" fill few of the columns."""
    first = next((index for index, row in enumerate(rows) if not row.is_line), None)
    if first is None:
        return 0 if len(rows) > _LOOK_AHEAD and len(rows[0].texts[0]) <= _LONGEST_NAME else len(rows)
    opening = rows[first : first + _LOOK_AHEAD]
    widest = max(len(row.columns) for row in opening if not row.is_line)
    for index, row in enumerate(opening):
        labelled = row.texts[0].endswith((":", "：")) or (len(row.columns) == 2 < widest and bool(row.figures()))
        if not row.is_line and not labelled and (len(row.columns) * 2 > widest or row.spanned):
            return first + index - (index > 0 and _names_groups(opening[index - 1], row))
    return first


def _names_groups(upper: Row, lower: Row) -> bool:
    """Whether a row such as "Staff,,Pay," stands over a full header."""
    if upper.is_line or upper.figures() or lower.figures() or upper.number + 1 != lower.number:
        return False
    has_label = any(":" in text or "：" in text for text in upper.texts)
    spread = all(right > left + 1 for left, right in pairwise(upper.columns))
    return (
        spread and not has_label and upper.columns[-1] < lower.columns[-1] and set(upper.columns) < set(lower.columns)
    )


def _table(rows: list[Row], sheet: str | None) -> Block:
    columns = _used_columns(rows)
    depth = _header_depth(rows)
    names = [_spread(row, columns) for row in rows[: depth - 1]] + [rows[depth - 1].cells()] if depth else []
    header = tuple(" ".join(dict.fromkeys(cells[column] for cells in names if column in cells)) for column in columns)
    repeats = {row.texts for row in rows[:depth] if not row.is_line}
    body = [row for row in rows[depth:] if row.texts not in repeats]
    texts = [row.texts if len(row.texts) == len(columns) and not row.spanned else _dense(row, columns) for row in body]
    numbers = (rows[0].number, *(row.number for row in body))
    return Block("table", rows=(header, *texts), place=Place(sheet=sheet, row=rows[0].number), row_numbers=numbers)


def _dense(row: Row, columns: list[int]) -> tuple[str, ...]:
    """A value merged sideways is written once, since a repeated figure would read as several."""
    cells = row.own_cells()
    return tuple(cells.get(column, "") for column in columns)


def _spread(row: Row, columns: list[int]) -> dict[int, str]:
    """Where merges are lost, as in CSV, an upper name stands over the blanks to its right."""
    cells = row.cells()
    if not row.spanned:
        for left, column in pairwise(columns):
            if left in cells:
                cells.setdefault(column, cells[left])
    return cells


def _header_depth(rows: list[Row]) -> int:
    if len(rows) > 1 and _is_data(rows[0], rows[1]):
        return 0
    depth = 1
    while depth < min(_DEEPEST_HEADER, len(rows) - 1):
        above, row = rows[depth - 1], rows[depth]
        named = all(map(_YEAR.fullmatch, row.figures().values())) and not row.is_line
        divides = bool(above.spanned.intersection(row.columns) - row.spanned)
        fills_blanks = row.columns[0] > above.columns[0] and not set(row.columns) <= set(above.columns)
        has_figures_below = any(below.figures() for below in rows[depth + 1 : depth + 3])
        is_lower = named and (divides or fills_blanks or _names_groups(above, row)) and has_figures_below
        if not (is_lower or (divides and row.inherited)):
            break
        depth += 1
    return depth


def _is_data(row: Row, following: Row) -> bool:
    """A first row with figures is no header, unless they are years or a rising series such as months."""
    figures = list(row.figures().values())
    is_series = len(figures) > 2 and figures == sorted(figures, key=lambda text: (len(text), text))
    is_header = all(map(_YEAR.fullmatch, figures)) or is_series
    return not is_header and row.figures().keys() == following.figures().keys()

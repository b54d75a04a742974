"""Turn a grid with merged cells into plain rows, each of which can be read alone under the header."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from sparkx.core.content import Block, Box, Place

_LONGEST_REPEATED = 60
_DEEPEST_HEADER = 3


@dataclass(eq=False, slots=True)
class GridCell:
    """A merged cell is one object that stands at every position it covers."""

    text: str
    box: Box | None = None

    def cover(self, box: Box) -> None:
        self.box = _around([box, self.box or box])


Grid = list[list[GridCell]]


def table_blocks(grid: Grid, page: int | None = None) -> Iterator[Block]:
    """A row that is one cell across the table is a caption or a note. Where new columns follow, so does a new table."""
    for part in _parts([row for row in grid if any(cell.text for cell in row)]):
        place = Place(page, _around([cell.box for row in part for cell in row if cell.box]))
        if len(part) == 1:
            yield Block("paragraph", " | ".join(filter(None, _row_texts(part[0], []))), place=place)
            continue
        depth = _header_depth(part)
        width = min(map(len, part[:depth]))
        header = tuple(" ".join(dict.fromkeys(row[column].text for row in part[:depth])) for column in range(width))
        body = [_row_texts(row, above) for above, row in zip(part[depth - 1 :], part[depth:], strict=False)]
        yield Block("table", rows=_without_spare_columns([header, *body]), place=place)


def _is_banner(row: list[GridCell]) -> bool:
    return all(cell is row[0] for cell in row)


def _borders(row: list[GridCell]) -> set[int]:
    return {column for column in range(1, len(row)) if row[column] is not row[column - 1]}


def _parts(grid: Grid) -> Iterator[Grid]:
    runs = [(banner, list(rows)) for banner, rows in groupby(grid, _is_banner)]
    held: Grid = []
    for index, (banner, rows) in enumerate(runs):
        if not banner or (held and index + 1 < len(runs) and _borders(held[-1]) == _borders(runs[index + 1][1][0])):
            held += rows
        else:
            yield from ([held] if held else []) + [[row] for row in rows]
            held = []
    if held:
        yield held


def _header_depth(rows: Grid) -> int:
    """A header goes on to the next row where that row divides one of its cells and shares another, or a blank."""
    depth = 1
    while depth < min(_DEEPEST_HEADER, len(rows) - 1):
        above, row = rows[depth - 1], rows[depth]
        shares = any(cell is upper or not upper.text for cell, upper in zip(row, above, strict=False))
        if not (shares and len(row) == len(above) and _borders(row) - _borders(above)):
            break
        depth += 1
    return depth


def _row_texts(row: list[GridCell], above: list[GridCell]) -> tuple[str, ...]:
    """A cell merged downwards is repeated in each row unless it is long. One merged sideways is written once."""
    return tuple(
        ""
        if (column and cell is row[column - 1]) or (len(cell.text) > _LONGEST_REPEATED and cell in above)
        else cell.text
        for column, cell in enumerate(row)
    )


def _without_spare_columns(rows: list[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    """Drop the columns that only continue a merged cell."""
    header, *body = rows
    spare = {
        column
        for column in range(1, len(header))
        if header[column] == header[column - 1] and not any(row[column] for row in body if column < len(row))
    }
    return tuple(tuple(cell for column, cell in enumerate(row) if column not in spare) for row in rows)


def _around(boxes: list[Box]) -> Box | None:
    if not boxes:
        return None
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)

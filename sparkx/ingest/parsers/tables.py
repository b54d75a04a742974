"""Turn a grid with merged cells into plain rows, each of which can be read alone under the header."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from sparkx.core.content import Block, Box, Place

_LONGEST_REPEATED = 60
_LONGEST_HEADER = 120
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
    rows = [row for row in grid if any(cell.text for cell in row)]
    for part in (part for between_notes in _parts(rows) for part in _at_new_headers(between_notes)):
        place = Place(page, _around([cell.box for row in part for cell in row if cell.box]))
        if len(part) == 1 and _is_banner(part[0]):
            yield Block("paragraph", part[0][0].text, place=place)
            continue
        depth = _header_depth(part)
        stacked = (dict.fromkeys(cell.text for cell in column) for column in zip(*part[:depth], strict=False))
        header = tuple(" ".join(texts) for texts in stacked) or ("",) * len(part[0])
        body = [_row_texts(row, above) for above, row in list(zip([[], *part], part, strict=False))[depth:]]
        yield Block("table", rows=_without_spare_columns([header, *body]), place=place)


def flattened(block: Block) -> str:
    """The text of a block inside a cell. A table there keeps its rows apart."""
    return "; ".join(", ".join(filter(None, row)) for row in block.rows) if block.rows else block.text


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


def _at_new_headers(rows: Grid) -> Iterator[Grid]:
    """Financial tables name new columns half-way down, in a row with words where the others have numbers."""
    start = 0
    for index in range(2, len(rows) - 1):
        corner, *names = rows[index]
        is_header = not corner.text and not rows[0][0].text and all(_has_words(cell) for cell in names)
        if is_header and index > start + 1 and not any(map(_has_words, rows[index + 1][1:])):
            yield rows[start:index]
            start = index
    yield rows[start:]


def _has_words(cell: GridCell) -> bool:
    return any(map(str.isalpha, cell.text))


def _header_depth(rows: Grid) -> int:
    """A header goes on to the next row where that row divides one of its cells and shares another, or a blank."""
    if any(len(cell.text) > _LONGEST_HEADER for cell in rows[0]) and len(rows) > 1:
        return 0
    depth = 1
    while depth < min(_DEEPEST_HEADER, len(rows) - 1):
        above, row = rows[depth - 1], rows[depth]
        shares = any(cell is upper or not upper.text for cell, upper in zip(row, above, strict=False))
        if not (shares and len(row) == len(above) and _borders(row) - _borders(above)):
            break
        if depth > 1 and _recurs(row, rows[depth + 1 :]):
            break
        depth += 1
    return depth


def _recurs(row: list[GridCell], below: Grid) -> bool:
    """Values come again further down their columns, and names do not."""
    pairs = (pair for other in below for pair in zip(row, other, strict=False))
    return any(cell.text and cell.text == lower.text and cell is not lower for cell, lower in pairs)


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

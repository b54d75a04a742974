"""Tables with no lines between their columns, which show only by how their text lines up."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.pdf.geometry import Frame, Line, around
from sparkx.ingest.parsers.pdf.ruled_tables import Table
from sparkx.ingest.parsers.tables import Grid, GridCell

_Span = tuple[float, float]

# In multiples of the size of the type.
_COLUMN_GAP = 0.9
_WRAP_GAP = 0.7
_WIDEST_ROW_GAP = 2.5
_MOST_LONE_LINES = 3
_CURRENCIES = ("$", "¥", "￥", "€", "£")


def with_aligned_tables(lines: list[Line], frame: Frame) -> Iterator[Line | Table]:
    rows = [_cells(line) for line in lines]
    start = 0
    while start < len(lines):
        end, columns = _extent(lines, rows, start)
        full_rows = sum(len(row) > 1 for row in rows[start:end])
        if full_rows >= 3 or (full_rows == 2 and min(map(len, rows[start:end])) >= 3):
            rect = around(line.rect for line in lines[start:end])
            grid = _grid(rows[start:end], columns)
            grid[0][0].box = frame.box(rect)
            yield Table(rect, grid)
            start = end
        else:
            yield lines[start]
            start += 1


def _cells(line: Line) -> list[Line]:
    """A bullet, a list number or a currency sign belongs to what follows it."""
    cells: list[Line] = []
    parts = line.parts(_COLUMN_GAP)
    for part in parts:
        is_marker = len(cells) == 1 and len(parts) == 2 and _is_marker(cells[0].text)
        if is_marker or (cells and cells[-1].text in _CURRENCIES):
            cells[-1] = Line(cells[-1].words + part.words)
        else:
            cells.append(part)
    return cells


def _is_marker(text: str) -> bool:
    if text.isdecimal() or len(text) > 7 or " " in text:
        return False
    is_sign = len(text) == 1 and not text.isalnum()
    return is_sign or prose.starts_paragraph(text + " ") or prose.numbering_rank(text + " x") is not None


def _extent(lines: list[Line], rows: list[list[Line]], start: int) -> tuple[int, list[_Span]]:
    """Take lines for as long as they keep the columns apart. The table ends at the last line with several cells."""
    end, kept = start, list[_Span]()
    columns: list[_Span] = []
    for index in range(start, len(lines) if len(rows[start]) > 1 else start):
        line = lines[index]
        gap = line.rect.top - lines[index - 1].rect.bottom if index > start else 0
        widened = _union([*columns, *((cell.rect.left, cell.rect.right) for cell in rows[index])])
        if len(widened) < max(len(columns), 2) or gap > _WIDEST_ROW_GAP * line.size or index - end > _MOST_LONE_LINES:
            break
        columns = widened
        if len(rows[index]) > 1 or (line.rect.left >= columns[1][0] and gap < line.size * _WRAP_GAP):
            end, kept = index + 1, columns
    return end, kept


def _union(spans: list[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for left, right in sorted(spans):
        if merged and left <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(merged[-1][1], right))
        else:
            merged.append((left, right))
    return merged


def _grid(rows: list[list[Line]], columns: list[_Span]) -> Grid:
    lefts = [left for left, _ in columns]
    texts: list[list[str]] = []
    gaps = [(lower[0].rect.top - upper[0].rect.bottom) / lower[0].size for upper, lower in pairwise(rows)]
    # Where rows are set apart, lines that are not belong to one row.
    is_padded = sum(gap > 0.9 for gap in gaps) >= 2
    for cells, gap in zip(rows, [float("inf"), *gaps], strict=True):
        placed = [(bisect_right(lefts, cell.rect.left) - 1, cell.text) for cell in cells]
        may_wrap = gap < _WRAP_GAP and (is_padded or placed[0][0] > 0)
        if not may_wrap or any(text[-1].isdigit() and texts[-1][column] for column, text in placed):
            texts.append([""] * len(columns))
        for column, text in placed:
            texts[-1][column] = prose.unwrapped([texts[-1][column], text])
    _reunite_headers(texts)
    return [[GridCell(text) for text in row] for row in texts]


def _reunite_headers(texts: list[list[str]]) -> None:
    """A header set to the left above numbers set to the right looks like a column of its own."""
    header, *body = texts
    for column in range(len(header) - 1):
        if not header[column + 1] and not any(row[column] for row in body):
            header[column], header[column + 1] = "", header[column]

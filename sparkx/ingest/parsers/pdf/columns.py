"""Reading order: divide a page into regions that are each read from top to bottom."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby

from sparkx.ingest.parsers.pdf.geometry import Line
from sparkx.ingest.parsers.pdf.ruled_tables import Table

Item = Line | Table

# In multiples of the size of the type. Table cells are mostly shorter than this, and lines of a column longer.
_PROSE_WIDTH = 10
_CLEAR_GAP = 1.5
_FEWEST_LINES = 2
_DEEPEST = 12


def regions(items: list[Item], depth: int = 0) -> Iterator[list[Item]]:
    """`items` are tables and the parts of lines between wide gaps."""
    bands = _bands(items)
    splits = [split for gutter in _gutters(items) for split in _splits(bands, gutter)] if depth < _DEEPEST else []
    if not splits:
        yield from [items] if items else []
        return
    for part in max(splits, key=lambda parts: len(parts[1]) + len(parts[2])):
        yield from regions(part, depth + 1)


def _bands(items: list[Item]) -> list[list[Item]]:
    """Slices of the page with nothing reaching from one into the next."""
    bands: list[list[Item]] = []
    bottom = float("-inf")
    for item in sorted(items, key=lambda item: item.rect.top):
        if item.rect.top >= bottom - 1:
            bands.append([])
        bands[-1].append(item)
        bottom = max(bottom, item.rect.bottom)
    return bands


def _is_prose(item: Item) -> bool:
    return isinstance(item, Line) and item.rect.width >= _PROSE_WIDTH * item.size


def _gutters(items: list[Item]) -> list[float]:
    starts = Counter(round(item.rect.left) for item in items if _is_prose(item))
    return [left - 3 for left, count in starts.most_common(12) if count >= _FEWEST_LINES]


def _splits(bands: list[list[Item]], gutter: float) -> Iterator[tuple[list[Item], ...]]:
    """What is above, left, right and below, for each stretch where the gutter runs between two columns of prose."""
    end = 0
    for crossed, run in groupby(bands, lambda band: any(item.rect.left < gutter < item.rect.right for item in band)):
        start, end = end, end + len(list(run))
        if crossed:
            continue
        first, last = _trimmed(bands, start, end, gutter)
        above, inside, below = (list(chain(*part)) for part in (bands[:first], bands[first:last], bands[last:]))
        left = [item for item in inside if item.rect.left < gutter]
        right = [item for item in inside if item.rect.left >= gutter]
        if _is_column(left) and _is_column(right) and _side_by_side(left, right):
            yield above, left, right, below


def _trimmed(bands: list[list[Item]], start: int, end: int, gutter: float) -> tuple[int, int]:
    """Short lines above and below the columns miss the gutter too, but a clear gap sets them apart."""
    first, last = start, end
    for index in range(start, end - 1):
        if any(_is_prose(item) or isinstance(item, Table) for item in bands[index]):
            break
        if _is_apart(bands[index], bands[index + 1]):
            first = index + 1
    right_ends = max((i for i in range(first, end) if any(item.rect.left >= gutter for item in bands[i])), default=end)
    for index in range(right_ends + 1, min(right_ends + 3, end)):
        if _is_apart(bands[index - 1], bands[index]):
            last = index
            break
    return first, last


def _is_apart(upper: list[Item], lower: list[Item]) -> bool:
    size = min((item.size for item in upper + lower if isinstance(item, Line)), default=0)
    return min(item.rect.top for item in lower) - max(item.rect.bottom for item in upper) > _CLEAR_GAP * size


def _is_column(items: list[Item]) -> bool:
    lines = [item for item in items if isinstance(item, Line)]
    prose = [len(line.text) for line in lines if _is_prose(line)]
    return len(prose) >= _FEWEST_LINES and sum(prose) > 0.6 * sum(len(line.text) for line in lines)


def _side_by_side(left: list[Item], right: list[Item]) -> bool:
    return min(item.rect.top for item in right) < max(item.rect.bottom for item in left)

"""Tables whose cells are drawn with lines."""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from sparkx.ingest.parsers.pdf.geometry import Frame, Line, Rect, Word, lines_of
from sparkx.ingest.parsers.prose import unwrapped
from sparkx.ingest.parsers.tables import Grid, GridCell

_SNAP = 3.0
# More than this is a drawing, and comparing every pair of its lines would take long.
_MOST_RULES = 600
_NUMBER = re.compile(r"[-+−(]?[$¥€£]?\d[\d,. ]*[%)]?")


@dataclass(frozen=True, slots=True)
class Table:
    rect: Rect
    grid: Grid


class _Rule(NamedTuple):
    """A horizontal rule is at a height and runs from left to right; a vertical one the other way round."""

    at: float
    start: float
    end: float

    def spans(self, position: float, slack: float = 0) -> bool:
        return self.start - slack <= position <= self.end + slack


def ruled_tables(rules: list[Rect], words: list[Word], frame: Frame) -> tuple[list[Table], list[Word]]:
    """The tables, and the words outside them."""
    across = _joined([_Rule(rect.centre[1], rect.left, rect.right) for rect in rules if rect.width > rect.height])
    down = _joined([_Rule(rect.centre[0], rect.top, rect.bottom) for rect in rules if rect.width <= rect.height])
    if max(len(across), len(down)) > _MOST_RULES:
        return [], words
    tables = []
    for lattice in sorted(_lattices(across, down), key=lambda lattice: lattice.rect.width * lattice.rect.height):
        inside = [word for word in words if lattice.rect.holds(*word.rect.centre)]
        if grid := lattice.grid(inside, frame):
            tables.append(Table(lattice.rect, grid))
            words = [word for word in words if not lattice.rect.holds(*word.rect.centre)]
    return tables, words


def _joined(rules: list[_Rule]) -> list[_Rule]:
    """Rules are often drawn cell by cell, or twice."""
    snapped: list[_Rule] = []
    for rule in sorted(rules):
        snapped.append(rule._replace(at=snapped[-1].at) if snapped and rule.at - snapped[-1].at <= _SNAP else rule)
    joined: list[_Rule] = []
    for rule in sorted(snapped):
        if joined and joined[-1].at == rule.at and rule.start <= joined[-1].end + _SNAP:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, rule.end))
        else:
            joined.append(rule)
    return [rule for rule in joined if rule.end - rule.start > 2 * _SNAP]


def _lattices(across: list[_Rule], down: list[_Rule]) -> list["_Lattice"]:
    """Each group of rules that cross one another."""
    groups: list[tuple[set[_Rule], list[_Rule]]] = []
    for vertical in down:
        crossed = {rule for rule in across if rule.spans(vertical.at, _SNAP) and vertical.spans(rule.at, _SNAP)}
        touching = [group for group in groups if not group[0].isdisjoint(crossed)]
        if crossed:
            groups = [group for group in groups if group[0].isdisjoint(crossed)]
            verticals = [vertical, *(rule for group in touching for rule in group[1])]
            groups.append((crossed.union(*(group[0] for group in touching)), verticals))
    return [_Lattice(list(horizontals), verticals) for horizontals, verticals in groups]


def _grid_lines(rules: list[_Rule], crossing: list[_Rule]) -> list[float]:
    """Where a table has no outer border, the ends of the crossing rules stand for it."""
    lines = sorted({rule.at for rule in rules})
    first, last = min(rule.start for rule in crossing), max(rule.end for rule in crossing)
    return [first] * (first < lines[0] - 2 * _SNAP) + lines + [last] * (last > lines[-1] + 2 * _SNAP)


class _Lattice:
    def __init__(self, across: list[_Rule], down: list[_Rule]) -> None:
        self._xs, self._ys = _grid_lines(down, across), _grid_lines(across, down)
        self._across = {at: list(rules) for at, rules in groupby(sorted(across), lambda rule: rule.at)}
        self._down = {at: list(rules) for at, rules in groupby(sorted(down), lambda rule: rule.at)}
        self.rect = Rect(self._xs[0], self._ys[0], self._xs[-1], self._ys[-1])

    def grid(self, words: list[Word], frame: Frame) -> Grid:
        """Empty when the rules are a frame or a chart."""
        if len(self._xs) < 3 or len(self._ys) < 2 or not words:
            return []
        grid = self._empty_grid(frame)
        held: dict[GridCell, list[Word]] = defaultdict(list)
        for word in words:
            x, y = word.rect.centre
            row = bisect_right(self._ys, y, 1, len(self._ys) - 1) - 1
            held[grid[row][bisect_right(self._xs, x, 1, len(self._xs) - 1) - 1]].append(word)
        lines = {cell: lines_of(own) for cell, own in held.items()}
        tallest = max(bottom - top for top, bottom in pairwise(self._ys))
        is_page_frame = tallest > 0.6 * frame.page.height and len(self._xs) <= 4 and max(map(len, lines.values())) > 20
        if is_page_frame or len(held) < max(2, len({cell for row in grid for cell in row}) / 10):
            return []
        for cell, own in lines.items():
            cell.text = unwrapped(line.text for line in own)
        return [part for row in grid for part in _unruled_rows(row, lines)]

    def _empty_grid(self, frame: Frame) -> Grid:
        """A cell goes on into the next row when no rule is between them and it is as wide there."""
        grid: Grid = []
        above: dict[tuple[int, int], GridCell] = {}
        last = len(self._xs) - 1
        for top, bottom in pairwise(self._ys):
            y = (top + bottom) / 2
            borders = [i for i in range(1, last) if any(rule.spans(y) for rule in self._down[self._xs[i]])]
            cells = {}
            for start, end in pairwise([0, *borders, last]):
                rect = Rect(self._xs[start], top, self._xs[end], bottom)
                is_open = (start, end) in above and not any(rule.spans(rect.centre[0]) for rule in self._across[top])
                cells[start, end] = above[start, end] if is_open else GridCell("")
                cells[start, end].cover(frame.box(rect))
            grid.append([cell for (start, end), cell in cells.items() for _ in range(start, end)])
            above = cells
        return grid


def _unruled_rows(row: list[GridCell], lines: dict[GridCell, list[Line]]) -> Grid:
    """Some tables rule only every few rows. That shows in cells that each hold a stack of numbers."""
    filled = [lines[cell] for cell in dict.fromkeys(row) if cell in lines]
    stacks = [own for own in filled if len(own) > 1 and all(_NUMBER.fullmatch(line.text) for line in own)]
    tallest = max(stacks, key=len, default=[])
    alike = sum(len(own) == len(tallest) for own in filled)
    if not stacks or (len(stacks) < 2 and len(tallest) < 3) or alike < max(2, len(filled) / 2):
        return [row]
    heights = [line.rect.centre[1] for line in tallest]
    borders = [(upper + lower) / 2 for upper, lower in pairwise(heights)]

    def divided(cell: GridCell) -> list[GridCell]:
        own = lines.get(cell, [])
        if len(own) == 1 and all(abs(own[0].rect.centre[1] - y) > own[0].size / 4 for y in heights):
            return [cell] * len(heights)
        texts: list[list[str]] = [[] for _ in heights]
        for line in own:
            texts[bisect_right(borders, line.rect.centre[1])].append(line.text)
        return [GridCell(unwrapped(part), cell.box) for part in texts]

    columns = {cell: divided(cell) for cell in row}
    return [[columns[cell][index] for cell in row] for index in range(len(heights))]

"""The rows of a sheet or a CSV file, gathered as they are read."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

from sparkx.core.content import Block, Place
from sparkx.core.text import Text
from sparkx.ingest.parsers.sheet_layout import Row, blocks_of

_UNNAMED_SHEET = re.compile(r"(?:sheet|工作表) ?\d*", re.I)
_REMEMBERED_TEXTS = 100_000
_LONGEST_REPEATED = 200

Merge = tuple[int, int, int, int]
"""The first and last row number, and the first and last column index."""


class Sheet:
    """Give it rows in order, then merges, then ask for its blocks."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self.rows: list[Row] = []
        self._recent: dict[str, str] = {}
        self._shapes: dict[tuple[int, ...], tuple[int, ...]] = {}

    def add(self, number: int, columns: Iterable[int], texts: Iterable[str]) -> None:
        """Columns repeat their values, so recent texts are shared to save memory."""
        if len(self._recent) > _REMEMBERED_TEXTS:
            self._recent.clear()
        stripped = [self._recent.setdefault(text, text) for text in map(str.strip, texts)]
        if shape := tuple(compress(columns, stripped)):
            self.rows.append(Row(number, self._shapes.setdefault(shape, shape), tuple(filter(None, stripped))))

    def merge(self, merges: Sequence[Merge]) -> None:
        """Only rows and columns that hold text are filled, however far a merge reaches."""
        numbers = [row.number for row in self.rows]
        used = sorted({column for shape in self._shapes for column in shape})
        for top, bottom, left, right in merges:
            rows = self.rows[bisect_left(numbers, top) : bisect_right(numbers, bottom)]
            text = rows[0].cells().get(left) if rows and rows[0].number == top else None
            if not text:
                continue
            columns = used[bisect_left(used, left) : bisect_right(used, right)]
            for row in rows if len(text) <= _LONGEST_REPEATED else rows[:1]:
                row.columns, row.texts = zip(*sorted((row.cells() | dict.fromkeys(columns, text)).items()), strict=True)
                row.spanned |= set(columns[1:])
                row.inherited |= set(columns if row.number > top else ())

    def blocks(self) -> Iterator[Block]:
        return blocks_of(self.rows, self.name)


def workbook_blocks(sheets: Sequence[Sheet]) -> Iterator[Block]:
    filled = [sheet for sheet in sheets if sheet.rows]
    for sheet in filled:
        if sheet.name and (len(filled) > 1 or not _UNNAMED_SHEET.fullmatch(sheet.name)):
            yield Block("heading", sheet.name, level=1, place=Place(sheet=sheet.name, row=sheet.rows[0].number))
        yield from sheet.blocks()


def hidden_sheets_warning(names: Sequence[str]) -> tuple[Text, ...]:
    en, zh = ", ".join(names), "、".join(names)
    warning = Text(
        f"Hidden sheets were not read: {en}. Unhide them to add them.",
        f"未读取隐藏的工作表：{zh}。如需添加，请取消隐藏。",
    )
    return (warning,) if names else ()

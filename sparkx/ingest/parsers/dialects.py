"""How delimited text is split into cells."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from sparkx.core.text import Text

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = "\t;,|，"
"""The rarer a character is inside cells, the earlier it stands, and so it wins a tie."""

UNCLOSED_QUOTE = Text(
    'a quoted cell is not closed properly. Close it, and write "" for a quote inside it.',
    '带引号的单元格没有正确结束。请补上引号，单元格内的引号写成 ""。',
)

# Exports write ="007" to keep Excel from dropping zeros.
EXCEL_TEXT = re.compile(r'="([^"]*)"')

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[^\w\n]*\n', re.I)
_SAMPLE_CHARACTERS = 200_000
_SAMPLE_ROWS = 200


def cell_reader(lines: Iterable[str], delimiter: str, *, strict: bool) -> "Reader":
    # The limit belongs to the whole process, and by default refuses a cell that holds a long article.
    csv.field_size_limit(min(sys.maxsize, 2**31 - 1))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_delimiter(text: str) -> tuple[str, str]:
    """The delimiter, and the text without Excel's "sep=" line. `csv.Sniffer` is misled by titles and ragged rows."""
    if named := _SEPARATOR_LINE.match(text):
        return named[1], text[named.end() :]
    return max(DELIMITERS, key=lambda delimiter: _evenness(text[:_SAMPLE_CHARACTERS], delimiter)), text


def too_many_cells(delimiter: str) -> Text:
    return Text(
        f"there are more cells than columns. Put text that holds {delimiter!r} in double quotes.",
        f"单元格比列多。请把含有 {delimiter!r} 的文字放在英文双引号中。",
    )


def _evenness(sample: str, delimiter: str) -> float:
    """Near 1 where every row has the same number of cells and no quote is left over."""
    rows = list(islice(filter(any, cell_reader(io.StringIO(sample), delimiter, strict=False)), _SAMPLE_ROWS))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, even = widths.most_common(1)[0]
    stray_quotes = sum(any(cell.endswith('"') or cell.count('"') % 2 for cell in row) for row in rows)
    share = (even + widths.total() - stray_quotes / 2) / (2 * len(rows))
    # A comma is the default, since any other may be punctuation in a file of one column.
    return share + min(width, 20) / 1000 if share > 0.5 or delimiter in ",\t" else 0

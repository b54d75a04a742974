"""What is known about one table of a spreadsheet, without its rows."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """`part` tells it from the file's other tables, and is empty for the only one. `columns` are names and types."""

    part: str
    title: str
    columns: Sequence[Sequence[str]]
    row_count: int
    first_rows: Sequence[Sequence[str]]
    notes: Sequence[str]

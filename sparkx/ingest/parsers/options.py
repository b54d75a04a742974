"""What a parser is told besides the file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from sparkx.ingest.parsers.number_formats import shown

if TYPE_CHECKING:
    from sparkx.ingest.parsers.pictures import Pictures


class ShowNumber(Protocol):
    """Writes a cell's number, given its format."""

    def __call__(self, value: float, code: str, /, *, from_1904: bool = False) -> str: ...


def _unwatched(done: int, total: int) -> None:
    """Progress that nobody follows."""


@dataclass(frozen=True, slots=True)
class ParseOptions:
    """A parser calls `progress` at each page, or every few thousand rows: one that falls silent is taken for hung."""

    ocr: bool = True
    max_pages: int = 2000
    max_rows: int = 1_000_000
    max_unpacked_bytes: int = 2000 * 1024 * 1024
    progress: Callable[[int, int], None] = _unwatched
    show_number: ShowNumber = shown
    pictures: "Pictures | None" = None

"""What a parser is told besides the file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparkx.ingest.parsers.pictures import Pictures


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
    pictures: "Pictures | None" = None

"""What fetching yields."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from pathlib import Path

from sparkx.core.errors import SparkXError


@dataclass(frozen=True)
class Fetched:
    """`path` is valid only until the next item is asked for. Without a `format`, the name tells it.

    `origin` is the URL, or empty for a file.
    """

    name: str
    path: Path
    origin: str = ""
    milliseconds: float = 0.0
    format: str | None = None


@dataclass(frozen=True)
class Skipped:
    """An item that fails alone. It `hides_others` if it would have led to more, as a sitemap or a subfolder does."""

    name: str
    error: SparkXError
    hides_others: bool = False


Items = AsyncGenerator[Fetched | Skipped, None]

"""What a document is made of: the blocks a parser reads, and the chunks they are cut into."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sparkx.core.text import Text, joined

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the page as it is shown."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where text stands in its original. Numbers start at 1."""

    page: int | None = None
    box: Box | None = None
    slide: int | None = None
    sheet: str | None = None
    row: int | None = None

    def label(self) -> Text | None:
        if self.page:
            return Text(f"p. {self.page}", f"第 {self.page} 页")
        if self.slide:
            return Text(f"slide {self.slide}", f"第 {self.slide} 张幻灯片")
        parts: list[Text | str] = [self.sheet] if self.sheet else []
        parts += [Text(f"row {self.row}", f"第 {self.row} 行")] if self.row else []
        return joined(parts, ", ", " ") if parts else None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Place":
        return cls(**(stored | {"box": tuple(stored["box"])} if "box" in stored else stored))


@dataclass(frozen=True, slots=True)
class Block:
    """A table has `rows`, the header first, and no `text`. Only a heading has a `level`.

    A table from a sheet has `row_numbers`, one for each of its rows.
    """

    kind: Literal["heading", "paragraph", "list_item", "table", "code"]
    text: str = ""
    level: int = 0
    rows: tuple[tuple[str, ...], ...] = ()
    place: Place = Place()
    row_numbers: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class ParsedDocument:
    """`title` is the one the document gives itself, and is empty when it has none.

    `metadata` is what the file records about itself: `author`, and `created` and `modified` as ISO dates.
    """

    blocks: tuple[Block, ...]
    title: str = ""
    page_count: int | None = None
    unread_pages: tuple[int, ...] = ()
    warnings: tuple[Text, ...] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Chunk:
    """The small unit that is searched."""

    text: str
    places: tuple[Place, ...] = ()


@dataclass(frozen=True, slots=True)
class Parent:
    """The larger unit that is read when one of its chunks is found. It holds all the text of its chunks."""

    text: str
    headings: tuple[str, ...]
    chunks: tuple[Chunk, ...]


def indexed_text(title: str, headings: tuple[str, ...], text: str) -> str:
    """What both indexes read for a chunk: its text under the document's title and its heading path."""
    path = " > ".join(dict.fromkeys(part for part in (title, *headings) if part))
    return f"{path}\n{text}" if path else text

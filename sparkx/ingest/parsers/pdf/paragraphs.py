"""Join the lines of a region into paragraphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.pdf.aligned_tables import with_aligned_tables
from sparkx.ingest.parsers.pdf.columns import Item
from sparkx.ingest.parsers.pdf.geometry import Frame, Line, Rect, around, lines_of
from sparkx.ingest.parsers.pdf.ruled_tables import Table

# In multiples of the size of the type.
_SHORTEST_WRAPPED_LINE = 9
_USUAL_PITCH = 1.7
_DOUBLE_SPACED_PITCH = 2.9
# In points.
_TITLE_SIZE = 15


@dataclass(frozen=True)
class Paragraph:
    lines: tuple[Line, ...]

    @cached_property
    def text(self) -> str:
        return prose.unwrapped(line.text for line in self.lines)

    @property
    def rect(self) -> Rect:
        return around(line.rect for line in self.lines)

    @property
    def size(self) -> float:
        return self.lines[0].size

    @property
    def bold(self) -> bool:
        return all(line.bold for line in self.lines)


def region_contents(items: list[Item], frame: Frame) -> Iterator[Paragraph | Table]:
    lines = lines_of([word for item in items if isinstance(item, Line) for word in item.words])
    tables = [item for item in items if isinstance(item, Table)]
    margins = around(item.rect for item in lines or tables)
    unordered: list[Item] = [*lines, *tables]
    ordered: list[Item] = []
    for _, run in groupby(sorted(unordered, key=lambda item: item.rect.top), type):
        stretch = list(run)
        text = [item for item in stretch if isinstance(item, Line)]
        ordered += with_aligned_tables(text, frame) if text else stretch
    # The tightest spacing is that inside a paragraph.
    pitches = (_pitch(upper, lower) for upper, lower in pairwise(lines) if upper.size == lower.size)
    pitch = min((pitch for pitch in pitches if pitch > 0.9), default=_USUAL_PITCH)
    held: list[Line] = []
    for item in ordered:
        if held and not (isinstance(item, Line) and _continues(held, item, margins, pitch)):
            yield Paragraph(tuple(held))
            held = []
        if isinstance(item, Line):
            held.append(item)
        else:
            yield item
    if held:
        yield Paragraph(tuple(held))


def _pitch(upper: Line, lower: Line) -> float:
    return (lower.rect.bottom - upper.rect.bottom) / lower.size


def _continues(held: list[Line], line: Line, margins: Rect, tightest: float) -> bool:
    last = held[-1]
    pitch = _pitch(last, line)
    if abs(last.size - line.size) > 0.12 * line.size or pitch > _DOUBLE_SPACED_PITCH or len(last.parts(3)) > 1:
        return False
    if _is_title_wrap(last, line):
        return True
    if line.text[0].islower() and not prose.ends_sentence(last.text) and not prose.starts_paragraph(line.text):
        is_long = last.rect.width > min(_SHORTEST_WRAPPED_LINE * last.size, margins.width / 2)
        return (is_long and pitch < max(_USUAL_PITCH, tightest * 1.2)) or _is_full(last, line, margins)
    if last.bold != line.bold or prose.starts_paragraph(line.text) or not _is_full(last, line, margins):
        return False
    is_indented = line.rect.left - last.rect.left > 0.8 * line.size
    if prose.ends_sentence(last.text):
        return not is_indented and pitch < min(tightest * 1.15, _USUAL_PITCH)
    return prose.is_unspaced(last.text[-1]) or prose.is_unspaced(line.text[0]) or pitch < max(tightest * 1.2, 1.5)


def _is_title_wrap(last: Line, line: Line) -> bool:
    """Titles in large type are broken by hand, and centred."""
    is_centred = abs(last.rect.centre[0] - line.rect.centre[0]) < line.size < abs(last.rect.left - line.rect.left) * 9
    is_numbered = prose.numbering_rank(line.text) is not None
    return line.size >= _TITLE_SIZE and is_centred and not is_numbered and not prose.ends_sentence(last.text)


def _is_full(line: Line, following: Line, margins: Rect) -> bool:
    """Whether the first word of the following line would not have fitted on this one."""
    first = following.words[0]
    needed = 2.5 * line.size if prose.is_unspaced(first.text[0]) else first.rect.width + 1.5 * line.size
    is_flush_right = line.rect.left - margins.left > 0.45 * margins.width
    is_long = line.rect.width >= _SHORTEST_WRAPPED_LINE * line.size
    return is_long and not is_flush_right and line.rect.right + needed > margins.right

"""Group a document's blocks under their headings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sparkx.core.content import Block
from sparkx.core.tokens import estimate_tokens
from sparkx.ingest.markdown import block_markdown

_END = Block("heading", level=-1)


@dataclass(frozen=True, slots=True)
class Section:
    """`path` holds the headings above the blocks. Headings that it does not hold are among the blocks."""

    path: tuple[Block, ...]
    blocks: tuple[Block, ...]

    @property
    def headings(self) -> tuple[str, ...]:
        return tuple(heading.text for heading in self.path)

    def with_heading_in_text(self) -> "Section":
        return Section(self.path[:-1], (self.path[-1], *self.blocks))

    def is_under(self, path: tuple[Block, ...]) -> bool:
        return self.path[: len(path)] == path

    def is_smaller_than(self, tokens: int) -> bool:
        if any(len(block.rows) > tokens for block in self.blocks[:tokens]):
            return False
        return sum(estimate_tokens(block_markdown(block)) for block in self.blocks[:tokens]) < tokens


def sections_of(blocks: Sequence[Block], smallest: int, longest_heading: int) -> Iterator[Section]:
    """A section under `smallest` tokens joins its first subsection, or the small sections next to it.

    One that has only large neighbours stays alone, where its heading path says what it is about.
    """
    held = None
    for section in _by_heading(blocks, longest_heading):
        if held and (merged := _merged(held, section, smallest)):
            held = merged
            continue
        if held:
            yield held
        held = section
    if held:
        yield held


def _by_heading(blocks: Sequence[Block], longest_heading: int) -> Iterator[Section]:
    """A heading with nothing under it is text of the section above it."""
    path: tuple[Block, ...] = ()
    body: list[Block] = []
    for block in (*blocks, _END):
        if block.kind == "heading" and estimate_tokens(block.text) <= longest_heading:
            if body:
                yield Section(path, tuple(body))
            elif path and path[-1].level >= block.level:
                yield Section(path[:-1], path[-1:])
            path, body = (*(above for above in path if above.level < block.level), block), []
        elif block.rows or block.text.strip():
            body.append(block)


def _merged(first: Section, second: Section, smallest: int) -> Section | None:
    if not first.is_smaller_than(smallest):
        return None
    introduces = second.is_under(first.path) and len(second.path) > len(first.path)
    if second.is_smaller_than(smallest) and second.is_under(first.path[:-1]):
        while not second.is_under(first.path):
            first = first.with_heading_in_text()
        return Section(first.path, (*first.blocks, *second.path[len(first.path) :], *second.blocks))
    # Text under a heading of its own must not come under another's path.
    if introduces and len({block.kind == "heading" for block in first.blocks}) == 1:
        return Section(second.path, (*first.blocks, *second.path[len(first.path) :], *second.blocks))
    return None

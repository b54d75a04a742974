"""The quotable parts of retrieved passages: sentences, and table rows with their header."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.core.events import Citation
from sparkx.core.sentences import sentence_spans
from sparkx.knowledge import sources
from sparkx.knowledge.sources import Source
from sparkx.knowledge.terms import terms
from sparkx.retrieval.found import Hit
from sparkx.storage.database import Database

_TABLE_RULE = re.compile(r"\|(?:\s*:?-+:?\s*\|)+")
_HEADING = re.compile(r"#{1,6} ")
_NOT_PROSE = re.compile(r"#{1,6} |```")


@dataclass(frozen=True, slots=True)
class Sentence:
    """`rank` is the place of its passage among the hits, from 0. A table row has the `table_head` above it."""

    text: str
    table_head: str
    terms: frozenset[str]
    source: Source
    rank: int

    @property
    def readable(self) -> str:
        """For an embedder, to which a row means little without the names of its columns."""
        return f"{self.table_head.partition(chr(10))[0]} {self.text}".strip()

    @property
    def is_blank_row(self) -> bool:
        """A label with nothing beside it, as forms and financial statements have by the dozen."""
        cells = self.text.split("|")[1:-1]
        return bool(self.table_head) and len(cells) > 1 and not any(map(str.strip, cells[1:]))

    @property
    def is_worth_quoting(self) -> bool:
        """Not a heading, a title on a line of its own, a blank row, or a stray word or page number."""
        if self.table_head:
            return not self.is_blank_row
        is_label = self.text in (self.source.title, *self.source.headings) or bool(_HEADING.match(self.text))
        return not is_label and len(self.terms) > 1

    def overlap(self, weights: Mapping[str, float]) -> float:
        """The share of the terms' weight that it holds, from 0 to 1."""
        return sum(weight for term, weight in weights.items() if term in self.terms) / (sum(weights.values()) or 1)

    def cited_as(self, n: int) -> Citation:
        source = self.source
        return Citation(n, source.kb, source.document, source.page, self.text, source.chunk_id)


async def sentences_of(db: Database, scope: Scope, hits: Sequence[Hit]) -> list[Sentence]:
    """In reading order within each hit. Each is tied to the chunk that holds it, which knows its page."""
    ranks = {hit.source.parent_id: rank for rank, hit in enumerate(hits)}
    # Passages that came with the question have no rows, and negative ids.
    supplied = [hit.source for hit in hits if hit.source.parent_id < 0]
    return await asyncio.to_thread(sentences_in, supplied or await sources.of_parents(db, scope, list(ranks)), ranks)


def sentences_in(chunks: Sequence[Source], ranks: Mapping[int, int]) -> list[Sentence]:
    """`ranks` are by parent id."""
    found: dict[tuple[int, str], Sentence] = {}
    for source in chunks:
        rank = ranks[source.parent_id]
        for text, head in _split(source.text):
            found.setdefault((rank, text), Sentence(text, head, frozenset(terms(f"{head}\n{text}")), source, rank))
    return sorted(found.values(), key=lambda sentence: sentence.rank)


def _split(text: str) -> Iterator[tuple[str, str]]:
    lines = [line.strip() for line in text.splitlines()]
    head, found = "", False
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("|") and _TABLE_RULE.fullmatch(following):
            head = f"{line}\n{following}"
        elif line.startswith("|") and head:
            if not _TABLE_RULE.fullmatch(line):
                found = True
                yield line, head
        elif line and not _NOT_PROSE.match(line):
            head, found = "", True
            yield from ((line[start:end], "") for start, end in sentence_spans(line))
    if not found:
        yield text.strip(), ""

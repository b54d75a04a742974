"""What a service returned, cut into passages as a document would be, and the chunks that are worth scoring."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sparkx.connectors.connector import Item
from sparkx.connectors.words import overlaps
from sparkx.core.content import Parent, ParsedDocument, Place, indexed_text
from sparkx.ingest.chunking import ChunkSettings, chunk
from sparkx.ingest.parsers import EXTENSIONS
from sparkx.ingest.parsers.cleaning import cleaned, one_line
from sparkx.knowledge.terms import terms

LONGEST_ITEM = 100_000

_LONGEST_NAME = 200
_ADDRESS = re.compile(r"https?://[^\s\x00\ud800-\udfff]{1,2000}")


@dataclass(frozen=True)
class Passage:
    name: str
    url: str
    title: str
    parent: Parent

    @property
    def digest(self) -> str:
        """The same for a passage that comes back unchanged."""
        pages = [place.page for each in self.parent.chunks for place in each.places]
        fields = [self.name, self.url, self.parent.headings, self.parent.text, pages]
        return hashlib.sha256(json.dumps(fields).encode()).hexdigest()


@dataclass(frozen=True)
class Part:
    """The chunk at `position` in its passage. `rank` is that of its item, from 0."""

    passage: Passage
    position: int
    rank: int
    terms: Sequence[str]
    cosine: float | None

    @property
    def text(self) -> str:
        return self.passage.parent.chunks[self.position].text

    @property
    def indexed(self) -> str:
        return indexed_text(self.passage.title, self.passage.parent.headings, self.text)


def likeliest(items: Sequence[Item], question: str, count: int, unnamed: str) -> list[Part]:
    """Blocks. Embedding whole pages would take seconds, so words choose: the best chunk of each item, then the rest."""
    parts = [part for rank, item in enumerate(items) for part in _parts(item, rank, unnamed)]
    scores = overlaps(question, [part.terms for part in parts])
    order = sorted(range(len(parts)), key=lambda index: -scores[index])
    leaders = {parts[index].rank: index for index in reversed(order)}
    chosen = list(dict.fromkeys([*sorted(leaders.values()), *order]))[:count]
    return sorted((parts[index] for index in chosen), key=lambda part: part.rank)


def _parts(item: Item, rank: int, unnamed: str) -> list[Part]:
    name = one_line(item.name)[:_LONGEST_NAME] or unnamed
    suffix = PurePosixPath(name).suffix
    title = name.removesuffix(suffix) if suffix.lower() in EXTENSIONS else name
    url = item.url if _ADDRESS.fullmatch(item.url) else ""
    passages = [Passage(name, url, title, parent) for parent in chunk(_parsed(item), title, ChunkSettings())]
    return [
        Part(passage, position, rank, terms(indexed_text(title, passage.parent.headings, each.text)), item.cosine)
        for passage in passages
        for position, each in enumerate(passage.parent.chunks)
    ]


def _parsed(item: Item) -> ParsedDocument:
    from sparkx.ingest.parsers.markdown import parsed
    from sparkx.ingest.parsers.text import text_blocks

    text = item.text[:LONGEST_ITEM]
    blocks = parsed(text).blocks if item.is_markdown else text_blocks(text)
    return cleaned(ParsedDocument(tuple(replace(block, place=Place(item.page)) for block in blocks)))

"""The part of ingestion that runs in a child process: parse, chunk and enrich."""

import itertools
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from sparkx.core.content import Block, Parent, ParsedDocument, indexed_text
from sparkx.ingest.child import Ask
from sparkx.ingest.chunking import ChunkSettings, chunk
from sparkx.ingest.enriching import enrich
from sparkx.ingest.extended import rewritten
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers import parse
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.signatures import real_format

TITLED_FORMATS = ("record", "qa")
"""Stored as JSON with a title and a text. Their names are only ids."""

# The title is indexed with every chunk, so it must leave the embedder room for the chunk.
_LONGEST_TITLE = 100
_CHECKED_AT_ONCE = 200


@dataclass(frozen=True)
class Order:
    """`parsed` is given when an outside service has done the parsing."""

    path: Path
    name: str
    format: str
    options: ParseOptions
    chunking: ChunkSettings
    parsed: ParsedDocument | None = None
    describes_pictures: bool = False


@dataclass(frozen=True)
class Reading:
    """`outline` is the parsed document without its blocks, and with the title that is indexed.

    `format` is what the file turned out to be, whatever its name says.
    """

    outline: ParsedDocument
    format: str
    markdown: str
    parents: list[Parent]
    block_count: int
    table_count: int
    parse_milliseconds: float
    chunk_milliseconds: float
    enrich_milliseconds: float


def read(ask: Ask, order: Order) -> Reading:
    """Asks the parent to note `progress`, and whether each text `fits` the embedder: it alone has the tokenizer."""
    began = time.perf_counter()
    parsed, is_titled = rewritten(_parsed(ask, order)), order.format in TITLED_FORMATS
    if is_titled and len(parsed.title) > _LONGEST_TITLE and parsed.blocks[0].text != parsed.title:
        # A long question, or the title of a record, is kept nowhere else.
        parsed = replace(parsed, blocks=(Block("paragraph", parsed.title), *parsed.blocks))
    markdown, title = to_markdown(parsed), _title(order, parsed)[:_LONGEST_TITLE]
    parsed_at = time.perf_counter()
    parents = _chunked(ask, parsed, title, order.chunking)
    chunked_at = time.perf_counter()
    metadata = enrich(f"{title}\n{markdown[:100_000]}") | dict(parsed.metadata)
    return Reading(
        replace(parsed, blocks=(), title=title, metadata=metadata),
        order.format if is_titled else real_format(order.path, order.format),
        markdown,
        parents,
        block_count=len(parsed.blocks),
        table_count=sum(block.kind == "table" for block in parsed.blocks),
        parse_milliseconds=1000 * (parsed_at - began),
        chunk_milliseconds=1000 * (chunked_at - parsed_at),
        enrich_milliseconds=1000 * (time.perf_counter() - chunked_at),
    )


def _parsed(ask: Ask, order: Order) -> ParsedDocument:
    """The parent, which alone reaches models, is asked to `describe` pictures."""
    options = replace(order.options, progress=partial(ask, "progress"))
    if order.describes_pictures:
        from sparkx.ingest.parsers.pictures import Pictures

        options = replace(options, pictures=Pictures(partial(ask, "describe"), order.name))
    if order.parsed is None:
        return parse(order.path, "record" if order.format in TITLED_FORMATS else order.format, options)
    if options.pictures is None:
        return order.parsed
    from sparkx.ingest.parsers.pdf.figures import with_figures

    blocks = with_figures(order.path, options.pictures, options.progress, order.parsed.blocks)
    return replace(order.parsed, blocks=tuple(blocks))


def _chunked(ask: Ask, parsed: ParsedDocument, title: str, settings: ChunkSettings) -> list[Parent]:
    """Chunks nearly always fit, so they are checked in batches. Asking about each costs as much as cutting it."""
    tried = itertools.count(1)

    def hopefully_fits(text: str) -> bool:
        if next(tried) % _CHECKED_AT_ONCE == 0:
            ask("fits", [])  # A sign of life.
        return True

    parents = chunk(parsed, title, settings, hopefully_fits)
    texts = (indexed_text(title, parent.headings, each.text) for parent in parents for each in parent.chunks)
    while batch := list(itertools.islice(texts, _CHECKED_AT_ONCE)):
        if not ask("fits", batch):
            return chunk(parsed, title, settings, lambda text: bool(ask("fits", [text])))
    return parents


def _title(order: Order, parsed: ParsedDocument) -> str:
    """People ask by a file's name as well as by its title."""
    if order.format in TITLED_FORMATS:
        return parsed.title
    stem = PurePosixPath(order.name).stem
    return parsed.title if stem.casefold() in parsed.title.casefold() else f"{stem} {parsed.title}".strip()

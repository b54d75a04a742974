"""Cut a parsed document into parents, which follow its headings, and their chunks, which follow its sentences."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import ceil

from sparkx.core.content import Chunk, Parent, ParsedDocument, Place, indexed_text
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.core.tokens import estimate_tokens
from sparkx.ingest.chunking_pieces import Piece, Seam, halves, pieces_of, surface, written
from sparkx.ingest.chunking_sections import Section, sections_of

Fits = Callable[[str], bool]

_SMALLEST_SIZE = 16
# A heading path must leave the embedder room for at least this much text.
_ROOM = "room " * 16
# One step of `Seam` is worth this share of a chunk in evenness.
_SEAM_WORTH = 0.1


@dataclass(frozen=True, slots=True)
class ChunkSettings:
    """In estimated tokens. `size` includes the overlap."""

    size: int = 256
    overlap: int = 32
    parent_size: int = 768

    def __post_init__(self) -> None:
        if not (_SMALLEST_SIZE <= self.size <= self.parent_size and 0 <= self.overlap <= self.size // 2):
            raise InvalidInput(
                Text(
                    f"Set a chunk size from {_SMALLEST_SIZE} up to the parent size, and an overlap of at most half.",
                    f"分块大小应不小于 {_SMALLEST_SIZE} 且不超过父块大小，重叠不能超过分块大小的一半。",
                )
            )


def chunk(document: ParsedDocument, title: str, settings: ChunkSettings, fits: Fits | None = None) -> list[Parent]:
    """`fits` tells whether the embedder reads a text to its end, and holds for the indexed text of every chunk.

    The one exception is a title that fills the embedder by itself: then each chunk fits without the title.
    """
    fits = fits or (lambda _: True)
    if not fits(indexed_text(title, (), "字字")):
        title = ""
    sections = sections_of(document.blocks, smallest=settings.size // 8, longest_heading=settings.size // 3)
    return [parent for section in sections for parent in _parents(section, title, settings, fits)]


def _parents(section: Section, title: str, settings: ChunkSettings, fits: Fits) -> Iterator[Parent]:
    while section.path and not fits(indexed_text(title, section.headings, _ROOM)):
        section = section.with_heading_in_text()
    headings = section.headings

    def run_fits(run: Sequence[Piece]) -> bool:
        return fits(indexed_text(title, headings, written(run)))

    pieces = pieces_of(section.blocks, settings.size, settings.size - settings.overlap)
    for parent in _even_runs(pieces, settings.parent_size):
        runs = (fitting for run in _chunk_runs(parent, settings) for fitting in _fitted(run, run_fits))
        chunks = tuple(Chunk(written(run), _places(run)) for run in runs)
        yield Parent(written(parent), headings, chunks)


def _places(run: list[Piece]) -> tuple[Place, ...]:
    """Of a chunk's rows only the first is kept."""
    first: dict[object, Place] = {}
    for piece in run:
        first.setdefault((surface(piece.place), piece.place.box), piece.place)
    return tuple(first.values())


def _chunk_runs(pieces: list[Piece], settings: ChunkSettings) -> Iterator[list[Piece]]:
    """Chunks overlap only where a cut falls inside a paragraph."""
    previous: list[Piece] = []
    for run in (run for page in _by_page(pieces) for run in _even_runs(page, settings.size, settings.overlap)):
        shared: list[Piece] = []
        room = min(settings.overlap, settings.size - estimate_tokens(written(run)))
        for piece in reversed(previous[1:]):
            room -= piece.tokens
            in_paragraph = Seam.INSIDE_SENTENCE <= (shared or run)[0].seam <= Seam.LINE
            if room < 0 or piece.head or not in_paragraph or surface(piece.place) != surface(run[0].place):
                break
            shared.insert(0, piece)
        yield shared + run
        previous = run


def _by_page(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """A citation names its chunk's page, slide or sheet, so a chunk runs onto the next only to finish a sentence."""
    start = 0
    for index, piece in enumerate(pieces):
        if surface(piece.place) != surface(pieces[start].place) and piece.seam != Seam.INSIDE_SENTENCE:
            yield pieces[start:index]
            start = index
    yield pieces[start:]


def _even_runs(pieces: list[Piece], size: int, overlap: int = 0) -> Iterator[list[Piece]]:
    """Cut into runs of at most `size` tokens, weighing an even share of what is left against the quality of seams."""
    head_tokens = {head: estimate_tokens(head) for head in {piece.head for piece in pieces}}
    costs = (piece.tokens + (0 if piece.continues_table else head_tokens[piece.head]) for piece in pieces)
    totals = [0, *accumulate(costs)]
    start = 0
    while start < len(pieces):
        first = pieces[start]
        room = size - (head_tokens[first.head] if first.continues_table else 0)
        if start and first.seam <= Seam.LINE:
            room -= overlap
        end = _best_cut(pieces, totals, start, max(room, 1))
        yield pieces[start:end]
        start = end


def _best_cut(pieces: list[Piece], totals: list[int], start: int, room: int) -> int:
    left = totals[-1] - totals[start]
    last = max(bisect_right(totals, totals[start] + room) - 1, start + 1)
    if last == len(pieces):
        return last
    share = left / ceil(left / room)

    def cost(end: int) -> float:
        taken = totals[end] - totals[start]
        crumb = max(0.0, 1 - min(taken, left - taken) / (room / 4))
        return abs(taken - share) / room - _SEAM_WORTH * pieces[end].seam + (1 + crumb if crumb else 0)

    return min(range(start + 1, last + 1), key=cost)


def _fitted(run: list[Piece], fits: Callable[[Sequence[Piece]], bool]) -> Iterator[list[Piece]]:
    """Halve a run until the embedder reads all of each part: the estimate can be far off for unusual text."""
    first = run[0]
    if fits(run) or (len(run) == 1 and len(first.text) < 2):
        yield run
        return
    if len(run) > 1:
        parts = [run[: len(run) // 2], run[len(run) // 2 :]]
    elif first.head:
        row = replace(first, head="")
        parts = [[row]] if first.continues_table else [[replace(row, text=first.head)], [row]]
    else:
        parts = [[half] for half in halves(first)]
    for part in parts:
        yield from _fitted(part, fits)

"""A page as lines and tables, whether its words come from PDFium or from OCR."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from sparkx.core.text import Text
from sparkx.ingest.parsers.pdf.geometry import Frame, Line, Rect, Word, lines_of
from sparkx.ingest.parsers.pdf.ruled_tables import Table, ruled_tables

LONGEST_STAMP = 40
"""A scan may carry this many letters of real text: a stamp, or the name of the scanner."""


@dataclass(frozen=True, slots=True)
class Sheet:
    """`asides` are the texts that run in another direction than the rest, or were stamped on a scan."""

    frame: Frame
    lines: Sequence[Line] = ()
    tables: Sequence[Table] = ()
    asides: Sequence[Line] = ()


@dataclass(frozen=True, slots=True)
class Page:
    """`insets` are what OCR read beside the page's own text. `fault` says why some of the page is unread."""

    number: int
    sheet: Sheet | None
    insets: Sequence[Sheet] = ()
    fault: Text | None = None


def sheet_of(
    frame: Frame, rules: list[Rect], upright: list[Word], turned: Sequence[Word] = (), slanted: Sequence[Word] = ()
) -> Sheet:
    tables, outside = ruled_tables(rules, [*upright, *turned], frame)
    aside = set(turned)
    lines = lines_of([word for word in outside if word not in aside])
    return Sheet(frame, lines, tables, [*_asides([word for word in outside if word in aside]), *_asides(slanted)])


def _asides(words: Sequence[Word]) -> Iterator[Line]:
    for _, run in groupby(words, lambda word: round(word.size)):
        yield Line(tuple(run))

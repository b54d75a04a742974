"""PDF: the layout of each page is rebuilt from where PDFium says its characters and lines are drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pypdfium2
from pypdfium2 import raw

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.pdf.columns import Item, regions
from sparkx.ingest.parsers.pdf.drawings import page_drawings
from sparkx.ingest.parsers.pdf.furniture import Furniture, find_furniture, margin_lines
from sparkx.ingest.parsers.pdf.geometry import Frame, Line, Word, commonest_size, lines_of
from sparkx.ingest.parsers.pdf.paragraphs import Paragraph, region_contents
from sparkx.ingest.parsers.pdf.ruled_tables import Table, ruled_tables
from sparkx.ingest.parsers.pdf.structure import Placed, blocks_of
from sparkx.ingest.parsers.pdf.words import page_words
from sparkx.ingest.parsers.pdfium import open_pdf

# A scan may carry a stamp or the scanner's name as real text.
_LONGEST_STAMP = 40
_CURVES_OF_OUTLINED_TEXT = 2000
_ONLY_PICTURES = Text(
    "The PDF holds only pictures, such as scans, and no readable text. Run OCR on it and add the result.",
    "PDF 中只有图片（如扫描件），没有可读取的文字。请先做文字识别（OCR），再添加识别后的文件。",
)


@dataclass(frozen=True, slots=True)
class _Page:
    """`asides` are the texts that run in another direction than the rest."""

    number: int
    frame: Frame
    lines: list[Line]
    tables: list[Table]
    asides: list[Line]
    is_unread: bool


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    with open_pdf(path) as document:
        has_fields = document.get_formtype() != raw.FORMTYPE_NONE
        pages = [_read_page(document, index, has_fields) for index in range(len(document))]
    unread = tuple(page.number for page in pages if page.is_unread)
    if unread and all(page.is_unread or not (page.lines or page.tables) for page in pages):
        raise UnreadableFile(_ONLY_PICTURES)
    margins = {page.number: margin_lines(page.lines, page.frame.page) for page in pages}
    furniture = find_furniture(margins, commonest_size(w for page in pages for line in page.lines for w in line.words))
    seen: set[str] = set()
    blocks = blocks_of([placed for page in pages for placed in _contents(page, furniture, seen)])
    warnings = (_unread_warning(unread),) if unread else ()
    return ParsedDocument(tuple(blocks), _title(blocks), len(pages), unread, warnings)


def _read_page(document: pypdfium2.PdfDocument, index: int, has_fields: bool) -> _Page:
    page = document[index]
    # What was typed into a form becomes text of the page. The file itself is not changed.
    if has_fields and raw.FPDFPage_Flatten(page.raw, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
        page.close()
        page = document[index]
    words = page_words(page)
    frame = words.frame
    drawings = page_drawings(page, frame)
    page.close()
    if words.garbled:
        return _Page(index + 1, frame, [], [], [], is_unread=True)
    tables, outside = ruled_tables(drawings.rules, words.upright + words.turned, frame)
    turned = set(words.turned)
    lines = lines_of([word for word in outside if word not in turned])
    asides = [*_asides([word for word in outside if word in turned]), *_asides(words.slanted)]
    covered = drawings.picture_area / (frame.page.width * frame.page.height)
    in_margins = margin_lines(lines, frame.page)
    body = sum(len(line.text) for line in lines if line not in in_margins)
    is_picture = covered > (0.7 if body else 0.1 if lines else 0) or drawings.curves > _CURVES_OF_OUTLINED_TEXT
    return _Page(index + 1, frame, lines, tables, asides, is_picture and body <= _LONGEST_STAMP and not tables)


def _asides(words: list[Word]) -> Iterator[Line]:
    for _, run in groupby(words, lambda word: round(word.size)):
        yield Line(tuple(run))


def _contents(page: _Page, furniture: Furniture, seen: set[str]) -> Iterator[Placed]:
    """`seen` collects the asides, so that a watermark is given once."""

    def placed(content: Paragraph | Table, is_aside: bool = False) -> Placed:
        return Placed(content, Place(page.number, page.frame.box(content.rect)), is_aside)

    body = [line for line in page.lines if line not in furniture.dropped[page.number]]
    items: list[Item] = [*(part for line in body for part in line.parts()), *page.tables]
    kept = dict.fromkeys(furniture.kept[page.number])
    headers = [line for line in kept if line.rect.top < page.frame.page.centre[1]]
    yield from (placed(Paragraph((line,)), is_aside=True) for line in headers)
    for region in regions(items):
        yield from map(placed, region_contents(region, page.frame))
    for line in [line for line in kept if line not in headers] + page.asides:
        if line.text not in seen:
            seen.add(line.text)
            yield placed(Paragraph((line,)), is_aside=True)


def _title(blocks: list[Block]) -> str:
    """The title in the metadata is too often that of a template, so only one that is shown counts."""
    top = [block for block in blocks if block.level == 1]
    is_title = len(top) == 1 and top[0].place.page == 1 and top[0] in blocks[:5]
    return top[0].text if is_title else ""


def _unread_warning(pages: tuple[int, ...]) -> Text:
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    which = f"Pages {', '.join(ranges)} hold" if len(pages) > 1 else f"Page {ranges[0]} holds"
    return Text(
        f"{which} pictures and no readable text, and cannot be searched. Run OCR on the file and add it again.",
        f"第 {'、'.join(ranges)} 页只有图片，没有可读取的文字，无法检索。请先做文字识别（OCR），再重新添加。",
    )

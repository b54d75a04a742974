"""From pages to a document."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text, joined
from sparkx.ingest.parsers.pdf.columns import Item, regions
from sparkx.ingest.parsers.pdf.furniture import Furniture, find_furniture, margin_lines
from sparkx.ingest.parsers.pdf.geometry import Line
from sparkx.ingest.parsers.pdf.limits import unread_warning
from sparkx.ingest.parsers.pdf.ocr_outcome import NOTHING_FOUND
from sparkx.ingest.parsers.pdf.paragraphs import Paragraph, region_contents
from sparkx.ingest.parsers.pdf.ruled_tables import Table
from sparkx.ingest.parsers.pdf.sheets import LONGEST_STAMP, Page, Sheet
from sparkx.ingest.parsers.pdf.structure import Placed, Prose, blocks_of

_PAGES_BETWEEN_REPORTS = 100
_ONLY_PICTURES = Text("The file holds only pictures and no readable text.", "文件中只有图片，没有可读取的文字。")


def assemble(
    pages: Iterable[Page],
    count: int,
    metadata: Mapping[str, str],
    progress: Callable[[int, int], None],
    illustrate: Callable[[Sequence[Block]], list[Block]],
) -> ParsedDocument:
    """No page can be laid out until the running headers of all are known, so pages wait on disk.

    `illustrate` gives the blocks back with the descriptions of pictures among them.
    """
    survey = _Survey()
    contents: list[Placed] = []
    with tempfile.TemporaryFile() as waiting:
        progress(0, count)
        for page in pages:
            survey.add(page)
            pickle.dump(page, waiting)
            progress(page.number, count)
        furniture, seen = survey.furniture(), set[str]()
        waiting.seek(0)
        for number in range(1, count + 1):
            contents += _contents(pickle.load(waiting), furniture, seen)
            if not number % _PAGES_BETWEEN_REPORTS:
                progress(count, count)
    read = blocks_of(contents)
    blocks = illustrate(read)
    if survey.unread and not survey.has_text and len(blocks) == len(read):
        raise UnreadableFile(joined([_ONLY_PICTURES, *survey.unread]))
    survey.excuse(Counter(block.place.page for block in blocks) - Counter(block.place.page for block in read))
    unread = tuple(sorted(number for numbers in survey.unread.values() for number in numbers))
    warnings = tuple(unread_warning(numbers, fault) for fault, numbers in survey.unread.items())
    return ParsedDocument(tuple(blocks), shown_title(read), count, unread, warnings, metadata)


def shown_title(blocks: Sequence[Block]) -> str:
    """The title in the metadata is too often that of a template, so only one that is shown counts."""
    top = [block for block in blocks if block.level == 1]
    is_title = len(top) == 1 and top[0].place.page == 1 and top[0] in blocks[:5]
    return top[0].text if is_title else ""


class _Survey:
    """What is kept in memory of each page."""

    def __init__(self) -> None:
        self.unread: dict[Text, list[int]] = defaultdict(list)
        self.has_text = False
        self._margins: dict[int, list[Line]] = {}
        self._letters: Counter[float] = Counter()

    def add(self, page: Page) -> None:
        if page.fault:
            self.unread[page.fault].append(page.number)
        if sheet := page.sheet:
            self._margins[page.number] = margin_lines(list(sheet.lines), sheet.frame.page)
            for line in sheet.lines:
                self._letters[line.size] += len(line.text)
            # A stamp on a scan that was not read is not worth a document.
            is_stamp = page.fault and sum(len(line.text) for line in sheet.lines) <= LONGEST_STAMP
            self.has_text |= bool(sheet.tables or (sheet.lines and not is_stamp))

    def excuse(self, described: Container[int | None]) -> None:
        """A photograph that has been described is read, though OCR found no text in it."""
        if left := [number for number in self.unread.pop(NOTHING_FOUND, ()) if number not in described]:
            self.unread[NOTHING_FOUND] = left

    def furniture(self) -> Furniture:
        return find_furniture(self._margins, max(self._letters, key=self._letters.__getitem__, default=0.5))


def _contents(page: Page, furniture: Furniture, seen: set[str]) -> list[Placed]:
    """`seen` collects the asides, so that a watermark is given once."""
    sheet, number = page.sheet, page.number
    if sheet is None:
        return []
    kept = dict.fromkeys(furniture.kept[number])
    headers = [line for line in kept if line.rect.top < sheet.frame.page.centre[1]]
    contents = [_placed(Paragraph((line,)), sheet, number, is_aside=True) for line in headers]
    contents += [_placed(content, sheet, number) for content in _laid_out(sheet, furniture.dropped[number])]
    for inset in page.insets:
        _insert(contents, [_placed(content, inset, number, is_aside=True) for content in _laid_out(inset, [])])
    asides = [(line, sheet) for line in kept if line not in headers]
    asides += [(line, owner) for owner in (sheet, *page.insets) for line in owner.asides]
    for line, owner in asides:
        if line.text not in seen:
            seen.add(line.text)
            contents.append(_placed(Paragraph((line,)), owner, number, is_aside=True))
    return contents


def _laid_out(sheet: Sheet, dropped: list[Line]) -> Iterator[Paragraph | Table]:
    items: list[Item] = [*(part for line in sheet.lines if line not in dropped for part in line.parts()), *sheet.tables]
    for region in regions(items):
        yield from region_contents(region, sheet.frame)


def _placed(content: Paragraph | Table, sheet: Sheet, number: int, is_aside: bool = False) -> Placed:
    place = Place(number, sheet.frame.box(content.rect))
    return Placed(Prose.of(content) if isinstance(content, Paragraph) else content, place, is_aside)


def _insert(contents: list[Placed], inset: list[Placed]) -> None:
    """A figure is read before the first text under it."""
    boxes = [placed.place.box for placed in inset if placed.place.box]
    if not boxes:
        return
    left, top, right = min(box[0] for box in boxes), min(box[1] for box in boxes), max(box[2] for box in boxes)
    below = [(index, box) for index, placed in enumerate(contents) if (box := placed.place.box) and box[1] >= top]
    under = [(index, box) for index, box in below if box[0] < right and box[2] > left]
    position = (under or below)[0][0] if below else len(contents)
    contents[position:position] = inset

"""A page of a PDF or an image file as a picture, with a passage highlighted."""

import io
import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import pypdfium2
from PIL import Image, ImageChops, ImageDraw

from sparkx.core.content import Box
from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.ingest.parsers.image import image_page, is_image, page_count
from sparkx.ingest.parsers.pdf.geometry import Word, lines_of
from sparkx.ingest.parsers.pdf.words import PageWords, page_words
from sparkx.ingest.parsers.pdfium import open_pdf, page_picture

_WIDTH = 1100
_TALLEST = 4000
_PADDING = 3
_PASSAGE_COLOUR = (255, 249, 222)
_QUOTE_COLOUR = (255, 218, 92)
# Shorter matches than this, in letters, are chance.
_SHORTEST_PART = 8
_LONGEST_QUOTE = 2000
_CELL_OR_LINE = re.compile(r"(?<!\\)\||\n")


def render_page(path: Path, page: int, boxes: Sequence[Box], quote: str = "") -> bytes:
    """A PNG. `boxes` are tinted lightly, and the lines of `quote` strongly if the page has them as text."""
    picture, quoted = (_image_page(path, page), []) if is_image(path) else _pdf_page(path, page, boxes, quote)
    tint = Image.new("RGB", picture.size, "white")
    for own, colour in ((boxes, _PASSAGE_COLOUR), (quoted, _QUOTE_COLOUR)):
        for left, top, right, bottom in own:
            corners = (left * tint.width - _PADDING, top * tint.height - _PADDING)
            opposite = (right * tint.width + _PADDING, bottom * tint.height + _PADDING)
            ImageDraw.Draw(tint).rectangle((corners, opposite), colour)
    output = io.BytesIO()
    # Multiplying keeps the ink black, as a highlighter does.
    ImageChops.multiply(picture, tint).save(output, "PNG", compress_level=3)
    return output.getvalue()


def highlight_top(path: Path, page: int, boxes: Sequence[Box], quote: str = "") -> float:
    """Where the quote starts, or else the passage, as a fraction of the page's height."""
    quoted = []
    if not is_image(path):
        with open_pdf(path) as document:
            quoted = _quote_boxes(document[_index(page, len(document))], boxes, quote)
    return min((box[1] for box in quoted or boxes), default=0.0)


def _pdf_page(path: Path, page: int, boxes: Sequence[Box], quote: str) -> tuple[Image.Image, list[Box]]:
    with open_pdf(path) as document:
        document.init_forms()
        shown = document[_index(page, len(document))]
        width, height = shown.get_size()
        return page_picture(shown, min(_WIDTH / width, _TALLEST / height)), _quote_boxes(shown, boxes, quote)


def _image_page(path: Path, page: int) -> Image.Image:
    picture = image_page(path, _index(page, page_count(path)))
    picture.thumbnail((_WIDTH, _TALLEST))
    return picture


def _index(number: int, count: int) -> int:
    if not 1 <= number <= count:
        raise NotFound(Text(f"There is no page {number}. The last is {count}.", f"没有第 {number} 页，共 {count} 页。"))
    return number - 1


def _letters(text: str) -> str:
    """Spaces, hyphens and Markdown differ between the page and the quote, and letters and digits do not."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _quote_boxes(page: pypdfium2.PdfPage, passage: Sequence[Box], quote: str) -> list[Box]:
    quote = quote[:_LONGEST_QUOTE]
    if not _letters(quote):
        return []
    words = page_words(page)
    finder = _Finder(words, passage)
    found = finder.whole(quote) or finder.in_parts(quote)
    return [words.frame.box(part.rect) for line in lines_of(found) for part in line.parts(2)]


class _Finder:
    """Searches the letters of a page in the order they are drawn, and answers with one `Word` for each letter."""

    def __init__(self, words: PageWords, passage: Sequence[Box]) -> None:
        self._frame, self._passage = words.frame, passage
        self._letters = [letter for word in words.upright for letter in _spelled(word)]
        self._text = "".join(letter.text for letter in self._letters)

    def whole(self, quote: str) -> list[Word]:
        return next(iter(self._matches(_letters(quote))), [])

    def in_parts(self, quote: str) -> list[Word]:
        """For cells that are not drawn row by row, and quotes that start or end on another page."""
        parts = sorted(filter(None, map(_letters, _CELL_OR_LINE.split(quote))), key=len, reverse=True)
        candidates = [matches for part in parts if (matches := self._matches(part) or self._overlap(part))]
        if not candidates:
            return []
        anchor = min(candidates, key=len)[0]

        def distance(match: list[Word]) -> float:
            return abs(match[0].rect.top - anchor[0].rect.top)

        nearest = (min(matches, key=distance) for matches in candidates)
        close = (match for match in nearest if len(match) >= _SHORTEST_PART or distance(match) < 2 * anchor[0].size)
        return [letter for match in close for letter in match]

    def _matches(self, letters: str) -> list[list[Word]]:
        """Those inside the passage, if there are any."""
        matches = [self._letters[found.start() : found.end()] for found in re.finditer(re.escape(letters), self._text)]
        return [match for match in matches if self._in_passage(match[0])] or matches

    def _overlap(self, letters: str) -> list[list[Word]]:
        start, _, length = SequenceMatcher(None, self._text, letters, autojunk=False).find_longest_match()
        match = self._letters[start : start + length]
        is_real = length >= max(_SHORTEST_PART, len(letters) / 5) and self._in_passage(match[0])
        return [match] if is_real else []

    def _in_passage(self, letter: Word) -> bool:
        left, top, right, bottom = self._frame.box(letter.rect)
        x, y = (left + right) / 2, (top + bottom) / 2
        return not self._passage or any(box[0] <= x <= box[2] and box[1] <= y <= box[3] for box in self._passage)


def _spelled(word: Word) -> list[Word]:
    """Each letter reaches over the punctuation after it, so that the highlight has no holes."""
    letters: list[Word] = []
    step = word.rect.width / len(word.text)
    for index, character in enumerate(word.text):
        rect = word.rect._replace(left=word.rect.left + index * step, right=word.rect.left + (index + 1) * step)
        own = [Word(letter, rect, word.size) for letter in _letters(character)]
        if letters and not own:
            last = letters.pop()
            own = [Word(last.text, last.rect._replace(right=rect.right), word.size)]
        letters += own
    return letters

"""The words of a page, from PDFium's characters."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pypdfium2
from pypdfium2 import raw

from sparkx.ingest.parsers.pdf.geometry import LINE_END_HYPHEN, Frame, Rect, Word
from sparkx.ingest.parsers.prose import symbol

_BOLD_FONT = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx|simhei|黑体", re.I)
_SYMBOL_FONT = re.compile(r"dings", re.I)
_UNKNOWN = "\ufffd"
_ASCENT = 0.85


@dataclass(frozen=True, slots=True)
class PageWords:
    """Words are in the order they are drawn. `turned` ones do not run with the rest: margin notes and watermarks."""

    frame: Frame
    upright: list[Word]
    turned: list[Word]
    slanted: list[Word]

    @property
    def garbled(self) -> bool:
        """Whether the fonts fail to say which characters they draw."""
        text = "".join(word.text for word in self.upright)
        return text.count(_UNKNOWN) > 0.3 * len(text)


@dataclass(frozen=True, slots=True)
class _Style:
    """`turns` is the direction of the text in quarters, and None when it is slanted."""

    font: str
    size: float
    bold: bool
    turns: int | None


@dataclass(slots=True)
class _Run:
    """A word in the PDF's own coordinates."""

    text: str
    style: _Style
    origin: tuple[float, float]
    first: tuple[float, float, float, float]
    last: tuple[float, float, float, float]
    spaced: bool


def page_words(page: pypdfium2.PdfPage) -> PageWords:
    text_page = page.get_textpage()
    runs = list(_runs(text_page.raw, text_page.count_chars()))
    text_page.close()
    directions: Counter[int] = Counter()
    for run in runs:
        if run.style.turns is not None:
            directions[run.style.turns] += len(run.text)
    shown_turns = page.get_rotation() // 90
    frame = Frame(page.get_bbox(), max(directions, key=directions.__getitem__, default=shown_turns), shown_turns)
    words = PageWords(frame, [], [], [])
    visible = frame.page
    seen = set()
    for run in runs:
        word = _word(run, frame)
        # Bold is sometimes faked by drawing the text twice.
        spot = (word.text, round(word.rect.left), round(word.rect.top))
        if spot not in seen and visible.holds(*word.rect.centre):
            seen.add(spot)
            turns = run.style.turns
            (words.upright if turns == frame.turns else words.slanted if turns is None else words.turned).append(word)
    return words


def _word(run: _Run, frame: Frame) -> Word:
    first, last, size = run.first, run.last, run.style.size
    rect = frame.rect(min(first[0], last[0]), min(first[1], last[1]), max(first[2], last[2]), max(first[3], last[3]))
    if run.style.turns == frame.turns:
        # Fonts disagree about their own height, so it is taken from the size, unless that is what is wrong (Type 3).
        if not rect.height / 3 < size < rect.height * 3 and rect.height > 1:
            size = rect.height
        top = frame.rect(*run.origin, *run.origin).top - _ASCENT * size
        rect = Rect(rect.left, top, rect.right, top + size)
    return Word(run.text, rect, size, run.style.bold, run.spaced)


def _runs(text_page: object, count: int) -> Iterator[_Run]:
    styles: dict[bytes, _Style] = {}
    box, x, y = raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
    run, spaced = None, False
    for index in range(count):
        code = raw.FPDFText_GetUnicode(text_page, index)
        if code in (9, 10, 13, 32, 0xA0, 0x3000):
            spaced = spaced or not raw.FPDFText_IsGenerated(text_page, index)
            continue
        owner = raw.FPDFText_GetTextObject(text_page, index)
        style = styles.get(bytes(owner)) or styles.setdefault(bytes(owner), _style(text_page, index, owner))
        raw.FPDFText_GetLooseCharBox(text_page, index, box)
        bounds = (box.left, box.bottom, box.right, box.top)
        character = _character(code, style.font)
        if run and not spaced and style is run.style and _touches(run.last, bounds, style):
            run.text += character
            run.last = bounds
        elif character:
            if run:
                yield _finished(run)
            raw.FPDFText_GetCharOrigin(text_page, index, x, y)
            run, spaced = _Run(character, style, (x.value, y.value), bounds, bounds, spaced), False
    if run:
        yield _finished(run)


def _finished(run: _Run) -> _Run:
    """PDFium gives a character beyond U+FFFF as two halves."""
    run.text = run.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return run


def _touches(last: tuple[float, ...], following: tuple[float, ...], style: _Style) -> bool:
    along = (style.turns or 0) % 2
    gap = max(following[along] - last[along + 2], last[along] - following[along + 2])
    return style.turns is None or gap <= 0.12 * style.size


def _character(code: int, font: str) -> str:
    if 0xF000 <= code <= 0xF0FF or (code < 0x100 and _SYMBOL_FONT.search(font)):
        return symbol(f"{code:04X}", font)
    if code in (2, 0xFFFE):
        return LINE_END_HYPHEN
    return _UNKNOWN if code < 32 or 0xE000 <= code <= 0xF8FF or code > 0x10FFFF else chr(code)


def _style(text_page: object, index: int, owner: object) -> _Style:
    matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(256)
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    raw.FPDFText_GetFontInfo(text_page, index, name, len(name), None)
    font = name.value.decode("utf-8", "replace") + name.value.decode("gbk", "replace")
    stated = raw.FPDFText_GetFontSize(text_page, index)
    quarters = math.atan2(matrix.b, matrix.a) / (math.pi / 2) + (2 if stated < 0 else 0)
    stroked = raw.FPDFTextObj_GetTextRenderMode(owner) == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
    return _Style(
        font,
        size=max(abs(stated) * math.hypot(matrix.c, matrix.d), 0.1),
        bold=stroked or bool(_BOLD_FONT.search(font)),
        turns=round(quarters) % 4 if abs(quarters - round(quarters)) < 0.1 else None,
    )

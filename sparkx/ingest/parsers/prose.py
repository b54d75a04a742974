"""What the look of a line says about it, for formats that do not mark headings, lists or the ends of paragraphs."""

import re
from collections.abc import Iterable

from sparkx.core.text import HAN

_NUMERAL = "[零〇一二三四五六七八九十百千两]+"
_ORDINAL = rf"第\s*(?:{_NUMERAL}|\d+)\s*"
# From the outermost kind of heading to the innermost.
_NUMBERINGS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_ORDINAL}(?:部分|[编編篇卷])|(?:Part|PART) (?:\d+|[IVX]+)\b",
        rf"{_ORDINAL}[章回]|(?:Chapter|CHAPTER) (?:\d+|[IVX]+)\b|(?:Appendix|APPENDIX) [A-Z\d]\b",
        rf"{_ORDINAL}[节節]",
        rf"{_NUMERAL}\s*、",
        rf"[（(]{_NUMERAL}[）)]",
        r"\d{1,2}(?:\s*、|[.．](?!\d)|\s+(?=[^\W\d]))",
        r"\d{1,2}\.\d{1,2}\.?\s+(?=[^\W\d])",
        r"\d{1,2}(?:\.\d{1,2}){2,}\.?\s*(?=[^\W\d])",
        r"[（(]\d{1,2}[）)]",
    )
)
FIRST_ARABIC_RANK = 5
"""Numberings from this rank on are as common in lists as in headings."""

CHECK_BOXES = "□☐☑☒√✓"
BULLET = re.compile(r"[•●○◦▪■◆◇►▶➢·]\s*|[-*+–]\s+")
_ITEM = re.compile(
    rf"{BULLET.pattern}|\d{{1,3}}(?:[.)]\s|[、．）]|\.(?=[{HAN}]))|[（(](?:\d{{1,2}}|[a-z]|{_NUMERAL})[）)]"
    rf"|[a-z][.)]\s|[①-⑳]|{_NUMERAL}、"
)
_CLAUSE = re.compile(rf"{_ORDINAL}[条條章节節](?:\s|$|[【（(：:])")
_UNSPACED = re.compile(f"[{HAN}\u3000-\u30ff\uff00-\uffef]")
_SENTENCE_END = re.compile(r"[。！？；.!?;][”’」』）)\"']*$")
_LONGEST_HEADING = 90
_WINGDINGS = {"FE": "☑", "FD": "☒", "FC": "✓", "FB": "✗", "A8": "□", "6F": "□"} | dict.fromkeys(
    ("B7", "A7", "6C", "6E", "75", "76", "D8", "9F", "B2"), "•"
)
_WINGDINGS_2 = {"52": "☑", "53": "☒", "54": "☒", "50": "✓", "4F": "✗", "A3": "□", "2A": "□"}


def numbering_rank(text: str) -> int | None:
    return next((rank for rank, pattern in enumerate(_NUMBERINGS) if pattern.match(text)), None)


def is_list_item(text: str) -> bool:
    return bool(_ITEM.match(text))


def starts_paragraph(text: str) -> bool:
    return bool(_ITEM.match(text) or _CLAUSE.match(text) or text.startswith(tuple(CHECK_BOXES)))


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:]))


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))


def display_width(text: str) -> int:
    return len(text) + len(_UNSPACED.findall(text))


def could_be_heading(text: str) -> bool:
    """Short, not the whole or the start of a sentence, and no line of a table of contents."""
    return (
        display_width(text) <= _LONGEST_HEADING
        and any(character.isalpha() for character in text)
        and not re.search(r"[。；;]|[，,.、]$|\.{4}|…{2}|\t\d+$|\n", text)
    )


def numbered_heading_rank(text: str) -> int | None:
    """The rank of a line that is a heading by its wording alone, such as 第二章 总则 or Chapter 3."""
    rank = numbering_rank(text)
    sure = rank is not None and rank < FIRST_ARABIC_RANK and could_be_heading(text) and "，" not in text
    return rank if sure else None


def unwrapped(lines: Iterable[str]) -> str:
    """Join the lines of one paragraph. Chinese takes no space, and nor does a word broken at its hyphen."""
    parts: list[str] = []
    for line in filter(None, map(str.strip, lines)):
        if parts:
            last = parts[-1]
            if last.endswith("\xad"):
                parts[-1] = last[:-1]
            elif not (is_unspaced(last[-1]) or is_unspaced(line[0]) or re.search(r"\w[-–/]$", last[-2:])):
                parts.append(" ")
        parts.append(line)
    return "".join(parts)


def symbol(code: str, font: str) -> str:
    """The meaning of a character of a symbol font, by its hexadecimal code. Forms use them for ticked boxes."""
    marks = _WINGDINGS_2 if re.search(r"wingdings\W?2", font, re.I) else _WINGDINGS
    return marks.get(code.upper()[-2:], "")

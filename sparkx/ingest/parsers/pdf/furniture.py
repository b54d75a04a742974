"""Running headers, footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.pdf.geometry import Line, Rect

# Shares of the page's height.
_MARGIN = 0.13
_OUTER_MARGIN = 0.07
_DEEPEST = 3
_NUMBER = re.compile(r"(?<!\d)\d{1,6}(?!\d)")
_PAGE_NUMBER = re.compile(
    r"[-–—\s]*(?:page|p\.|第)?\s*\d{1,4}\s*页?(?:[\s,，/]*(?:of|/|共)\s*\d+\s*页?)?[-–—\s]*", re.I
)


@dataclass(frozen=True, slots=True)
class Furniture:
    """By page number. The first of each header is `kept`, since it may say what nothing else does."""

    dropped: dict[int, list[Line]]
    kept: dict[int, list[Line]]


def margin_lines(lines: list[Line], page: Rect) -> list[Line]:
    """The lines at the top and the foot of a page that stand apart from its body."""
    found: list[Line] = []
    for edge, inwards in ((page.top, lines), (page.bottom, lines[::-1])):
        depth = 0
        for index, line in enumerate(inwards[:_DEEPEST]):
            y = line.rect.centre[1]
            if abs(y - edge) > _MARGIN * page.height:
                break
            is_apart = all(abs(other.rect.centre[1] - y) > 2.2 * line.size for other in inwards[index + 1 : index + 2])
            if is_apart or abs(y - edge) < _OUTER_MARGIN * page.height:
                depth = index + 1
        found += inwards[:depth]
    return found


def find_furniture(margins: dict[int, list[Line]], body_size: float) -> Furniture:
    """A margin line is furniture when it recurs, unchanged or with one number that counts the pages."""
    alike: dict[tuple[str, int], list[tuple[int, Line]]] = defaultdict(list)
    for page, lines in margins.items():
        for line in lines:
            if line.size <= max(body_size * 1.3, 12):
                for key in _forms(line, page, body_size):
                    alike[key].append((page, line))
    furniture = Furniture(defaultdict(list), defaultdict(list))
    for (form, offset), found in alike.items():
        is_number = bool(_PAGE_NUMBER.fullmatch(found[0][1].text)) and "\0" in form
        if len({page for page, _ in found}) >= min(3, max(len(margins), 2)) or (is_number and not offset):
            for page, line in found:
                furniture.dropped[page].append(line)
            if not is_number:
                furniture.kept[found[0][0]].append(found[0][1])
    return furniture


def _forms(line: Line, page: int, body_size: float) -> Iterator[tuple[str, int]]:
    text = line.text
    yield text, 0
    # "Chapter 3" on page 3 and "Rule 3 applies." are not page numbers.
    if (line.size > body_size * 1.1 and not _PAGE_NUMBER.fullmatch(text)) or prose.ends_sentence(text):
        return
    for number in _NUMBER.finditer(text):
        before, after = text[: number.start()], text[number.end() :]
        is_named = re.search(r"(?:page|p\.|[|·•]|\s[–—-])\s*$", before, re.I) or re.match(r"\s*(?:页|/|of\b)", after)
        stands_alone = any(_PAGE_NUMBER.fullmatch(part.text) and number[0] in part.text for part in line.parts())
        ends_long_line = len(text) > 50 and not (before and after)
        if is_named or stands_alone or ends_long_line or line.size < body_size * 0.75:
            yield f"{before}\0{after}", int(number[0]) - page

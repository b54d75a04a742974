"""Turn HTML elements into blocks. The walk keeps its own stack, because pages nest deeper than Python recurses."""

import re
from collections.abc import Set
from dataclasses import dataclass
from itertools import count

from lxml import etree

from sparkx.core.content import Block
from sparkx.ingest.parsers import prose
from sparkx.ingest.parsers.limits import ROWS_BETWEEN_REPORTS, check_rows
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import Element
from sparkx.ingest.parsers.tables import Grid, GridCell, flattened, table_blocks

UNSHOWN = frozenset(
    {"title", "script", "style", "template", "svg", "iframe", "select", "rt", "rp", "annotation", "xml", "noembed"}
)
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "p div section article main header footer aside nav blockquote address center figure figcaption details "
        "summary dl dt dd ul ol li table caption tr td th form fieldset legend hr pre body h1 h2 h3 h4 h5 h6",
    )
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.I)
# What a click reveals is content.
_FOLDED = re.compile(r"tab|collaps|accordion|panel|answer|faq|content|until-found", re.I)
_SPACES = re.compile(r"[ \t\n\f\r]+")
_LONGEST_CELL = 600
_WIDEST_SPAN = 100


def blocks_of(root: Element, options: ParseOptions, skipped: Set[Element] = frozenset()) -> list[Block]:
    return _Reader(options, skipped).read(root)


@dataclass(slots=True)
class _List:
    next_number: int | None


class _Reader:
    def __init__(self, options: ParseOptions, skipped: Set[Element], *, in_cell: bool = False) -> None:
        self._options, self._skipped, self._in_cell = options, skipped, in_cell
        self._blocks: list[Block] = []
        self._parts: list[str] = []
        self._lists: list[_List] = []
        self._marker = ""
        self._level = 0

    def read(self, root: Element) -> list[Block]:
        walk = etree.iterwalk(root, events=("start", "end"))
        whole = None
        for step, (event, element) in enumerate(walk, 1):
            if event == "end":
                if element is not whole:
                    self._close(element)
                self._add(None if element is root else element.tail)
            elif self._read_whole(element):
                whole = element
                walk.skip_subtree()
            else:
                self._open(element)
            if step % ROWS_BETWEEN_REPORTS == 0:
                self._options.progress(0, 1)
        self._flush()
        return self._blocks

    def _read_whole(self, element: Element) -> bool:
        if element.tag in UNSHOWN or element in self._skipped or _is_hidden(element):
            return True
        if element.tag == "pre":
            self._flush()
            self._blocks.append(Block("code", _preformatted(element)))
            return True
        return element.tag == "table" and self._table(element)

    def _open(self, element: Element) -> None:
        tag = element.tag
        if tag in _BLOCKS:
            self._flush()
        if tag in ("ul", "ol"):
            self._lists.append(_List(_number(element, "start", 1) if tag == "ol" else None))
        elif tag == "li":
            self._marker = self._next_marker(element)
        elif tag == "br":
            self._parts.append("\r")
        elif tag == "sup" and (element.text or "").isdecimal() and self._parts and self._parts[-1][-1].isdecimal():
            self._parts.append("^")
        self._level = _HEADINGS.get(tag, self._level)
        self._add(element.text)

    def _close(self, element: Element) -> None:
        if element.tag in _BLOCKS:
            self._flush()
        if element.tag in ("ul", "ol"):
            self._lists.pop()
        elif element.tag == "li":
            self._marker = ""
        elif element.tag in _HEADINGS:
            self._level = 0

    def _next_marker(self, item: Element) -> str:
        indent = "   " * min(max(len(self._lists) - 1, 0), 8)
        if not self._lists or self._lists[-1].next_number is None:
            return f"{indent}- "
        number = _number(item, "value", self._lists[-1].next_number)
        self._lists[-1].next_number = number + 1
        return f"{indent}{number}. "

    def _add(self, text: str | None) -> None:
        if text:
            self._parts.append(text)

    def _flush(self) -> None:
        """A line break is held as a carriage return, which the source no longer has."""
        text = "\n".join(map(_collapsed, "".join(self._parts).split("\r"))).strip()
        self._parts = []
        if not text:
            return
        if self._level and len(text) <= _LONGEST_CELL:
            self._blocks.append(Block("heading", text, level=self._level))
        elif self._marker:
            self._blocks.append(Block("list_item", self._marker + text))
        else:
            self._blocks += [Block("paragraph", part) for part in re.split(r"\n{2,}", text)]
        self._marker = ""

    def _table(self, table: Element) -> bool:
        """False for a table that only lays the page out, whose cells are then read as ordinary blocks."""
        rows = [row for row in table.xpath("tr|*/tr") if not _is_hidden(row) and row not in self._skipped]
        cells = [row.xpath("td|th") for row in rows]
        if _is_layout(table, cells) or (self._in_cell and table.find(".//table") is not None):
            return False
        check_rows(len(rows), self._options)
        self._flush()
        self._blocks += [Block("paragraph", self._cell_text(caption)) for caption in table.iterfind("caption")]
        if len(rows) == 1:
            self._blocks.append(Block("paragraph", " ".join(map(self._cell_text, cells[0]))))
        elif all([cell.tag for cell in row] == ["th", "td"] for row in cells):
            self._blocks.append(Block("table", rows=(("", ""), *(tuple(map(self._cell_text, row)) for row in cells))))
        else:
            self._blocks += table_blocks(self._grid(cells))
        return True

    def _grid(self, rows: list[list[Element]]) -> Grid:
        placed: list[dict[int, GridCell]] = [{} for _ in rows]
        for index, row in enumerate(rows):
            free = (column for column in count() if column not in placed[index])
            for element in row:
                cell, left = GridCell(self._cell_text(element)), next(free)
                columns = range(left, left + min(_number(element, "colspan", 1) or 1, _WIDEST_SPAN))
                for line in placed[index : index + (_number(element, "rowspan", 1) or len(rows))]:
                    line.update(dict.fromkeys(columns, cell))
            if index % ROWS_BETWEEN_REPORTS == 0:
                self._options.progress(0, 1)
        width = max(max(line, default=0) for line in placed) + 1
        return [[line.get(column) or GridCell("") for column in range(width)] for line in placed]

    def _cell_text(self, cell: Element) -> str:
        return " ".join(map(flattened, _Reader(self._options, self._skipped, in_cell=True).read(cell)))


def _collapsed(text: str) -> str:
    """A source line that wraps inside Chinese text is no space."""
    lines = [line.strip() for line in _SPACES.sub(lambda gap: "\n" if "\n" in gap[0] else " ", text).split("\n")]
    lines = list(filter(None, lines))
    return "".join(
        line if not index or (prose.is_unspaced(lines[index - 1][-1]) and prose.is_unspaced(line[0])) else f" {line}"
        for index, line in enumerate(lines)
    )


def _preformatted(element: Element) -> str:
    parts = []
    for event, part in etree.iterwalk(element, events=("start", "end")):
        if event == "start":
            parts.append(part.text or "")
        elif part is not element:
            ends_line = part.tag == "br" or (part.tag in ("div", "li") and not (part.tail or "").startswith("\n"))
            parts.append("\n" * ends_line + (part.tail or ""))
    return "".join(parts)


def _is_hidden(element: Element) -> bool:
    if element.get("hidden") is None and not _HIDING_STYLE.search(element.get("style", "")):
        return False
    names = " ".join(element.get(name, "") for name in ("class", "id", "role", "hidden"))
    return element.tag not in ("html", "body") and not _FOLDED.search(names)


def _is_layout(table: Element, rows: list[list[Element]]) -> bool:
    """A table with text outside its cells counts too, since only the ordinary walk finds that."""
    if table.get("role") in ("presentation", "none") or all(len(row) < 2 for row in rows):
        return True
    if table.xpath(
        "(.|tr|*/tr|tbody)/text()[normalize-space()]|(tr|*/tr)/*[not(self::td or self::th)][normalize-space()]"
    ):
        return True
    if table.xpath("(.|tbody)/*[not(self::tr or self::caption or tr)][normalize-space()]"):
        return True
    if len(rows) > 1 and any(cell.tag == "th" for row in rows for cell in row):
        return False
    if next(table.iterdescendants("table", "pre", "h1", "h2", "h3"), None) is not None:
        return True
    return len(rows) < 4 and any(len("".join(cell.itertext())) > _LONGEST_CELL for row in rows for cell in row)


def _number(element: Element, name: str, default: int) -> int:
    found = re.match(r"\s*(\d{1,9})", element.get(name, ""))
    return int(found[1]) if found else default

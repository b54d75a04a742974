"""Word documents. The XML is walked directly, because python-docx skips text boxes, insertions and content controls."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.core.errors import UnreadableFile
from sparkx.ingest.parsers import office_pictures, prose
from sparkx.ingest.parsers.docx_numbering import Numbering, W, number, value
from sparkx.ingest.parsers.limits import ROWS_BETWEEN_REPORTS
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import Element, links_of, office_metadata, open_package, parse_xml
from sparkx.ingest.parsers.pictures import Pictures
from sparkx.ingest.parsers.signatures import DAMAGED
from sparkx.ingest.parsers.tables import GridCell, flattened, table_blocks

_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
# A fallback repeats its sibling for older readers; the others are not shown.
_SKIPPED = {
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
    *(W + name for name in ("del", "moveFrom", "pPr", "rPr", "rt")),
}
_CHARACTERS = {W + "tab": "\t", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_MATH_FORMS = {
    _MATH + name: form
    for name, form in {
        "sup": "^({})",
        "sub": "_({})",
        "num": "({})",
        "den": "/({})",
        "d": "({})",
        "rad": "√({})",
    }.items()
}
_NOTES = {W + "footnoteReference": "footnotes", W + "endnoteReference": "endnotes"}
_BODY_OUTLINE = 9
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(wordprocessingml|officeDocument)/")


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    with open_package(path, options) as package:
        parts, metadata = _parts(package), office_metadata(package)
        if parts["document"].tag != W + "document":
            raise UnreadableFile(DAMAGED)
        reader = _Reader(parts, _descriptions(package, parts["document"], options.pictures) if options.pictures else {})
    blocks: list[Block] = []
    for block in reader.blocks(parts["document"]):
        blocks.append(block)
        if len(blocks) % ROWS_BETWEEN_REPORTS == 0:
            options.progress(0, 1)
    return ParsedDocument(tuple(_with_unstyled_headings(blocks)), reader.title, metadata=metadata)


def _parts(package: zipfile.ZipFile) -> dict[str, Element]:
    """Only the parts that hold text are opened, so a broken picture or link does no harm."""
    main = links_of(package, "")["officeDocument"]
    folder = main[: main.rfind("/") + 1]
    names = {name: f"{folder}{name}.xml" for name in ("styles", "numbering", *_NOTES.values())}
    present = {name: member for name, member in names.items() if member in package.namelist()}
    return {
        name: parse_xml(_STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", package.read(member)))
        for name, member in (present | {"document": main}).items()
    }


def _descriptions(package: zipfile.ZipFile, document: Element, pictures: Pictures) -> dict[Element, list[Block]]:
    """For each picture that is shown."""
    links = cache(lambda: links_of(package, links_of(package, "")["officeDocument"]))
    pictures.follow_language_of(" ".join(run.text or "" for run in document.iter(W + "t")))
    return {
        element: office_pictures.described(element, lambda link: package.read(links()[link]), pictures, Place())
        for element in document.iter("{*}pic", "{*}imagedata")
        if not any(map(_is_hidden, element.iterancestors()))
    }


def _is_hidden(element: Element) -> bool:
    return element.tag in _SKIPPED or (element.tag == W + "r" and value(element, "rPr/vanish") in ("true", "1"))


class _Reader:
    def __init__(self, parts: dict[str, Element], descriptions: dict[Element, list[Block]]) -> None:
        self.title = ""
        self._descriptions = descriptions
        self._styles = {style.get(W + "styleId"): style for style in parts.get("styles", ())}
        self._numbering = Numbering(parts.get("numbering"))
        self._notes = {(name, note.get(W + "id")): note for name in _NOTES.values() for note in parts.get(name, ())}

    def blocks(self, container: Element) -> Iterator[Block]:
        for element in _find(container, "p", "tbl"):
            yield from self._paragraph(element) if element.tag == W + "p" else self._table(element)

    def _paragraph(self, paragraph: Element) -> Iterator[Block]:
        asides: list[Element] = []
        text = self._text(paragraph, asides).strip()
        sources = self._property_sources(paragraph)
        list_id = next(filter(None, (value(source, "pPr/numPr/numId") for source in sources)), "")
        depth = _first_number(sources, "pPr/numPr/ilvl", 0)
        label = self._numbering.next_label(list_id, depth)
        if text:
            yield self._classified(text, label, depth, sources)
        for aside in asides:
            # A heading in a text box does not open a section of the text around it.
            for block in self._descriptions.get(aside) or self.blocks(aside):
                yield replace(block, kind="paragraph", level=0) if block.kind == "heading" else block

    def _classified(self, text: str, label: str, depth: int, sources: list[Element]) -> Block:
        style = value(sources[1], "name").lower() if len(sources) > 1 else ""
        named = re.fullmatch(r"(?:heading|标题) ?(\d)", style)
        outline = _first_number(sources, "pPr/outlineLvl", int(named[1]) - 1 if named else _BODY_OUTLINE)
        labelled = f"{label} {text}".strip()
        if style == "title":
            self.title = self.title or text
            return Block("heading", text, level=1)
        if outline < _BODY_OUTLINE and (named or prose.could_be_heading(text)):
            return Block("heading", labelled, level=outline + 1)
        return Block("list_item", "   " * min(depth, 8) + labelled) if label else Block("paragraph", text)

    def _property_sources(self, paragraph: Element) -> list[Element]:
        """The paragraph, its style, and the styles that one is based on."""
        sources = [paragraph]
        style = self._styles.get(value(paragraph, "pPr/pStyle"))
        while style is not None and style not in sources:
            sources.append(style)
            style = self._styles.get(value(style, "basedOn"))
        return sources

    def _text(self, element: Element, asides: list[Element]) -> str:
        """Text boxes, pictures and notes are put in `asides`, to follow the paragraph."""
        tag = element.tag
        if tag in (W + "t", _MATH + "t"):
            return element.text or ""
        if _is_hidden(element):
            return ""
        if tag == W + "txbxContent" or element in self._descriptions:
            asides.append(element)
            return ""
        if tag in _NOTES and (note := self._notes.pop((_NOTES[tag], element.get(W + "id")), None)) is not None:
            asides.append(note)
        if tag == _MATH + "chr":
            return str(element.get(_MATH + "val", ""))
        if tag == W + "sym":
            return prose.symbol(element.get(W + "char", ""), element.get(W + "font", ""))
        text = _CHARACTERS.get(tag) or "".join(self._text(child, asides) for child in element)
        return _MATH_FORMS[tag].format(text) if text and tag in _MATH_FORMS else text

    def _table(self, table: Element) -> Iterator[Block]:
        rows = [list(_find(row, "tc")) for row in _find(table, "tr")]
        if len(rows) == 1 or all(len(row) == 1 for row in rows):
            # One row or one column is a frame around ordinary text.
            yield from (block for row in rows for cell in row for block in self.blocks(cell))
            return
        grid: list[list[GridCell]] = []
        for row, cells in zip(_find(table, "tr"), rows, strict=True):
            line = [GridCell("") for _ in range(min(number(row, "trPr/gridBefore", 0), 64))]
            for cell in cells:
                text = " ".join(map(flattened, self.blocks(cell)))
                continues = value(cell, "tcPr/vMerge") in ("true", "continue") and not text
                above = grid[-1][len(line)] if continues and grid and len(line) < len(grid[-1]) else None
                line += [above or GridCell(text)] * min(max(number(cell, "tcPr/gridSpan", 1), 1), 64)
            grid.append(line)
        yield from table_blocks(grid)


def _find(container: Element, *names: str) -> Iterator[Element]:
    """The nearest descendants of these names, looking through wrappers such as content controls."""
    for child in container:
        if child.tag in (W + name for name in names):
            yield child
        elif child.tag not in _SKIPPED:
            yield from _find(child, *names)


def _first_number(sources: list[Element], path: str, default: int) -> int:
    return next((found for source in sources if (found := number(source, path, -1)) >= 0), default)


def _with_unstyled_headings(blocks: list[Block]) -> Iterator[Block]:
    """Many documents type 第一章 or 一、 in an ordinary paragraph. Those rank below the styled headings."""
    styled = max((block.level for block in blocks), default=0)
    ranks = [None if block.level else prose.numbered_heading_rank(block.text.strip()) for block in blocks]
    used = sorted({rank for rank in ranks if rank is not None})
    for block, rank in zip(blocks, ranks, strict=True):
        yield block if rank is None else replace(block, kind="heading", level=styled + 1 + used.index(rank))

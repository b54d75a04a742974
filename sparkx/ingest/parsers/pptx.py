"""PowerPoint decks. A slide's title is a heading, and its notes follow its shapes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pptx.exc import PythonPptxError
from pptx.package import Package

from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text
from sparkx.ingest.parsers import office_pictures, prose
from sparkx.ingest.parsers.limits import check_slides
from sparkx.ingest.parsers.number_formats import shown
from sparkx.ingest.parsers.options import ParseOptions
from sparkx.ingest.parsers.packages import Element, links_of, office_metadata, open_package, parse_xml
from sparkx.ingest.parsers.pictures import Pictures
from sparkx.ingest.parsers.signatures import DAMAGED
from sparkx.ingest.parsers.tables import Grid, GridCell, table_blocks

Shape = Any
"""One of python-pptx's shapes, which have no useful common type."""

_LINK = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_TITLES = ("title", "ctrTitle")
_FURNITURE = ("sldNum", "dt", "ftr", "hdr", "sldImg")
# In English Metric Units, about 4 mm: shapes that overlap by less still count as apart.
_SLACK = 150_000
_DEEPEST_CUT = 20


def read(path: Path, options: ParseOptions) -> ParsedDocument:
    blocks: list[Block] = []
    pictures: list[int] = []
    with open_package(path, options) as package, path.open("rb") as file:
        count = len(parse_xml(package.read(links_of(package, "")["officeDocument"])).findall("{*}sldIdLst/{*}sldId"))
        check_slides(count, options)
        try:
            deck: Any = Package.open(file).main_document_part
            if options.pictures:
                runs = (run for slide in deck.presentation.slides for run in slide.element.iter("{*}t"))
                options.pictures.follow_language_of(" ".join(run.text or "" for run in runs))
            for number, slide in enumerate(deck.presentation.slides, 1):
                own = [replace(block, place=Place(slide=number)) for block in _slide(slide)]
                own += _described(slide, options.pictures, Place(slide=number)) if options.pictures else ()
                if not own and slide.element.find(".//{*}pic") is not None:
                    pictures.append(number)
                blocks += own
                options.progress(number, count)
        except (PythonPptxError, AttributeError, TypeError) as error:
            raise UnreadableFile(DAMAGED) from error
        metadata = office_metadata(package)
    title = blocks[0].text if blocks and blocks[0].level and blocks[0].place.slide == 1 else ""
    return ParsedDocument(tuple(blocks), title, None, tuple(pictures), _pictures_warning(pictures), metadata)


def _slide(slide: Any) -> Iterator[Block]:
    # python-pptx skips shapes that have a fallback for older readers, as those with an equation do.
    for choice in list(slide.element.iterfind(".//{*}AlternateContent/{*}Choice[1]")):
        for child in list(choice):
            choice.getparent().addprevious(child)
    for alternatives in list(slide.element.iterfind(".//{*}AlternateContent")):
        alternatives.getparent().remove(alternatives)
    titles = [shape for shape in slide.shapes if _role(shape) in _TITLES]
    title = " ".join(block.text for shape in titles for block in _paragraphs(shape.element))
    blocks = list(_shapes(shape for shape in slide.shapes if _role(shape) not in _TITLES))
    if not title and blocks and blocks[0].kind == "paragraph" and prose.could_be_heading(blocks[0].text):
        title = blocks.pop(0).text
    if title:
        yield Block("heading", title, level=1)
    yield from blocks
    if slide.has_notes_slide:
        yield from _shapes(slide.notes_slide.shapes, notes=True)


def _described(slide: Any, pictures: Pictures, place: Place) -> Iterator[Block]:
    for element in slide.element.iter("{*}pic"):
        yield from office_pictures.described(element, lambda link: slide.part.related_part(link).blob, pictures, place)


def _role(shape: Shape) -> str:
    placeholder = shape.element.find("*/{*}nvPr/{*}ph")
    return "" if placeholder is None else str(placeholder.get("type", "body"))


def _shapes(shapes: Iterable[Shape], *, notes: bool = False) -> Iterator[Block]:
    content = [(shape, list(_shape(shape, notes))) for shape in shapes if _role(shape) not in _FURNITURE]
    boxes = [(_box(shape), blocks) for shape, blocks in content if blocks]
    for _, blocks in _reading_order(boxes):
        yield from blocks


_Boxed = tuple[tuple[int, int, int, int], list[Block]]


def _box(shape: Shape) -> tuple[int, int, int, int]:
    top, left = shape.top or 0, shape.left or 0
    return top, left, top + (shape.height or 0), left + (shape.width or 0)


def _reading_order(items: list[_Boxed], depth: int = 0) -> list[_Boxed]:
    """Cut at the widest gap across or down, again and again, so that a column is read to its end."""
    cuts = []
    for axis in (0, 1):
        ordered = sorted(items, key=lambda item: item[0][axis])
        reach = ordered[0][0][axis + 2] if ordered else 0
        for index, (box, _) in enumerate(ordered[1:], 1):
            if box[axis] > reach - _SLACK:
                cuts.append((box[axis] - reach, ordered, index))
            reach = max(reach, box[axis + 2])
    if not cuts or depth == _DEEPEST_CUT:
        return sorted(items, key=lambda item: (item[0][0] // _SLACK, item[0][1]))
    _, ordered, index = max(cuts, key=lambda cut: cut[0])
    return _reading_order(ordered[:index], depth + 1) + _reading_order(ordered[index:], depth + 1)


def _shape(shape: Shape, notes: bool) -> Iterator[Block]:
    element = shape.element
    if element.tag.endswith("}grpSp"):
        yield from _shapes(shape.shapes)
    elif (table := element.find(".//{*}tbl")) is not None:
        yield from table_blocks(_grid(table))
    elif (chart := element.find(".//{*}graphicData/{*}chart")) is not None:
        yield from _chart(parse_xml(shape.part.related_part(chart.get(_LINK + "id")).blob))
    elif (diagram := element.find(".//{*}relIds")) is not None:
        yield from _paragraphs(parse_xml(shape.part.related_part(diagram.get(_LINK + "dm")).blob), bulleted=True)
    else:
        yield from _paragraphs(element, bulleted=_role(shape) in ("body", "obj") and not notes)


def _paragraphs(container: Element, *, bulleted: bool = False) -> Iterator[Block]:
    counts: Counter[int] = Counter()
    for paragraph in container.iter("{*}p"):
        text = "".join("\n" if e.tag.endswith("}br") else e.text or "" for e in paragraph.iter("{*}t", "{*}br")).strip()
        if not text:
            continue
        style = paragraph.find("{*}pPr")
        depth = 0 if style is None else min(int(style.get("lvl", 0)), 8)
        counts = Counter({level: count for level, count in counts.items() if level <= depth})
        if (numbered := paragraph.find("{*}pPr/{*}buAutoNum")) is not None:
            yield Block("list_item", f"{'   ' * depth}{counts[depth] + int(numbered.get('startAt', 1))}. {text}")
            counts[depth] += 1
        elif paragraph.find("{*}pPr/{*}buChar") is not None or (bulleted and paragraph.find("*/{*}buNone") is None):
            yield Block("list_item", f"{'   ' * depth}- {text}")
        else:
            yield Block("paragraph", text)


def _grid(table: Element) -> Grid:
    grid: Grid = []
    for row in table.iterfind("{*}tr"):
        line: list[GridCell] = []
        for column, cell in enumerate(row.iterfind("{*}tc")):
            if cell.get("vMerge") in ("1", "true") and grid and column < len(grid[-1]):
                line.append(grid[-1][column])
            elif cell.get("hMerge") in ("1", "true") and line:
                line.append(line[-1])
            else:
                line.append(GridCell(" ".join(block.text for block in _paragraphs(cell))))
        grid.append(line)
    return grid


def _chart(chart: Element) -> Iterator[Block]:
    """The values that the chart last drew, as a table with one column for each series."""
    for title in chart.iter("{*}title"):
        yield from _paragraphs(title)
    names: list[str] = []
    rows: dict[tuple[int, str], dict[int, str]] = {}
    for column, series in enumerate(chart.iter("{*}ser")):
        names.append(" ".join(value.text or "" for value in series.iterfind("{*}tx//{*}v")))
        labels = _points(series, "cat") or _points(series, "xVal")
        for index, value in (_points(series, "val") or _points(series, "yVal")).items():
            rows.setdefault((index, labels.get(index, "")), {})[column] = value
    body = [(label, *(rows[at, label].get(column, "") for column in range(len(names)))) for at, label in sorted(rows)]
    if body:
        yield Block("table", rows=(("", *names), *body))


def _points(series: Element, name: str) -> dict[int, str]:
    code = series.findtext(f"{{*}}{name}//{{*}}formatCode")
    points: dict[int, str] = {}
    for point in series.iterfind(f"{{*}}{name}//{{*}}pt"):
        index, text = int(point.get("idx", 0)), point.findtext("{*}v") or ""
        with suppress(ValueError):
            text = shown(float(text), code) if code else text
        points[index] = f"{text} {points.get(index, '')}".strip()
    return points


def _pictures_warning(slides: list[int]) -> tuple[Text, ...]:
    listed = ", ".join(map(str, slides))
    warning = Text(
        f"Slides that hold only pictures were not read: {listed}. Save the deck as PDF to have them read by OCR.",
        f"第 {listed} 张幻灯片只有图片，未被读取。如需文字识别，请另存为 PDF。",
    )
    return (warning,) if slides else ()

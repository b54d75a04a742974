"""The Markdown and the HTML tables inside MinerU's results."""

import re

import lxml.html
from markdown_it import MarkdownIt

from sparkx.ingest.parsers.prose import unwrapped
from sparkx.ingest.parsers.tables import Grid, GridCell

_FORMULA = re.compile(r"(?<!\\)(\$[^$\n]+\$)")
_ESCAPED = re.compile(r"\\([*_`~$#])")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{}~]")
_WIDEST_SPAN = 200


class Markup:
    def __init__(self) -> None:
        self._markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def plain(self, markdown: str) -> str:
        """Formulas stay as LaTeX."""
        return _text(_element(self._markdown.renderInline(_protected(markdown))))

    def grid(self, table: str) -> Grid:
        """From a table in HTML or in Markdown. Empty if it is neither."""
        root = _element(table if "<table" in table else self._markdown.render(_protected(table)))
        rows = root.xpath(".//tr[count(ancestor::table) = 1]")
        placed: list[dict[int, GridCell]] = [{} for _ in rows]
        for index, row in enumerate(rows):
            column = 0
            for element in row.xpath("./td | ./th"):
                while column in placed[index]:
                    column += 1
                cell, width = GridCell(unwrapped(_text(element).splitlines())), _span(element, "colspan")
                for covered in placed[index : index + _span(element, "rowspan")]:
                    covered.update(dict.fromkeys(range(column, column + width), cell))
        columns = max((max(row) + 1 for row in placed if row), default=0)
        return [[row.get(column) or GridCell("") for column in range(columns)] for row in placed]


def unescaped(text: str) -> str:
    """Before version 4, text is plain but for a few escaped signs outside formulas."""
    return "".join(part if index % 2 else _ESCAPED.sub(r"\1", part) for index, part in enumerate(_FORMULA.split(text)))


def _protected(markdown: str) -> str:
    return _FORMULA.sub(lambda formula: _PUNCTUATION.sub(r"\\\g<0>", formula[0]), markdown)


def _element(html: str) -> lxml.html.HtmlElement:
    root = lxml.html.document_fromstring(f"<body><div>{html}</div></body>")
    for element in root.iter("br", "p", "li", "td"):
        element.tail = "\n" + (element.tail or "").lstrip("\n")
    return root


def _text(element: lxml.html.HtmlElement) -> str:
    return str(element.text_content())


def _span(cell: lxml.html.HtmlElement, name: str) -> int:
    value = cell.get(name, "").strip()
    return min(max(int(value), 1), _WIDEST_SPAN) if value.isdecimal() else 1

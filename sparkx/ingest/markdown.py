"""A parsed document as Markdown. Ordinary characters are not escaped, so the text can be searched and quoted."""

import re
from collections.abc import Sequence

from sparkx.core.content import Block, ParsedDocument

_BACKTICKS = re.compile("`{3,}")


def to_markdown(document: ParsedDocument) -> str:
    parts: list[str] = []
    previous = None
    for block in document.blocks:
        parts += [separator(previous, block), block_markdown(block)]
        previous = block
    return "".join(parts)


def separator(previous: Block | None, block: Block) -> str:
    if previous is None:
        return ""
    return "\n" if previous.kind == block.kind == "list_item" else "\n\n"


def block_markdown(block: Block) -> str:
    """A list item's text already starts with its bullet or number."""
    if block.kind == "heading":
        return f"{'#' * min(max(block.level, 1), 6)} {block.text}"
    if block.kind == "table":
        return "\n".join([table_head(block.rows[0]), *map(table_row, block.rows[1:])])
    if block.kind == "code":
        fence = max(_BACKTICKS.findall(block.text), key=len, default="``") + "`"
        return f"{fence}\n{block.text}\n{fence}"
    return block.text


def table_head(cells: Sequence[str]) -> str:
    return f"{table_row(cells)}\n|{'-|' * len(cells)}"


def table_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

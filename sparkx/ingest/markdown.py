"""A parsed document as Markdown. Ordinary characters are not escaped, so the text can be searched and quoted."""

import re
from collections.abc import Sequence

from sparkx.core.content import Block, ParsedDocument
from sparkx.ingest.parsers.prose import display_width, is_unspaced, starts_paragraph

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
    if _runs_on(previous, block):
        return "" if is_unspaced(previous.text[-1]) or previous.text[-1] == "-" else " "
    return "\n" if previous.kind == block.kind == "list_item" else "\n\n"


def _runs_on(previous: Block, block: Block) -> bool:
    """A sentence that goes on in the next column or page is two blocks, each with its own place."""
    before, after = previous.place, block.place
    if not (before.box and after.box and block.kind == "paragraph" and previous.kind in ("paragraph", "list_item")):
        return False
    if not (after.box[1] < before.box[1] and before.box[3] > 0.7 and display_width(previous.text) > 40):
        return False
    last, first = previous.text[-1], block.text[:1]
    is_chinese = is_unspaced(last) and is_unspaced(first) and not starts_paragraph(block.text)
    return (last.isalnum() or last in ",，、-") and (first.islower() or is_chinese)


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

"""Notion's own kind of Markdown as the usual kind.

It writes a block to a line, indents children with tabs, and has tags for tables, callouts, toggles and mentions.
"""

import re

from sparkx.connectors.passages import LONGEST_ITEM

_CODE_OR_TABLE = re.compile(r"(^\t*```.*?(?:^\t*```$|\Z)|(?<!\\)<table\b.*?(?:</table>|\Z))", re.M | re.S)
_CELL = re.compile(r"<td\b[^<>]*>((?:\\<|[^<]|<(?!/?td\b))*)")
_DATE = re.compile(r'<mention-date start="([^"<>]*)"(?: end="([^"<>]*)")?[^<>]*>')
# A bracket that is text comes with a backslash before it.
_TAG_OR_SPAN = re.compile(r"(?<!\\)(`[^`\n]*`|<br>)|(?<!\\)</?[a-z][\w-]*(?:\s[^<>]*)?/?>")
_ATTRIBUTES = re.compile(r'(?<!\\)\{(?:[\w-]+="[^"]*" ?)+\}$')


def as_markdown(text: str) -> str:
    blocks = []
    for index, part in enumerate(_CODE_OR_TABLE.split(text[:LONGEST_ITEM])):
        if index % 2 == 0:
            blocks += [_inline(line) for line in part.splitlines()]
        else:
            blocks.append(_table(part) if part.startswith("<") else re.sub(r"(?m)^\t+(?=```)", "", part))
    return "\n\n".join(filter(None, blocks))


def _table(markup: str) -> str:
    rows = [[" ".join(_inline(cell).split()) for cell in _CELL.findall(row)] for row in markup.split("<tr")[1:]]
    lines = ["| " + " | ".join(re.sub(r"(?<!\\)\|", r"\|", cell) for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "-|" * len(rows[0]), *lines[1:]]) if lines else ""


def _inline(line: str) -> str:
    dated = _DATE.sub(lambda date: " – ".join(filter(None, date.groups())), _ATTRIBUTES.sub("", line.strip()))
    return _TAG_OR_SPAN.sub(lambda found: found[1] or "", dated).strip()

"""Putting other people's words into an answer's Markdown, as text."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<|~]|(?<![^\W_])_|_(?![^\W_])|^[>#+-]|&(?=#?\w+;)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def as_text(words: str) -> str:
    """On one line, which may stand in a list or a table's cell."""
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(words.split())))


def as_name(name: str) -> str:
    """As code, because a file's name may look like an address, which even escaped would become a link."""
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{' '.join(name.split())}{padding}{fence}"


def as_block(text: str) -> str:
    """Fenced with more backticks than it holds in a row."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def shortened(words: str, length: int) -> str:
    return words if len(words) <= length else words[: length - 1].rstrip() + "…"

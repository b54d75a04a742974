"""Cutting text down to a number of tokens."""

import re
from bisect import bisect_right

from sparkx.core.text import storable
from sparkx.core.tokens import estimate_tokens

# White space costs no tokens, so the estimate alone would not bound a text's length.
_MOST_CHARACTERS_PER_TOKEN = 8
_BROKEN_WORD = re.compile(r"(?<=\s)[A-Za-z]+$|[\d.,]+$")


def clipped(text: str, tokens: int) -> str:
    """The start of the text. It never ends inside a figure, which would read as another one."""
    start = text[: tokens * _MOST_CHARACTERS_PER_TOKEN]
    if start == text and estimate_tokens(text) <= tokens:
        return text
    length = bisect_right(range(1, len(start) + 1), tokens - 1, key=lambda end: estimate_tokens(start[:end]))
    return _BROKEN_WORD.sub("", start[:length]).rstrip() + "…"


def as_line(text: str, tokens: int) -> str:
    return clipped(" ".join(storable(text).split()), tokens)

"""Names that need no quotes in SQL."""

import re
import unicodedata
from collections.abc import Iterable

# No identifier holds it, so the file's part of a table's name can be told from the sheet's.
SEPARATOR = "__"
_LONGEST = 80


def identifier(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()[:_LONGEST]))


def distinct(names: Iterable[str]) -> list[str]:
    """A repeated name gets a number. SQL ignores case."""
    taken: dict[str, str] = {}
    for name in names:
        free, number = name, 1
        while free.lower() in taken:
            number += 1
            free = f"{name}_{number}"
        taken[free.lower()] = free
    return list(taken.values())

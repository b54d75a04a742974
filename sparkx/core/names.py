"""The names people give to users, groups, knowledge bases and the like."""

import difflib
import unicodedata
from collections.abc import Iterable

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

LONGEST_NAME = 64


def checked_name(name: str) -> str:
    """A name must be usable as one argument of a command and as one segment of a URL."""
    name = unicodedata.normalize("NFC", name).strip()
    unusable = any(character in "/\\" or unicodedata.category(character)[0] == "C" for character in name)
    if unusable or not name.strip(".") or name.startswith("-") or len(name) > LONGEST_NAME:
        raise InvalidInput(
            Text(
                f"Choose another name: 1 to {LONGEST_NAME} characters, with no slash or invisible character,"
                " and not starting with a dash.",
                f"请换一个名称：1 到 {LONGEST_NAME} 个字符，不含斜杠或不可见字符，且不以短横线开头。",
            )
        )
    return name


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_folded = {each.casefold(): each for each in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=likeness)
    return by_folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str], otherwise: Text) -> Text:
    match = nearest(name, known)
    return Text(f"Did you mean “{match}”?", f"您是指“{match}”吗？") if match else otherwise

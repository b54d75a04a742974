"""The words of a question, for the services that search by keyword."""

import re

from sparkx.core.text import HAN
from sparkx.knowledge.terms import terms

_RUN = re.compile(rf"(?P<han>[{HAN}]+)|[^\W{HAN}]+(?:[-.][^\W{HAN}]+)*")
# These only ask for a figure.
_ASKING = re.compile(r"\bhow (?:much|many|long|often)\b|多久|多长", re.IGNORECASE)
_READ = 1000


def keywords(question: str) -> list[str]:
    """The longest first, as they are usually the rarest. None holds a character that is search syntax."""
    words: list[str] = []
    for run in _RUN.finditer(_ASKING.sub(" ", question[:_READ])):
        parts = terms(run[0])
        if run["han"]:
            words += [part for part in parts if not any(part in other and part != other for other in parts)]
        elif parts:
            words.append(run[0].lower())
    return sorted(
        dict.fromkeys([word for word in words if len(word) > 1] or words), key=lambda word: -len(word.encode())
    )

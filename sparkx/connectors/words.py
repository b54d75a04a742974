"""The words of a question, for the services that search by keyword and for choosing among what they return."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence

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


def overlaps(question: str, texts: Sequence[Collection[str]]) -> list[float]:
    """A score for the terms of each text: 0 if it shares none with the question. A term that few have counts most."""
    asked = set(terms(question))
    shared = [asked.intersection(each) for each in texts]
    holding = Counter(term for each in shared for term in each)
    return [sum(math.log(1 + len(texts) / holding[term]) for term in each) for each in shared]

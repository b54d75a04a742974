"""Telling which of a few readings a person means."""

import re
from collections.abc import Sequence

from sparkx.agents.intents.tree import Intent
from sparkx.agents.intents.wording import mentions, units
from sparkx.knowledge.terms import terms

_ORDINALS = (("1", "1st", "first", "一"), ("2", "2nd", "second", "二"), ("3", "3rd", "third", "三"))
_AROUND_A_CHOICE = re.compile(
    r"^(?:(?:i mean|i meant|it s|it is|about|the|option|number|no|我 是 说|我 问 的 是|我 选|关 于|选|是|第) )*"
    r"|(?: (?:one|please|个|项|的|那 个|吧))*$"
)
_SHORTEST_PART = 3


def chosen(message: str, labels: Sequence[str]) -> int | None:
    """The index of the label that the message gives by its name, a part of it or its number."""
    whole, spelled = " ".join(units(message)), [" ".join(units(label)) for label in labels]
    if message in labels:
        return labels.index(message)
    for typed in filter(None, (whole, _AROUND_A_CHOICE.sub("", whole))):
        if typed in spelled:
            return spelled.index(typed)
        if numbered := [index for index, names in enumerate(_ORDINALS[: len(labels)]) if typed in names]:
            return numbered[0]
        # A word may be cut short, but one or two letters say too little.
        part = f" {typed}" if len(typed) >= _SHORTEST_PART else f" {typed} "
        if len(holders := [index for index, label in enumerate(spelled) if part in f" {label} "]) == 1:
            return holders[0]
    return None


def named_in(question: str, readings: Sequence[Intent]) -> Intent | None:
    """The one reading that the question names, by a word of its path or by a base that the others lack."""
    asked = set(terms(question))
    words = [set(terms(intent.title)) for intent in readings]
    named = []
    for intent, own in zip(readings, words, strict=True):
        others = [other for other in readings if other is not intent]
        telling = own.difference(*(each for each in words if each is not own))
        names = {*intent.path, *intent.kbs}.difference(*({*other.path, *other.kbs} for other in others))
        # A name such as IT is also a common word, which counts only when written as the name is.
        if any(len(word) > 1 for word in telling & asked) or any(
            mentions(question, name) and (terms(name) or name in question) for name in names
        ):
            named.append(intent)
    return named[0] if len(named) == 1 else None

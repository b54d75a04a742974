"""The second check of a match: what two questions that look alike do not share.

An embedder puts opposites and sibling nouns side by side, so no likeness of words ever excuses a difference here.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal

from sparkx.agents.samples.reading import Reading, Word

Kind = Literal["number", "turn", "kind", "order", "replaced", "added", "dropped", "distant", "counter", "rival"]

_OPEN_KINDS = frozenset(["how", "what"])
_OPPOSED = [{"from", "to"}, {"for", "against"}, {"from", "for"}, {"to", "by"}, {"for", "by"}]


@dataclass(frozen=True, slots=True)
class Difference:
    """`stored` and `asked` are the words at fault on each side, where there are any."""

    kind: Kind
    stored: Sequence[str] = ()
    asked: Sequence[str] = ()


def unmatched(stored: Reading, asked: Reading) -> tuple[list[Word], list[Word]]:
    """The content words of each that have no counterpart in the other."""
    dropped, added = _only_in(stored, asked), _only_in(asked, stored)
    if any(_is_spelled_by(*sides) for sides in ((dropped, added), (added, dropped))):
        return [], []
    return dropped, added


def contradiction(stored: Reading, asked: Reading) -> Difference | None:
    """A difference that makes another question, however the two are worded."""
    dropped, added = unmatched(stored, asked)
    if any(word.is_number for word in added) or any(_is_figure(word, stored) for word in dropped):
        return Difference("number", *(written(word for word in side if word.is_number) for side in (dropped, added)))
    if stored.turns != asked.turns:
        return Difference("turn")
    if stored.kinds - _OPEN_KINDS - {"whether"} != asked.kinds - _OPEN_KINDS - {"whether"}:
        return Difference("kind")
    if swapped := _swapped(stored, asked):
        return Difference("order", written(word for word in stored.words if word.key in swapped))
    return None


def asks_alike(stored: Reading, asked: Reading) -> bool:
    """Whether both ask in the same way: "can I" is neither "must I" nor "how do I"."""
    if stored.is_past != asked.is_past or _joins(stored) | _joins(asked) == {"<and>", "<or>"} > _joins(asked):
        return False
    if stored.kinds and asked.kinds and ("whether" in stored.kinds) != ("whether" in asked.kinds):
        return False
    if {stored.kinds, asked.kinds} == {frozenset(["how"]), frozenset(["what"])}:
        # "How is it treated" is "what is the treatment", but "how to audit" is not "what is an audit".
        return any(
            a.key == b.key and a.written.endswith("ed") != b.written.endswith("ed")
            for a, b in product(stored.words, asked.words)
        )
    is_open = "how" in stored.kinds | asked.kinds
    return is_open or not (stored.modals and asked.modals and stored.modals != asked.modals)


def written(words: Iterable[Word]) -> list[str]:
    return list(dict.fromkeys(word.written for word in words))


def _is_spelled_by(whole: Sequence[Word], parts: Sequence[Word]) -> bool:
    """The same words cut differently, as Chinese is by what stands around it, or a name and its initials."""
    if any(word.is_number for word in (*whole, *parts)):
        return False
    text, pieces = "".join(word.written for word in whole), [word.written for word in parts]
    if len(parts) > 1 and all(word.is_name for word in (*whole, *parts)):
        return text in ("".join(pieces), "".join(piece[0] for piece in pieces))
    is_rearranged = sorted(text) == sorted("".join(pieces)) and all(
        len(piece) > 1 or len(whole) == 1 for piece in pieces
    )
    return text == "".join(pieces) or (is_rearranged and max(map(len, pieces)) > 1 and all(map(text.count, pieces)))


def _joins(reading: Reading) -> set[str]:
    return {"<and>", "<or>"}.intersection(reading.order)


def _is_figure(word: Word, reading: Reading) -> bool:
    """A number that ends a name, as in Form 16, comes and goes with that name."""
    before = reading.words[reading.words.index(word) - 1]
    return word.is_number and not (word.is_joined and before.is_name and before.key.isascii())


def _only_in(reading: Reading, other: Reading) -> list[Word]:
    theirs = set(other.keys)
    return [word for word in reading.words if word.key not in theirs]


def _swapped(stored: Reading, asked: Reading) -> set[str]:
    """The words that have changed roles. Moving a phrase as a whole changes none."""
    for word in stored.words:
        mine, theirs = ({w.relation for w in side.words if w.key == word.key} for side in (stored, asked))
        if mine != theirs and mine | theirs in _OPPOSED:
            return {word.key}
    numbers = [[word.key for word in side.words if word.is_number] for side in (stored, asked)]
    if numbers[0] != numbers[1] and sorted(numbers[0]) == sorted(numbers[1]):
        return set(numbers[0])
    if turned := {(second, first) for first, second in _compounds(stored) - _compounds(asked)} & _compounds(asked):
        return set(min(turned))
    # "Can X be sent from Y" turns "Can Y send X" round without changing a role.
    if stored.is_passive != asked.is_passive and "<by>" not in (*stored.order, *asked.order):
        return set()
    return _reversed(_active(stored, asked), _active(asked, stored))


def _compounds(reading: Reading) -> set[tuple[str, str]]:
    """Chinese is left out, since it puts time, place and topic side by side in any order."""
    joined = [(a.key, b.key) for a, b in pairwise(reading.words) if b.is_joined]
    return {pair for pair in joined if all(key.isascii() and key.isalpha() for key in pair)}


def _active(reading: Reading, other: Reading) -> Sequence[str]:
    """The order of "X is reviewed by Y" as that of "Y reviews X", if only this one is passive."""
    order = reading.order
    at = order.index("<by>") if "<by>" in order and "<by>" not in other.order else 0
    if at < 2 or not order[at - 1].isascii():
        return order
    return (*order[at + 1 :], order[at - 1], *order[: at - 1])


def _reversed(first: Sequence[str], second: Sequence[str]) -> set[str]:
    """Two words that have changed sides around a third, or around a relation."""
    places: dict[str, list[int]] = {}
    for place, key in enumerate(second):
        # A relation that comes twice cannot be told from its double, and the two sides of "or" have one role.
        if key != "<or>" and first.count(key) == second.count(key) and (key[0] != "<" or first.count(key) == 1):
            places.setdefault(key, []).append(place)
    moved = [(key, places[key].pop(0)) for key in first if key in places]
    for middle, (_, pivot) in enumerate(moved):
        left = [key for key, place in moved[:middle] if place > pivot and key[0] != "<"]
        right = [key for key, place in moved[middle + 1 :] if place < pivot and key[0] != "<"]
        if left and right:
            return {*left, *right}
    return set()

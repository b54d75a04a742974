"""Telling a long question put more briefly from its twin.

A twin is one edit away: a word takes another's place, or one qualifier comes or goes. A retelling leaves words out in
several places, and brings at most one of its own, which stands in for none of them.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from sparkx.agents.samples.differences import unmatched
from sparkx.agents.samples.reading import Reading, Word

# On the scale of `QueryVector.closeness`.
_SHORTENED = 0.6
_WITH_A_NEW_WORD = 0.65
_LEAST_SHARED = 2
_LEAST_DROPPED_FOR_A_NEW_WORD = 3


def is_retelling(stored: Reading, asked: Reading, closeness: float) -> bool:
    """Only in English: Chinese marks too few of its phrases to tell which place a word holds."""
    dropped, added = unmatched(stored, asked)
    shared = set(stored.keys) & set(asked.keys)
    if len(shared) < _LEAST_SHARED or not all(word.key.isascii() for word in (*stored.words, *asked.words)):
        return False
    if stored.kinds == asked.kinds == {"whether"} and stored.modals and asked.modals and stored.modals != asked.modals:
        return False
    gaps = [list(run) for is_kept, run in groupby(stored.words, lambda word: word.key in shared) if not is_kept]
    if not added:
        return closeness >= _SHORTENED and (len(gaps) > 1 or _is_alternative(gaps[0], stored))
    if len(added) > 1 or added[0].is_name or len(dropped) < _LEAST_DROPPED_FOR_A_NEW_WORD or len(gaps) < 2:
        return False
    vacated = {place for gap in gaps for place in _places(gap, stored)}
    return closeness >= _WITH_A_NEW_WORD and vacated.isdisjoint(_places(added, asked))


def _is_alternative(gap: Sequence[Word], stored: Reading) -> bool:
    """An answer about "X or Y" is one about X."""
    at = stored.order.index(gap[0].key)
    return len(gap) == 1 and "<or>" in stored.order[max(at - 1, 0) : at + 2]


def _places(run: Sequence[Word], reading: Reading) -> Collection[tuple[str, str]]:
    """How a run of words hangs on its neighbours: right before one, or after one by some relation."""
    start = reading.words.index(run[0])
    before, after = reading.words[:start], reading.words[start + len(run) :]
    places = [("before", after[0].key)] if after and after[0].is_joined else []
    return [*places, (run[0].relation, before[-1].key if before else "")]

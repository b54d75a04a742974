"""Telling a long question put more briefly from its twin.

A twin is one edit away: a word takes another's place, or one qualifier comes or goes. A retelling leaves words out in
several places, and brings few of its own, which stand in for none of them and add no condition.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from sparkx.agents.samples.differences import unmatched
from sparkx.agents.samples.reading import Reading, Word

# On the scale of `QueryVector.closeness`.
_SHORTENED = 0.6
_CHANGED_IN_MANY_PLACES = 0.65
_CHANGED_IN_TWO_PLACES = 0.78
_LEAST_SHARED = 2
_LEAST_DROPPED_FOR_NEW_WORDS = 2
_MOST_NEW_WORDS = 3


def is_retelling(stored: Reading, asked: Reading, closeness: float) -> bool:
    """Only in English: Chinese marks too few of its phrases to tell which place a word holds."""
    dropped, added = unmatched(stored, asked)
    shared = set(stored.keys) & set(asked.keys)
    if len(shared) < _LEAST_SHARED or not all(word.key.isascii() for word in (*stored.words, *asked.words)):
        return False
    if stored.kinds == asked.kinds == {"whether"} and stored.modals and asked.modals and stored.modals != asked.modals:
        return False
    gaps, news = _runs_outside(stored, shared), _runs_outside(asked, shared)
    if not added:
        return closeness >= _SHORTENED and (len(gaps) > 1 or _is_alternative(gaps[0], stored))
    if len(added) > _MOST_NEW_WORDS or len(dropped) < max(len(added), _LEAST_DROPPED_FOR_NEW_WORDS):
        return False
    # A lone word at the very end narrows the question: "expenses late", "overtime abroad".
    if any(word.is_name for word in added) or (news == [[asked.words[-1]]] and asked.words[-1].is_joined):
        return False
    vacated = {place for gap in gaps for place in _places(gap, stored)}
    least = _CHANGED_IN_MANY_PLACES if len(gaps) + len(news) > 2 else _CHANGED_IN_TWO_PLACES
    return closeness >= least and all(vacated.isdisjoint(_places(run, asked)) for run in news)


def _runs_outside(reading: Reading, shared: Collection[str]) -> list[list[Word]]:
    return [list(run) for is_kept, run in groupby(reading.words, lambda word: word.key in shared) if not is_kept]


def _is_alternative(gap: Sequence[Word], stored: Reading) -> bool:
    """An answer about "X or Y" is one about X, and one about "big or small X" is one about X."""
    first, last = (stored.order.index(word.key) for word in (gap[0], gap[-1]))
    return "<or>" in (stored.order[max(first - 1, 0) : last + 2] if len(gap) == 1 else stored.order[first:last])


def _places(run: Sequence[Word], reading: Reading) -> Collection[tuple[str, str]]:
    """How a run of words hangs on its neighbours: right before one, or after one by some relation."""
    start = reading.words.index(run[0])
    before, after = reading.words[:start], reading.words[start + len(run) :]
    places = [("before", after[0].key)] if after and after[0].is_joined else []
    return [*places, (run[0].relation, before[-1].key if before else "")]

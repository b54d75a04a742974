"""Whether what was found is enough to answer from. docs/retrieval.md says how the weights and cuts were fitted."""

import math
import re
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from sparkx.core.sentences import sentence_spans
from sparkx.core.text import HAN
from sparkx.knowledge.bm25 import Known
from sparkx.knowledge.expansion import with_stand_ins
from sparkx.knowledge.terms import terms
from sparkx.retrieval.found import Found, Hit

Kind = Literal["english", "chinese", "meaning only", "words only"]

STRICT = 0.2
"""About 4% of answerable questions score less."""
LENIENT = 0.05
"""Under 1% do."""

# No one passage of a list or a path resembles its question, so the graph's own verdict counts.
_ANSWERED_BY_THE_GRAPH = 0.5
_HITS_GROUPED, _HITS_READ = 5, 3
# Stands in where the scope is too small to show how close an unrelated chunk comes.
_USUAL_CLOSENESS = 0.14
# In a large base on one subject even the 50th chunk is close, and that must not count against the first.
# Unrelated Chinese texts come closer to each other than English ones do.
_HIGHEST_USUAL_IN_CHINESE = 0.33
# No sentence repeats all of a long question, so holding this many of its terms counts as holding all.
_ENOUGH_TERMS = 5
_HAN = re.compile(f"[{HAN}]")
# These only ask for a figure or for advice, so no answer repeats them.
_ASKING = re.compile(r"\bhow (?:much|many|long|often)\b|多久|多长|怎么办", re.IGNORECASE)
_LETTER = re.compile(r"[^\W\d_]")
# A Chinese character says about as much as several letters, and Chinese text is full of Latin names and codes.
_CHINESE_SHARE = 0.15


class Signals(NamedTuple):
    """`lead` is how much closer in meaning the best passage is than a usual one.

    `wording` is the largest share of the question's terms in one sentence and its headings. `aspect` leaves the
    headings' terms out: a passage on the right subject often lacks the very thing that was asked about it.
    """

    lead: float
    wording: float
    aspect: float


class _Calibration(NamedTuple):
    bias: float
    weights: Signals
    strict: float
    lenient: float


_CALIBRATIONS: Mapping[Kind, _Calibration] = {
    "english": _Calibration(-5.2, Signals(7.6, 0.0, 4.0), strict=0.182, lenient=0.035),
    "chinese": _Calibration(-7.5, Signals(13.0, 5.2, 2.0), strict=0.25, lenient=0.02),
    # This lenient cut is half the fitted one: a question of a few words comes less close than those of the sets.
    "meaning only": _Calibration(-3.8, Signals(11.3, 0.0, 0.0), strict=0.204, lenient=0.04),
    "words only": _Calibration(-3.4, Signals(0.0, 3.7, 2.9), strict=0.15, lenient=0.049),
}


def evidence_of(found: Found) -> float:
    """From 0 to 1. Passages in the question's language and those in another are weighed apart, and the better count."""
    by_kind: dict[Kind, list[Hit]] = {}
    for hit in found.hits[:_HITS_GROUPED]:
        by_kind.setdefault(_kind(found, hit), []).append(hit)
    return max(
        [_ANSWERED_BY_THE_GRAPH * found.is_answered, *(_score(replace(found, hits=hits)) for hits in by_kind.values())]
    )


def _score(found: Found) -> float:
    """Stretched so that the cuts of each kind fall on `LENIENT` and `STRICT`."""
    chosen = _CALIBRATIONS[kind_of(found)]
    odds = chosen.bias + sum(weight * signal for weight, signal in zip(chosen.weights, signals_of(found), strict=True))
    return float(np.interp(1 / (1 + math.exp(-odds)), [0, chosen.lenient, chosen.strict, 1], [0, LENIENT, STRICT, 1]))


def kind_of(found: Found) -> Kind:
    return _kind(found, found.hits[0])


def _kind(found: Found, hit: Hit) -> Kind:
    """Shared words say nothing when the question and the passage are in different languages."""
    if hit.closeness is None:
        return "words only"
    if not found.term_weights or _is_chinese(found.query) != _is_chinese(hit.source.passage):
        return "meaning only"
    return "chinese" if _is_chinese(found.query) else "english"


def signals_of(found: Found) -> Signals:
    hits = found.hits[:_HITS_READ]
    usual = _USUAL_CLOSENESS if found.usual_closeness is None else found.usual_closeness
    highest = _HIGHEST_USUAL_IN_CHINESE if kind_of(found) == "chinese" else _USUAL_CLOSENESS
    lead = max(hit.closeness or 0.0 for hit in hits) - min(usual, highest)
    form = terms(" ".join(_ASKING.findall(found.query)))
    asked = {term: weight for term, weight in found.term_weights.items() if term not in form}
    shares = [_shares(hit, asked or found.term_weights, found.known) for hit in hits]
    return Signals(lead, max(wording for wording, _ in shares), shares[0][1])


def _shares(hit: Hit, asked: Mapping[str, float], known: Sequence[Known]) -> tuple[float, float]:
    source = hit.source

    def held(text: str) -> Set[str]:
        return with_stand_ins(set(terms(text)), text, source.base_id, known)

    subject = set(held("\n".join((source.title, *source.headings))))
    sentences = [held(source.passage[start:end]) for start, end in sentence_spans(source.passage)] or [set()]
    # A hint's keywords and questions count in the index, but the passage does not show them.
    unseen = max(0.0, (hit.coverage or 0.0) - _share(asked, subject.union(*sentences)))
    rest = {term: weight for term, weight in asked.items() if term not in subject}
    wording = max(_share(asked, subject | each) for each in sentences)
    aspect = max(_share(rest, each) for each in sentences) * max(1, len(rest) / _ENOUGH_TERMS) if rest else 1.0
    return min(1.0, wording + unseen), min(1.0, aspect + unseen)


def _share(weights: Mapping[str, float], held: Collection[str]) -> float:
    return sum(weight for term, weight in weights.items() if term in held) / (sum(weights.values()) or 1)


def _is_chinese(text: str) -> bool:
    return len(_HAN.findall(text)) > _CHINESE_SHARE * len(_LETTER.findall(text))

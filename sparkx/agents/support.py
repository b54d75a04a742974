"""Whether a passage supports a claim: by figures first, then by words, and by meaning where words say nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from sparkx.agents.figures import Figure
from sparkx.agents.sentences import Sentence
from sparkx.agents.wording import Passage, Wording
from sparkx.knowledge.bm25 import idf
from sparkx.knowledge.terms import terms

_LEAST_WORDS = 0.5
_LEAST_MEANING_ALONE = 0.5
_LEAST_MEANING_ACROSS = 0.27
# A model repeats the question's wording, which the source need not share.
_ASKED_WEIGHT = 0.4
_FIGURE_WEIGHT = 1.5
_SHARED_BONUS = 0.25
_MISPLACED = 0.6
_NEAR_COPY = 0.8

_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|neither|nor)\b|n['’]t\b|[不没未无非勿]|禁止|严禁", re.I)


@dataclass(frozen=True, slots=True)
class Support:
    """`strength` runs from 0 to about 1. A `conflict` is a figure, a name or a negation that the passage lacks."""

    strength: float
    is_enough: bool
    conflict: bool
    is_foreign: bool
    quote: Sentence

    @property
    def holds(self) -> bool:
        return self.is_enough and not self.conflict


@dataclass
class Evidence:
    """`passages` are by their number in the prompt. `meanings` give a claim's likeness to each sentence, up to 1."""

    passages: Mapping[int, Passage]
    question: Wording
    meanings: dict[str, Mapping[str, float]] = field(default_factory=dict)

    def support(self, claim: Wording, n: int) -> Support:
        passage = self.passages[n]
        weights = self._weights(claim.terms)
        shared, total = passage.terms & claim.terms, sum(weights.values()) or 1
        overlaps = [sum(weights[term] for term in shared & each.terms) / total for each in passage.sentences]
        holders = [_holders(figure, passage) for figure in claim.firm]
        figure_shares = [sum(i in held for held in holders) / (len(holders) or 1) for i in range(len(overlaps))]
        meanings = [self.meanings.get(claim.text, {}).get(sentence.text, 0.0) for sentence in passage.sentences]
        fits = [
            (overlaps[i] + figure_shares[i] / 2 + 2 * meanings[i], len(each.terms & self.question.terms))
            for i, each in enumerate(passage.sentences)
        ]
        best = fits.index(max(fits))
        quote = passage.sentences[best]
        lacks_figure = any(not self._has_figure(claim, figure, passage) for figure in claim.firm)
        if passage.is_foreign_to(claim):
            # Bare figures, codes and names in Latin letters need no translation.
            words = self._share(claim, weights, passage.terms, holders)
            strength = max(meanings) + _SHARED_BONUS * (words + figure_shares[best] / 2)
            is_enough = (
                strength >= _LEAST_MEANING_ACROSS or words >= _NEAR_COPY or self._has_long_figure(claim, passage)
            )
            return Support(strength, is_enough, lacks_figure, True, quote)
        held = [shared & each.terms for each in passage.sentences]
        windows = {first | second for first, second in pairwise(held)} or set(held)
        nearby = max(self._share(claim, weights, window | passage.label_terms, holders) for window in windows)
        strength = (nearby + self._share(claim, weights, passage.terms, holders)) / 2
        is_enough = strength >= _LEAST_WORDS or max(meanings) >= _LEAST_MEANING_ALONE
        conflict = lacks_figure or self._lacks_name(claim, passage) or _is_denied(claim, quote, overlaps[best])
        conflict = conflict or (is_enough and self._is_of_another_subject(claim, passage, quote))
        return Support(strength, is_enough, conflict, False, quote)

    def most_strength(self, claim: Wording, n: int) -> float:
        """What a passage in the claim's language would give if it had all the figures, which are slow to read."""
        return self._share(claim, self._weights(claim.terms), self.passages[n].terms, [[0]] * len(claim.firm))

    @cached_property
    def _holding(self) -> Counter[str]:
        return Counter(term for passage in self.passages.values() for each in passage.sentences for term in each.terms)

    def _weights(self, wanted: Iterable[str]) -> dict[str, float]:
        count = sum(len(passage.sentences) for passage in self.passages.values()) + 1
        # A word that no source has would otherwise weigh most of all.
        rarest = idf(count, 1)
        return {
            term: idf(count, max(1, self._holding[term]))
            / rarest
            * (_ASKED_WEIGHT if term in self.question.terms else 1)
            for term in wanted
        }

    def _share(
        self, claim: Wording, weights: Mapping[str, float], held: frozenset[str], holders: Sequence[Sequence[int]]
    ) -> float:
        figures = [_ASKED_WEIGHT if self._is_asked(figure) else _FIGURE_WEIGHT for figure in claim.firm]
        found = sum(weights[term] for term in claim.terms & held)
        found += sum(weight for weight, sentences in zip(figures, holders, strict=True) if sentences)
        return found / (sum(weights.values()) + sum(figures) or 1)

    def _is_asked(self, figure: Figure) -> bool:
        return any(map(figure.is_given_by, self.question.figures))

    def _has_figure(self, claim: Wording, figure: Figure, passage: Passage) -> bool:
        """A figure from elsewhere in the passage will not do, where the sentence that is meant gives another."""
        holders, is_asked = _holders(figure, passage), self._is_asked(figure)
        if any(map(figure.is_given_by, passage.label_figures)):
            return True
        if not holders and not is_asked:
            return False
        if passage.is_foreign_to(claim):
            return True
        weights = dict.fromkeys(claim.around(figure), 1.0)
        overlaps = [each.overlap(weights) + _names_row(claim, each) for each in passage.sentences]
        meant = overlaps.index(max(overlaps))
        if not _has_rival(claim, figure, passage.figures[meant]):
            return True
        if is_asked:
            # "Do we get 15 days?" must not be echoed as the answer, but may be reasoned about.
            is_echo = len(claim.firm) == 1 and overlaps[meant] >= _NEAR_COPY and not _NEGATION.search(claim.text)
            return bool(holders) or not is_echo
        if passage.sentences[meant].table_head:
            return max(overlaps[i] for i in holders) >= overlaps[meant]
        return max(overlaps[i] for i in holders) >= _MISPLACED * overlaps[meant]

    def _has_long_figure(self, claim: Wording, passage: Passage) -> bool:
        """One with more digits than a year is not shared by chance."""
        return any(
            len(each.values[0].normalize().as_tuple().digits) > 4 and _holders(each, passage) for each in claim.firm
        )

    def _is_of_another_subject(self, claim: Wording, passage: Passage, quote: Sentence) -> bool:
        """Two firms' reports read alike. The one that names who was asked about must not give another figure."""
        figures = [each for each in claim.firm if not self._is_asked(each)]
        if not figures:
            return False
        own = self._terms_by_document[passage.document_id]
        names = [name for name in self.question.names if name <= claim.terms and not name & own]
        their_passages = [
            each
            for each in self.passages.values()
            if any(name <= self._terms_by_document[each.document_id] for name in names)
        ]
        weights = dict.fromkeys(claim.terms, 1.0)
        alike = [
            given
            for each in their_passages
            for sentence, given in zip(each.sentences, each.figures, strict=True)
            if sentence.overlap(weights) >= quote.overlap(weights)
        ]
        return any(
            any(_has_rival(claim, figure, given) for given in alike)
            and not any(_holders(figure, each) for each in their_passages)
            for figure in figures
        )

    @cached_property
    def _terms_by_document(self) -> Mapping[int, set[str]]:
        found: dict[int, set[str]] = defaultdict(set)
        for passage in self.passages.values():
            found[passage.document_id] |= passage.terms
        return found

    def _lacks_name(self, claim: Wording, passage: Passage) -> bool:
        new = claim.terms - self.question.terms
        is_missing = any(name <= new and not name & passage.terms for name in claim.names)
        return is_missing and len(new & passage.terms) < _NEAR_COPY * len(new)


def _has_rival(claim: Wording, figure: Figure, given: Sequence[Figure]) -> bool:
    return any(
        figure.is_like(other) and not other.is_loose and not any(each.is_given_by(other) for each in claim.figures)
        for other in given
    )


def _holders(figure: Figure, passage: Passage) -> list[int]:
    return [i for i, figures in enumerate(passage.figures) if any(map(figure.is_given_by, figures))]


def _names_row(claim: Wording, row: Sentence) -> bool:
    """Rows such as "Tier 1" and "Tier 2" have the same words, so the number in the label tells which is meant."""
    if not row.table_head:
        return False
    label = Wording(row.text.strip("|").partition("|")[0])
    if not (label.firm and label.terms and label.terms <= claim.terms):
        return False
    return all(any(map(figure.is_given_by, claim.figures)) for figure in label.firm)


def _is_denied(claim: Wording, sentence: Sentence, overlap: float) -> bool:
    """Only where the two are the same but for a "not": any rewording may turn a negation round."""
    if overlap < _LEAST_WORDS or bool(_NEGATION.search(claim.text)) == bool(_NEGATION.search(sentence.text)):
        return False
    said, written = (frozenset(terms(_NEGATION.sub("", text))) for text in (claim.text, sentence.text))
    return said <= written and len(said) >= _NEAR_COPY * len(written)

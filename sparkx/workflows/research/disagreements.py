"""Sentences of different documents that say the same thing with different figures. No model is asked."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from sparkx.agents.figures import Figure, figures_in
from sparkx.agents.sentences import Sentence
from sparkx.knowledge.terms import terms

# Shares of the question's weight: what each sentence holds with its headings, and by itself, and what only one holds.
_LEAST_HELD, _LEAST_OWN, _MOST_APART = 0.5, 0.2, 0.25
_FEWEST_SHARED_TERMS = 2


def differing_figures(sentences: Sequence[Sentence], weights: Mapping[str, float]) -> tuple[Sentence, Sentence] | None:
    """The pair that is closest to the question. Figures for two models or two years are not such a pair."""
    # "How long" is in no answer, and as a rare term would outweigh those that are.
    total = sum(weights.get(term, 0) for term in frozenset().union(*map(_with_headings, sentences))) or 1

    def share(held: frozenset[str]) -> float:
        return sum(weights.get(term, 0) for term in held) / total

    likely = [
        (each, held, figures)
        for each in sentences
        if each.is_worth_quoting
        and share(each.terms) >= _LEAST_OWN
        and share(held := _with_headings(each)) >= _LEAST_HELD
        if (figures := _stated(each, weights))
    ]
    pairs = [
        (share(one.terms & other.terms), one, other)
        for (one, held, figures), (other, also_held, others) in combinations(likely, 2)
        if _origin(one) != _origin(other) and share(held ^ also_held) <= _MOST_APART
        if len({term for term in one.terms & other.terms if term.isalpha()}) >= _FEWEST_SHARED_TERMS
        if _name_the_same(one, other) and _differ(figures, others)
    ]
    return max(pairs, key=lambda pair: pair[0])[1:] if pairs else None


def is_one_origin(sentences: Sequence[Sentence]) -> bool:
    return len(set(map(_origin, sentences))) < 2


def _origin(sentence: Sentence) -> tuple[int, str]:
    """Web pages, and a connector's, share one document and differ in name."""
    return sentence.source.document_id, sentence.source.document


def _with_headings(sentence: Sentence) -> frozenset[str]:
    return sentence.terms.union(terms(" ".join([sentence.source.title, *sentence.source.headings])))


def _name_the_same(one: Sentence, other: Sentence) -> bool:
    """Codes such as K-200 or Q3, where both have some."""
    codes = [
        {term for term in _with_headings(each) if term.isascii() and not term.isalpha() and term[0].isalpha()}
        for each in (one, other)
    ]
    return not all(codes) or not codes[0].isdisjoint(codes[1])


def _stated(sentence: Sentence, asked: Mapping[str, float]) -> list[Figure]:
    """Not those that are part of a code, or that the question itself gives."""
    text = sentence.text
    return [
        each
        for each in figures_in(text)
        if not each.is_loose and text[each.start : each.end].casefold() not in asked
        if not (before := text[: each.start].removesuffix("-")[-1:]).isascii() or not before.isalpha()
    ]


def _differ(figures: Sequence[Figure], others: Sequence[Figure]) -> bool:
    def unmatched(own: Sequence[Figure], theirs: Sequence[Figure]) -> list[Figure]:
        return [one for one in own if not any(one.is_given_by(each) or each.is_given_by(one) for each in theirs)]

    return any(one.is_like(other) for one in unmatched(figures, others) for other in unmatched(others, figures))

"""Sentences of different documents that answer a question with different figures. No chat model is asked."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import combinations

from sparkx.agents.figures import Figure, figures_in
from sparkx.agents.quoting import ASKS_FOR_FIGURE
from sparkx.agents.sentences import Sentence
from sparkx.knowledge.terms import terms

# Shares of the question's weight: what each sentence holds with its headings, and what both say themselves.
_LEAST_HELD, _LEAST_SHARED = 0.3, 0.1
_LIKENESS_OF_A_SERIES = 0.8
_CODE = re.compile(r"\b[a-z]+-?\d+\b", re.ASCII | re.IGNORECASE)
_UNIT_BEFORE, _UNIT_AFTER = re.compile(r"[$€£¥]\s?$"), re.compile(r"\s?(°?[a-zA-Z]+|\w)")
_COMPARES = re.compile(r"\b(?:each|both|compar\w+|versus|vs|between|than)\b|分别|相比|对比|比较|各", re.IGNORECASE)


def differing_figures(
    question: str, sentences: Sequence[Sentence], weights: Mapping[str, float]
) -> tuple[Sentence, Sentence] | None:
    """Each document is heard in its likeliest figure. Those for two models or two quarters are no disagreement."""
    if _COMPARES.search(question) or len(_codes(question)) > 1 or not ASKS_FOR_FIGURE.search(question):
        return None
    # "How long" is in no answer, and as a rare term would outweigh those that are.
    total = sum(weights.get(term, 0) for term in frozenset().union(*map(_with_headings, sentences))) or 1

    def share(held: frozenset[str]) -> float:
        return sum(weights.get(term, 0) for term in held) / total

    likeliest: dict[tuple[int, str], Sentence] = {}
    for each in sorted(sentences, key=lambda each: -share(each.terms) - share(_with_headings(each))):
        if each.is_worth_quoting and _amounts(each) and _is_about(each, question):
            likeliest.setdefault(origin_of(each), each)
    answers = [each for each in likeliest.values() if share(_with_headings(each)) >= _LEAST_HELD]
    return next(
        (
            (one, other)
            for one, other in combinations(answers, 2)
            if share(_with_headings(one) & _with_headings(other)) >= _LEAST_SHARED
            if not _are_of_a_series(one, other) and _differ(_amounts(one), _amounts(other))
        ),
        None,
    )


def origin_of(sentence: Sentence) -> tuple[int, str]:
    """Web pages, and a connector's, share one document and differ in name."""
    return sentence.source.document_id, sentence.source.document


def _with_headings(sentence: Sentence) -> frozenset[str]:
    return sentence.terms.union(terms(" ".join([sentence.source.title, *sentence.source.headings])))


def _codes(text: str) -> set[str]:
    """Such as K-200 or Q3."""
    return {each.casefold().replace("-", "") for each in _CODE.findall(text)}


def _is_about(sentence: Sentence, question: str) -> bool:
    asked, named = _codes(question), _codes(sentence.text) or _codes(sentence.source.title)
    return not (asked and named) or not asked.isdisjoint(named)


def _are_of_a_series(one: Sentence, other: Sentence) -> bool:
    """As are the reports of two quarters. Two documents of the very same title are versions, which may disagree."""
    return _LIKENESS_OF_A_SERIES <= SequenceMatcher(None, one.source.title, other.source.title).ratio() < 1


def _amounts(sentence: Sentence) -> list[tuple[str, Figure]]:
    """The figures that have a unit, each with it. Dates, codes and bare counts are too easily about something else."""
    text, found = _CODE.sub(lambda code: "#" * len(code[0]), sentence.text), []
    for figure in figures_in(text):
        before, after = _UNIT_BEFORE.search(text[: figure.start]), _UNIT_AFTER.match(text, figure.end)
        unit = figure.kind or (before and before[0].strip()) or (after and after[1].casefold())
        if unit and not figure.is_loose and not figure.is_date:
            found.append((unit, figure))
    return found


def _differ(figures: Sequence[tuple[str, Figure]], others: Sequence[tuple[str, Figure]]) -> bool:
    """In some unit that both use, none of their figures agree."""
    for unit in {unit for unit, _ in figures} & {unit for unit, _ in others}:
        pairs = [(one, other) for a, one in figures for b, other in others if a == b == unit]
        if not any(one.is_given_by(other) or other.is_given_by(one) for one, other in pairs):
            return True
    return False

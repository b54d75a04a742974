"""Finding, for each marker in a written answer, the sentence of the source that it rests on."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.agents.sentences import Sentence
from sparkx.core.events import Citation
from sparkx.core.sentences import sentence_spans
from sparkx.knowledge.bm25 import idf
from sparkx.knowledge.terms import terms

_LEAST_SUPPORT = 0.5
# A figure with more digits than a year is not shared by chance.
_TELLING_DIGITS = 5


def cite(answer: str, cited: Sequence[int], sentences: Sequence[Sentence], question: str) -> list[Citation]:
    """`[n]` names the passage of rank n - 1."""
    citations = []
    for n in sorted(cited):
        weights = _weights(_claims(answer, n), sentences)
        asked = _weights(question, sentences)
        own = [sentence for sentence in sentences if sentence.rank == n - 1]
        if own:
            citations.append(max(own, key=lambda each: (each.overlap(weights), each.overlap(asked))).cited_as(n))
    return citations


def unmarked_source(answer: str, sentences: Sequence[Sentence]) -> int | None:
    """Small models often write no markers. This is the number of the passage that clearly holds what they wrote."""
    figures = {term for term in terms(answer) if sum(map(str.isdigit, term)) >= _TELLING_DIGITS}
    supports = [
        (sentence.overlap(weights) + _LEAST_SUPPORT * bool(figures & sentence.terms), -sentence.rank)
        for weights in (_weights(answer[start:end], sentences) for start, end in sentence_spans(answer))
        if len(weights) > 1
        for sentence in sentences
    ]
    support, negative_rank = max(supports, default=(0.0, 0))
    return 1 - negative_rank if support >= _LEAST_SUPPORT else None


def _claims(answer: str, n: int) -> str:
    """The last sentence before each `[n]`."""
    claims = []
    for marker in WRITTEN_MARKER.finditer(answer):
        if int(marker[1]) == n:
            before = WRITTEN_MARKER.sub("", answer[: marker.start()])
            claims += [before[start:end] for start, end in sentence_spans(before)[-1:]]
    return "\n".join(claims)


def _weights(text: str, sentences: Sequence[Sentence]) -> Mapping[str, float]:
    wanted = set(terms(text))
    holding = Counter(term for sentence in sentences for term in wanted & sentence.terms)
    # A word that no source has would otherwise weigh most of all.
    return {term: idf(len(sentences) + 1, max(1, holding[term])) for term in wanted}

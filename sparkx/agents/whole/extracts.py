"""A summary without a model: the most central sentences from each part of a document, as they stand."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from sparkx.agents.markup import as_name, as_text, shortened
from sparkx.agents.sentences import Sentence
from sparkx.core.events import Citation
from sparkx.core.text import Language, Text, say

_QUOTES_OF_ONE, _QUOTES_OF_EACH = 8, 5
_FEWEST_QUOTES = 3
_LONGEST_QUOTE = 400
# Sentences with fewer terms are mostly captions and labels, and those with more are mostly lists.
_USUAL_TERMS = (6, 45)
_OPENING_BONUS = 1.25

_SUMMARY = Text("Key sentences, quoted from {}:", "以下关键句摘自 {}：")
_COMPARISON = Text("Key sentences, quoted from each document in its own order:", "以下关键句按各文档的原有顺序摘录：")


def central_sentences(sentences: Sequence[Sentence], most: int) -> list[Sentence]:
    """One from each stretch of the document, in reading order. What one has said counts less for the next."""
    sentences = [each for each in sentences if not each.is_blank_row] or sentences
    count = min(most, len(sentences), max(_FEWEST_QUOTES, len(sentences) // 2))
    holding = Counter(term for sentence in sentences for term in sentence.terms)
    # A document is about the terms that recur in it, but not those that stand in nearly every sentence.
    weights = {term: math.log(1 + n) * math.log(1 + len(sentences) / n) * min(n, 3) for term, n in holding.items()}

    def centrality(i: int) -> float:
        size = len(sentences[i].terms)
        fit = min(1, size / _USUAL_TERMS[0], _USUAL_TERMS[1] / max(size, 1))
        opens = i == 0 or sentences[i].source.headings != sentences[i - 1].source.headings
        held = sum(weights[term] for term in sorted(sentences[i].terms)) / math.sqrt(size or 1)
        return held * fit * (_OPENING_BONUS if opens else 1)

    chosen: dict[str, Sentence] = {}
    for stretch in _stretches(sentences, count):
        best = sentences[max(stretch, key=lambda i: (sentences[i].text not in chosen, centrality(i)))]
        chosen.setdefault(best.text, best)
        weights |= {term: weights[term] / 2 for term in best.terms}
    return list(chosen.values())


def quoted_summary(documents: Sequence[Sequence[Sentence]], language: Language) -> tuple[str, list[Citation]]:
    citations: list[Citation] = []
    paragraphs = []
    for sentences in documents:
        paragraphs.append(say(_SUMMARY, language).format(as_name(sentences[0].source.document)))
        heading: list[str] = []
        for sentence in central_sentences(sentences, _QUOTES_OF_EACH if documents[1:] else _QUOTES_OF_ONE):
            if (own := sentence.source.headings[-1:]) and own != heading:
                paragraphs.append(f"**{as_text(own[0])}**")
            heading = own
            paragraphs.append(f"> {_cited(sentence, citations)}")
    return "\n\n".join(paragraphs), citations


def quoted_comparison(documents: Sequence[Sequence[Sentence]], language: Language) -> tuple[str, list[Citation]]:
    citations: list[Citation] = []
    columns = [[_cited(each, citations) for each in central_sentences(own, _QUOTES_OF_EACH)] for own in documents]
    names = [as_name(sentences[0].source.document).replace("|", "\\|") for sentences in documents]
    rows = [names, [":--"] * len(names), *zip_longest(*columns, fillvalue="")]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    return f"{say(_COMPARISON, language)}\n\n{table}", citations


def _stretches(sentences: Sequence[Sentence], count: int) -> list[range]:
    """Whole sections where there are enough of them, so that a long one does not crowd out the others."""
    starts = [
        i for i, each in enumerate(sentences) if not i or each.source.headings != sentences[i - 1].source.headings
    ]
    if len(starts) >= count:
        starts = [starts[i * len(starts) // count] for i in range(count)]
    stretches = [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(sentences)], strict=True)]
    while len(stretches) < count:
        i = max(range(len(stretches)), key=lambda i: len(stretches[i]))
        half = len(stretches[i]) // 2
        stretches[i : i + 1] = stretches[i][:half], stretches[i][half:]
    return stretches


def _cited(sentence: Sentence, citations: list[Citation]) -> str:
    citations.append(sentence.cited_as(len(citations) + 1))
    text = sentence.text
    if sentence.table_head:
        names, cells = (row.strip("|").split(" | ") for row in (sentence.table_head.splitlines()[0], text))
        pairs = zip_longest(map(str.strip, names), map(str.strip, cells), fillvalue="")
        text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
    return f"{as_text(shortened(text.removeprefix('- '), _LONGEST_QUOTE))} [{len(citations)}]"

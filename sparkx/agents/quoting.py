"""The answer when no chat model writes one: the best sentences of the passages, as they stand."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from sparkx.agents.figures import figures_in
from sparkx.agents.sentences import Sentence
from sparkx.core.errors import SparkXError
from sparkx.core.events import Citation
from sparkx.core.text import HAN, Language, Text, language_of_text, say
from sparkx.knowledge.expansion import with_stand_ins
from sparkx.knowledge.terms import terms
from sparkx.retrieval.found import Found

MOST_QUOTES = 3
# Embedding a sentence costs milliseconds, so only those that words and rank make likely are compared by meaning.
_SHORTLIST = 8
_MOST_FOREIGN = 32
_FEW_WORDS = 0.3
_LONGEST_EMBEDDED = 300
# On a scale where a sentence that holds the whole question scores 2.
_COSINE_WEIGHT = 1.5
_PASSAGE_WEIGHT = 0.7
_BEST_PASSAGE_BONUS = 0.3
_FIGURE_BONUS = 0.3
_SUBJECT_WEIGHT = 0.2
_LARGEST_GAP = 0.9
_SMALL_TABLE_ROWS = 5
_FEWEST_FIELDS = 6

_HAN = re.compile(f"[{HAN}]")
_LETTER = re.compile(r"[^\W\d_]")
_FIELD = re.compile(r"^(?![-*+] |\d+\. )[^\n:]{1,80}: \S", re.MULTILINE)
ASKS_FOR_FIGURE = re.compile(
    r"\b(?:how (?:many|much|long|old|far|large|big|often)|when"
    r"|(?:what|which) (?:year|date|time|percent|century|decade))"
    r"|多少|多[大长久高远]|几|何时|什么时[候间]|哪一?[年天]",
    re.IGNORECASE,
)
_LEAD = Text("Quoted from your documents:", "以下摘自您的文档：")
_MARKUP = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|^(?=[>#])|&(?=#?\w+;)")


async def best_sentences(found: Found, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Best first. One that clearly wins stands alone."""
    worthy = [each for each in sentences if each.is_worth_quoting] or list(sentences)
    scores, matched = await asyncio.to_thread(_by_words, found, worthy)
    shortlist = _shortlist(found, worthy, scores, _SHORTLIST if matched > _FEW_WORDS else 2 * _SHORTLIST)
    scores = scores[shortlist]
    if found.embedder and found.query_vector is not None and len(shortlist) > 1:
        # If the embedder has just gone down, words alone will do.
        with suppress(SparkXError):
            vectors = await found.embedder.embed_queries([_embedded(worthy[i], found.query) for i in shortlist])
            # Where words say little, as across languages, meaning has to decide.
            scores = scores + _COSINE_WEIGHT * (1 + 4 * (1 - matched) ** 2) * (vectors @ found.query_vector)
    order = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= scores.max() - _LARGEST_GAP]
    distinct: dict[str, Sentence] = {}
    for sentence in (worthy[shortlist[i]] for i in order):
        distinct.setdefault(sentence.text, sentence)
    return list(distinct.values())[:MOST_QUOTES]


def _shortlist(found: Found, sentences: Sequence[Sentence], scores: NDArray[np.float64], size: int) -> list[int]:
    """Words cannot pick from a passage in another language, so there the chunk that the search matched is added."""
    likeliest = np.argsort(-scores, kind="stable").tolist()
    language = language_of_text(found.query)
    foreign = {hit.source.chunk_id for hit in found.hits if language_of_text(hit.source.passage) != language}
    matched = [i for i in likeliest[size:] if sentences[i].source.chunk_id in foreign]
    return [*likeliest[:size], *matched[:_MOST_FOREIGN]]


def _embedded(sentence: Sentence, question: str) -> str:
    """Across languages, the header and the figures make all rows of a table look alike, so only its words count."""
    words = " ".join(cell.strip() for cell in sentence.text.split("|") if _LETTER.search(cell))
    is_foreign_row = sentence.table_head and words and language_of_text(words) != language_of_text(question)
    return (words if is_foreign_row else sentence.readable)[:_LONGEST_EMBEDDED]


def _by_words(found: Found, sentences: Sequence[Sentence]) -> tuple[NDArray[np.float64], float]:
    """The score of each sentence, and the largest share of the question that one of them holds."""
    wants_figure = bool(ASKS_FOR_FIGURE.search(found.query))
    asked_parts = dict.fromkeys(_parts(found.term_weights), 1.0)
    scores: list[float] = []
    sentences = [_with_synonyms(each, found) for each in sentences]
    for rank, group in groupby(sentences, lambda each: each.rank):
        passage = list(group)
        subject = set(terms(" ".join([passage[0].source.title, *passage[0].source.headings[:1]])))
        words = _shares(found.term_weights, [each.terms for each in passage], subject)
        parts = _shares(asked_parts, [_parts(each.terms) for each in passage], _parts(subject))
        for sentence, word_share, part_share in zip(passage, words, parts, strict=True):
            has_figure = wants_figure and any(not each.is_loose for each in figures_in(sentence.text))
            place = _PASSAGE_WEIGHT * found.hits[rank].score + _BEST_PASSAGE_BONUS * (rank == 0)
            scores.append(word_share + part_share + place + _FIGURE_BONUS * has_figure)
    return np.array(scores), max(each.overlap(found.term_weights) for each in sentences)


def _with_synonyms(sentence: Sentence, found: Found) -> Sentence:
    held = with_stand_ins(sentence.terms, sentence.readable, sentence.source.base_id, found.known)
    return sentence if held is sentence.terms else replace(sentence, terms=frozenset(held))


def _shares(weights: Mapping[str, float], held: Sequence[Set[str]], subject: Set[str]) -> list[float]:
    """Within a passage, its subject and the words that it repeats say little about which sentence answers."""
    local = {
        term: weight * (_SUBJECT_WEIGHT if term in subject else 1) / max(1, sum(term in each for each in held)) ** 0.5
        for term, weight in weights.items()
    }
    total = sum(local.values()) or 1
    return [sum(weight for term, weight in local.items() if term in each) / total for each in held]


def _parts(words: Iterable[str]) -> set[str]:
    """Characters of Chinese words and beginnings of others, which match 吃法 with 食法 and "founder" with "founded"."""
    return {part for word in words for part in (word if _HAN.match(word) else [word[:4]])}


def written_quotes(
    best: Sequence[Sentence], all_in_order: Sequence[Sentence], language: Language
) -> tuple[str, list[Citation]]:
    """Markdown with one quotation for each chunk, its sentences in reading order."""
    by_chunk: dict[int, list[Sentence]] = {}
    for sentence in best:
        by_chunk.setdefault(sentence.source.chunk_id, []).append(sentence)
    citations = [group[0].cited_as(n) for n, group in enumerate(by_chunk.values(), start=1)]
    quotes = [_quotation(_in_context(group, all_in_order), n) for n, group in enumerate(by_chunk.values(), start=1)]
    return "\n\n".join([say(_LEAD, language), *quotes]), citations


def _in_context(chosen: Sequence[Sentence], all_in_order: Sequence[Sentence]) -> list[Sentence]:
    """In reading order. A small table is shown whole, since some of its rows would pass for all of them."""
    source, heads = chosen[0].source, {sentence.table_head for sentence in chosen if sentence.table_head}
    rows = [each for each in all_in_order if each.table_head in heads and each.source.parent_id == source.parent_id]
    is_small = len(rows) <= _SMALL_TABLE_ROWS and all(each.source is source for each in rows)
    shown = [*chosen, *rows] if is_small else chosen
    return list({each.text: each for each in (_with_its_row(one) for one in all_in_order if one in shown)}.values())


def _with_its_row(sentence: Sentence) -> Sentence:
    """A wide row is stored as lines of "column: value", and one of them does not say which row it is from."""
    paragraph = next((each for each in sentence.source.text.split("\n\n") if sentence.text in each), "")
    fields = len(_FIELD.findall(paragraph))
    is_row = fields >= max(_FEWEST_FIELDS, paragraph.count("\n")) and not sentence.table_head
    return replace(sentence, text=paragraph) if is_row else sentence


def _quotation(sentences: Sequence[Sentence], n: int) -> str:
    lines: list[str] = []
    head = None
    for sentence in sentences:
        if lines and (sentence.table_head != head or not head):
            lines.append("")
        if sentence.table_head and sentence.table_head != head:
            lines += map(_as_text, sentence.table_head.splitlines())
        head = sentence.table_head
        lines += map(_as_text, sentence.text.splitlines())
    lines = [*lines, "", f"[{n}]"] if head else [*lines[:-1], f"{lines[-1]} [{n}]"]
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _as_text(line: str) -> str:
    """A document's own brackets and stars must not turn into markers, links or emphasis."""
    return _MARKUP.sub(r"\\\g<0>", line).replace("\\\\|", "\\|")

"""The answer when no chat model writes one: the best sentences of the passages, as they stand."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from sparkx.agents.sentences import Sentence
from sparkx.core.errors import SparkXError
from sparkx.core.events import Citation
from sparkx.core.text import Language, Text, say
from sparkx.retrieval.search import Found

MOST_QUOTES = 3
# Embedding a sentence costs milliseconds, so only those that words and rank make likely are compared by meaning.
_SHORTLIST = 16
_LONGEST_EMBEDDED = 300
_COSINE_WEIGHT = 2.0
_PASSAGE_WEIGHT = 1.0
_LARGEST_GAP = 0.55
_SMALL_TABLE_ROWS = 5

_LEAD = Text("Quoted from your documents:", "以下摘自您的文档：")
_MARKUP = re.compile(r"[\\`*\[\]<]|(?<![^\W_])_|_(?![^\W_])|^(?=[>#])|&(?=#?\w+;)")


async def best_sentences(found: Found, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Best first."""
    scores = np.array(
        [each.overlap(found.term_weights) + _PASSAGE_WEIGHT * found.hits[each.rank].score for each in sentences]
    )
    shortlist = np.argsort(-scores, kind="stable")[:_SHORTLIST]
    scores = scores[shortlist]
    if found.embedder and found.query_vector is not None and len(shortlist) > 1:
        texts = [f"{sentences[i].table_head.partition(chr(10))[0]} {sentences[i].text}".strip() for i in shortlist]
        # Where words say little, as across languages, meaning has to decide.
        unmatched = 1 - max(sentences[i].overlap(found.term_weights) for i in shortlist)
        # If the embedder has just gone down, words alone will do.
        with suppress(SparkXError):
            vectors = await found.embedder.embed_queries([text[:_LONGEST_EMBEDDED] for text in texts])
            scores = scores + _COSINE_WEIGHT * (1 + 2 * unmatched**2) * (vectors @ found.query_vector)
    order = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= scores.max() - _LARGEST_GAP]
    distinct: dict[str, Sentence] = {}
    for sentence in (sentences[shortlist[i]] for i in order):
        distinct.setdefault(sentence.text, sentence)
    return list(distinct.values())[:MOST_QUOTES]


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
    heads = {sentence.table_head for sentence in chosen if sentence.table_head}
    rows = [each for each in all_in_order if each.table_head in heads and each.source is chosen[0].source]
    shown = [*chosen, *rows] if len(rows) <= _SMALL_TABLE_ROWS else chosen
    return [sentence for sentence in all_in_order if sentence in shown]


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

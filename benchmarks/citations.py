"""How often the citation check catches a wrong source or number, and how often it marks a right sentence.

    python -m benchmarks.citations DATA [--home FOLDER] [--show]

DATA holds cmrc2018, xquad-en and xquad-zh in BEIR's layout, with `answers` in each query. Every sentence is checked
against the passages that the product's search finds for its question. The thresholds were set on the even-numbered
questions, so the odd-numbered half is the fair one.
"""

import random
import re
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import cn2an
import numpy as np

from benchmarks.beir import judged_queries, read_lines
from benchmarks.installs import loaded, run_on_sets
from sparkx.agents.checking import check
from sparkx.agents.sentences import sentences_of
from sparkx.core.sentences import sentence_spans
from sparkx.core.text import language_of_text
from sparkx.core.tracing import Trace
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings

# The set that the sentences are made from, and the set that they cite.
PAIRS = (("cmrc2018", "cmrc2018"), ("xquad-en", "xquad-en"), ("xquad-en", "xquad-zh"))
# A busy machine must not cost a channel its hits.
SETTINGS = RetrievalSettings(channel_seconds=120)
ASKING = re.compile(
    r"\b(?:how (?:many|much|long|old)|what|which|whom?|whose|when|where|why|how)\b(?: (?:did|does|do)\b)?"
    r"|什么时候|什么地方|为什么|什么|哪一?[里儿些个年位种]?|多少|怎么?样?的?|如何|何[时处地]|[谁几何]",
    re.IGNORECASE,
)
NUMBER = re.compile(r"(?<![A-Za-z\d.,])\d+(?:[.,]\d+)*")
SMALL_NUMBER = re.compile(r"(?<![A-Za-z\d.,:/–-])(?:[2-9]|1\d|20)(?![A-Za-z\d:/–½%-]|[.,]\d)")
WORDS = (
    "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen"
    " nineteen twenty"
)
IN_WORDS = dict(enumerate(WORDS.split(), start=2))
WORD = re.compile(rf"(?<!-)\b(?:{'|'.join(IN_WORDS.values())})\b(?!-| hundred| thousand)")
CHINESE_NUMBER = re.compile(
    r"(?<![一二三四五六七八九十百千万零几数])(?:[二两三四五六七八九]|十[一二三四五六七八九]?)(?=[个名位次种年月天])"
)


@dataclass(frozen=True)
class Case:
    """`gold` is the number of the right source among `sentences`, and `stranger` a passage from another search."""

    question: str
    answer: str
    copied: str
    sentences: list
    gold: int
    right: set
    embedder: object
    stranger: list = ()


def restated(question, answer):
    """The question as a statement, with the answer in the place of its question word."""
    question = question.strip().rstrip("?？。. ")
    statement, count = ASKING.subn(lambda _: answer.strip().rstrip("。."), question, count=1)
    return statement if count else f"{question}: {answer}"


def cited(sentence, n):
    stop = "。" if language_of_text(sentence) == "zh" else "."
    return f"{sentence.rstrip('。.!！?？ ')} [{n}]{stop}"


def with_changed_number(sentence, answer, rng):
    """One digit of a number in the gold answer is changed."""
    number = NUMBER.search(answer)
    if not number or answer not in sentence:
        return None
    at = sentence.rindex(answer) + rng.choice([i for i in range(*number.span()) if answer[i].isdigit()])
    return sentence[:at] + rng.choice([digit for digit in "123456789" if digit != sentence[at]]) + sentence[at + 1 :]


def with_numbers_respelled(sentence):
    """Digits become words, and words digits."""
    if language_of_text(sentence) == "zh":
        words = SMALL_NUMBER.sub(lambda number: cn2an.an2cn(number[0]), sentence)
        digits = CHINESE_NUMBER.sub(lambda number: str(cn2an.cn2an(number[0], "normal")), sentence)
    else:
        words = SMALL_NUMBER.sub(lambda number: IN_WORDS[int(number[0])], sentence)
        digits = WORD.sub(lambda word: str(WORDS.split().index(word[0]) + 2), sentence)
    return {words, digits} - {sentence}


def with_passage(case, n, passage):
    """The case's sentences, with another passage as source n."""
    kept = [each for each in case.sentences if each.rank != n - 1]
    return sorted([*kept, *(replace(each, rank=n - 1) for each in passage)], key=lambda each: each.rank)


def trials(case, rng):
    """The measure, the answer to check, its sources, and the marker that must go, if one must."""
    others = sorted({each.rank + 1 for each in case.sentences} - case.right)
    for form, sentence in (("copied", case.copied), ("restated", restated(case.question, case.answer))):
        yield f"right marked, {form}", cited(sentence, case.gold), case.sentences, None
        for respelled in sorted(with_numbers_respelled(sentence)):
            yield "right marked, ten/10/十", cited(respelled, case.gold), case.sentences, None
        if changed := with_changed_number(sentence, case.answer, rng):
            yield f"changed number caught, {form}", cited(changed, case.gold), case.sentences, case.gold
        if others:
            best, last = others[0], others[-1]
            yield f"hard swap caught, {form}", cited(sentence, best), case.sentences, best
            yield f"random swap caught, {form}", cited(sentence, last), with_passage(case, last, case.stranger), last
            alone = [each for each in case.sentences if each.rank + 1 not in case.right]
            yield f"hard swap caught with the right source absent, {form}", cited(sentence, best), alone, best


async def cases_of(services, scope, written, searched, limit):
    """Leaves out the questions whose right passage was not found: no model could cite it."""
    texts = {document["_id"]: document["text"] for document in read_lines(written / "corpus.jsonl")}
    answers = {query["_id"]: query["answers"] for query in read_lines(searched / "queries.jsonl")}
    cases = []
    for query, grades in judged_queries(written)[:limit]:
        answer, text = str(query["answers"][0]), texts[next(iter(grades))]
        found = await search(services.db, services.models, scope, query["text"], SETTINGS, Trace())
        right = {n for n, hit in enumerate(found.hits, start=1) if Path(hit.source.document).stem in grades}
        holding = [n for n in sorted(right) if str(answers[query["_id"]][0]) in found.hits[n - 1].source.passage]
        copies = [text[start:end] for start, end in sentence_spans(text) if answer in text[start:end]]
        if holding and copies:
            sentences = await sentences_of(services.db, scope, found.hits)
            cases.append(Case(query["text"], answer, copies[0], sentences, holding[0], right, found.embedder))
    return cases


def with_strangers(cases, rng):
    for case in cases:
        shown = {each.source.document for each in case.sentences}
        other = rng.choice([each for each in cases if each.sentences[0].source.document not in shown])
        yield replace(case, stranger=[each for each in other.sentences if each.rank == other.sentences[0].rank])


async def measure(cases, show):
    rng, outcomes, seconds = random.Random(5), defaultdict(lambda: ([], [])), []
    for number, case in enumerate(with_strangers(cases, rng)):
        for name, answer, sentences, wrong in trials(case, rng):
            started = time.perf_counter()
            checked = await check(answer, sentences, case.question, case.embedder)
            seconds.append(time.perf_counter() - started)
            markers = {citation.n for citation in checked.citations}
            # A right sentence also counts as marked when it loses its source.
            counted = wrong not in markers if wrong else bool(checked.unsupported) or not markers & case.right
            outcomes[name][number % 2].append(counted)
            if show and number % 2 == 0 and counted != bool(wrong):
                print(f"  {name}: {answer} -> {sorted(markers)}")
    for name, halves in sorted(outcomes.items()):
        print(
            f"| {name} | " + " | ".join(f"{statistics.fmean(half or [0]):.1%} of {len(half)}" for half in halves) + " |"
        )
    print(f"Median time of a check: {statistics.median(seconds) * 1000:.0f} ms")


class Remembering:
    """An embedder that embeds each text once, since the trials of a question share their passages."""

    def __init__(self, embedder):
        self._embedder, self._vectors = embedder, {}

    async def embed_queries(self, texts):
        if new := list(dict.fromkeys(text for text in texts if text not in self._vectors)):
            self._vectors |= zip(new, await self._embedder.embed_queries(new), strict=True)
        return np.array([self._vectors[text] for text in texts])


async def main(home, options):
    data, show, limit = options.data, options.show, options.limit
    async with loaded(home, data, sorted({searched for _, searched in PAIRS})) as (services, scope_of):
        for written, searched in PAIRS:
            cases = await cases_of(services, scope_of(searched), data / written, data / searched, limit)
            embedder = Remembering(cases[0].embedder)
            print(f"\n| {written} citing {searched} | Tuning half | Other half |\n|:--|--:|--:|")
            await measure([replace(case, embedder=embedder) for case in cases], show)


if __name__ == "__main__":
    run_on_sets(
        main,
        __doc__,
        show={"action": "store_true", "help": "list the failures of the tuning half"},
        limit={"type": int, "help": "take only the first questions of each set"},
    )

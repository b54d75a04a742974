"""Checking a written answer against the sources of its prompt, with no call to a chat model."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from sparkx.agents.claims import Statement, statements_of
from sparkx.agents.sentences import Sentence
from sparkx.agents.support import Evidence, Support
from sparkx.agents.turn_state import Checked
from sparkx.agents.wording import Passage, Wording
from sparkx.core.errors import SparkXError
from sparkx.core.events import Citation
from sparkx.core.paced_thread import PacedThread
from sparkx.models.embedder import Embedder

# A marker moves only to a source that is this much better.
_CLEARLY_BETTER = 0.12
_CLEARLY_BETTER_ACROSS = 0.05
_FEWEST_TERMS = 3
_MOST_EMBEDDED = 96
_LONGEST_EMBEDDED = 400
_EMBEDDING_SECONDS = 10
_LONGEST_QUOTE = 600
_THREAD = PacedThread("check")
_CLAUSE = re.compile(r"[，；;]|, | (?=(?:and|but|while|whereas) )")
_FINISHED = re.compile(r"[.。!！?？|][\W\d]*\Z")
# Embedders differ in how alike they find unrelated texts. These sentences show where an embedder's zero lies.
_UNRELATED = (
    "The kettle was left beside a pile of wet gloves.",
    "Nobody remembered who had tuned the old piano.",
    "窗台上的那盆薄荷又长出了新叶。",
    "他把雨伞忘在了理发店门口。",
)

Sources = dict[int, Sentence]
"""The sentence that supports a claim, in each source that does."""
Doubts = list[tuple[Wording, list[int]]]


async def check(
    answer: str,
    sentences: Sequence[Sentence],
    question: str,
    embedder: Embedder | None,
    *,
    earlier: Sequence[str] = (),
    has_other_sources: bool = False,
    is_cut_off: bool = False,
) -> Checked:
    """`[n]` names the passage of rank n - 1. `earlier` is the conversation so far, which the model may repeat.

    With `has_other_sources`, such as a picture, a sentence that cites nothing is left as it is.
    """

    def by_words() -> Checked | tuple[_Review, Doubts]:
        review = _Review(answer, sentences, question, earlier, has_other_sources, is_cut_off)
        return (review, doubtful) if embedder and (doubtful := review.doubtful()) else review.result()

    # A check joins the queue once. If it went to the back after each step, answers that end near each other would all
    # finish at the same moment, and their next questions would come in a burst.
    if isinstance(outcome := await _THREAD.run(by_words), Checked):
        return outcome
    review, doubtful = outcome
    if embedder:
        # If the embedder has just gone down, figures and words will do.
        with suppress(SparkXError, TimeoutError):
            async with asyncio.timeout(_EMBEDDING_SECONDS):
                await _compare_meanings(embedder, review.evidence, doubtful)
    return await asyncio.to_thread(review.result)


class _Review:
    def __init__(
        self,
        answer: str,
        sentences: Sequence[Sentence],
        question: str,
        earlier: Sequence[str],
        has_other_sources: bool,
        is_cut_off: bool,
    ) -> None:
        passages = {rank + 1: Passage(list(group)) for rank, group in groupby(sentences, lambda each: each.rank)}
        self.evidence = Evidence(passages, Wording(question))
        self._answer, self._earlier = answer, earlier
        self._known: dict[tuple[str, bool, int], Support] = {}
        self._statements = statements_of(answer)
        self._claims = {
            each: claim
            for each in self._statements
            if each.kind == "claim" and (each.cited or not has_other_sources)
            if (claim := Wording(each.said)).terms or claim.firm
        }
        if is_cut_off and self._statements and not _FINISHED.search(self._statements[-1].written):
            self._claims.pop(self._statements[-1], None)

    def doubtful(self) -> Doubts:
        """The claims that words do not settle, each with the passages worth comparing by meaning, likeliest first."""
        found = []
        for statement, claim in self._claims.items():
            supports = self._supports(claim, statement.cited)
            if not any(each.holds and not each.is_foreign for each in supports.values()):
                likely = sorted(supports, key=lambda n: (n not in statement.cited, -supports[n].strength))
                # No likeness makes up for a wrong figure.
                own = [n for n in likely[:2] if not supports[n].conflict]
                if worthwhile := [n for n in likely if n in own or supports[n].is_foreign]:
                    found.append((claim, worthwhile))
        return found

    def result(self) -> Checked:
        verdicts = {each: self._verdict(each) for each in self._statements}
        refuses = any(each.kind == "refusal" for each in self._statements)
        declined = refuses and all(verdicts[each] == {} for each in self._claims)
        pieces, unsupported, position = [], [], 0
        quotes: dict[int, list[Sentence]] = defaultdict(list)
        for statement, sources in verdicts.items():
            kept = {} if declined else sources or {}
            written = statement.citing(sorted(kept))
            pieces += [self._answer[position : statement.start], written]
            position = statement.start + len(statement.written)
            if sources is None:
                unsupported.append(written)
            for n, quote in kept.items():
                # The quote of a claim says more than that of a lead-in.
                quotes[n].insert(len(quotes[n]) if quotes[n] or statement in self._claims else 0, quote)
        citations = tuple(_citation(n, quotes[n]) for n in sorted(quotes))
        text = "".join([*pieces, self._answer[position:]])
        return Checked(text, citations, tuple(unsupported), 0 if declined else len(self._claims), declined)

    def _verdict(self, statement: Statement) -> Sources | None:
        """None for an unsupported claim, and no sources for a sentence that needs none."""
        cited = [n for n in statement.cited if n in self.evidence.passages]
        claim = self._claims.get(statement)
        if claim is None:
            kept = [] if statement.kind == "refusal" else cited
            return {n: self.evidence.support(Wording(statement.said), n).quote for n in kept}
        supports = self._supports(claim, cited)
        sources = _chosen(supports, cited)
        if set(sources) != set(cited) or not sources:
            sources = self._by_clause(claim, cited, sources)
        if sources:
            return sources
        if claim.text not in self.evidence.meanings:
            # Without an embedder only its figures can speak against a translation.
            untested = {n: each for n, each in supports.items() if each.is_foreign and not each.conflict}
            if untested.keys() & cited or (untested and not cited):
                return {n: untested[n].quote for n in cited if n in untested}
        is_slight = len(claim.terms) < _FEWEST_TERMS and not claim.firm
        is_contradicted = any(each.is_enough for each in supports.values())
        return {} if not cited and not is_contradicted and (is_slight or self._was_said(claim)) else None

    def _supports(self, claim: Wording, cited: Sequence[int] = ()) -> dict[int, Support]:
        """The others are not read where all the cited sources hold, and none could be clearly better."""
        wanted, own = (
            list(self.evidence.passages),
            [self._support(claim, n) for n in cited if n in self.evidence.passages],
        )
        if own and all(each.holds and not each.is_foreign for each in own):
            bar = min(each.strength for each in own) + _CLEARLY_BETTER
            if not any(self.evidence.most_strength(claim, n) > bar for n in wanted):
                wanted = [n for n in wanted if n in cited]
        return {n: self._support(claim, n) for n in wanted}

    def _support(self, claim: Wording, n: int) -> Support:
        key = claim.text, claim.text in self.evidence.meanings, n
        if key not in self._known:
            self._known[key] = self.evidence.support(claim, n)
        return self._known[key]

    def _by_clause(self, claim: Wording, cited: Sequence[int], whole: Sources) -> Sources:
        """A sentence may rest on several sources, if each of its clauses rests on one."""
        # Where another source holds the whole sentence, a cited one stays only for a clause that it holds best.
        favoured = () if whole and not whole.keys() & cited else cited
        parts = [_chosen(self._supports(clause), favoured) for clause in _clauses(claim)]
        joint = {n: quote for part in parts for n, quote in part.items()}
        if len(joint) > 1 and all(parts) and (not whole or joint.keys() >= set(cited) > set()):
            return joint
        return whole and whole | {n: joint[n] for n in cited if n in joint and whole.keys() & cited}

    def _was_said(self, claim: Wording) -> bool:
        return any(
            2 * len(claim.terms & said.terms) > len(claim.terms)
            and all(any(map(figure.is_given_by, said.figures)) for figure in claim.firm)
            for said in map(Wording, self._earlier)
        )


def _chosen(supports: dict[int, Support], cited: Sequence[int]) -> Sources:
    """The cited sources that hold, unless another is clearly better. Failing those, the best."""
    holding = {n: each for n, each in supports.items() if each.holds}

    def is_outdone(support: Support) -> bool:
        margin = _CLEARLY_BETTER_ACROSS if support.is_foreign else _CLEARLY_BETTER
        rivals = (each for each in holding.values() if each.is_foreign == support.is_foreign)
        return any(each.strength > support.strength + margin for each in rivals)

    kept = [n for n in cited if n in holding and not is_outdone(holding[n])]
    return {n: holding[n].quote for n in kept or sorted(holding, key=lambda n: -holding[n].strength)[:1]}


def _clauses(claim: Wording) -> list[Wording]:
    """One too short to stand alone goes with its neighbour. There are none if the claim is a single clause."""
    parts: list[str] = []
    is_short = False
    for part in _CLAUSE.split(claim.text):
        if parts and (is_short or _size(part) < _FEWEST_TERMS):
            parts[-1] += f", {part}"
        else:
            parts.append(part)
        is_short = _size(parts[-1]) < _FEWEST_TERMS
    return [Wording(part) for part in parts] if len(parts) > 1 else []


def _size(text: str) -> int:
    wording = Wording(text)
    return len(wording.terms) + len(wording.firm)


async def _compare_meanings(embedder: Embedder, evidence: Evidence, doubtful: Doubts) -> None:
    """A claim whose likeliest passage is beyond the budget is left uncompared."""
    wanted: dict[str, str] = {}
    said: dict[str, str] = {}
    for depth in range(len(evidence.passages)):
        for claim, likely in doubtful:
            sentences = [each for n in likely[depth : depth + 1] for each in evidence.passages[n].sentences]
            more = {each.text: each.readable for each in sentences}
            if more and (not wanted or len(wanted | more) <= _MOST_EMBEDDED) and (not depth or claim.text in said):
                wanted |= more
                for part in (claim, *_clauses(claim)) if len(evidence.passages) > 1 else (claim,):
                    # "Ten days" means little without its question.
                    is_short = part is claim and len(claim.terms) < _FEWEST_TERMS
                    said[part.text] = f"{evidence.question.text[:200]} {part.text}" if is_short else part.text
    if not said:
        return
    texts = [text[:_LONGEST_EMBEDDED] for text in (*said.values(), *_UNRELATED, *wanted.values())]
    vectors = await embedder.embed_queries(texts)
    unrelated, cosines = np.split(vectors[: len(said)] @ vectors[len(said) :].T, [len(_UNRELATED)], axis=1)
    zero = unrelated.mean(axis=1, keepdims=True)
    for text, row in zip(said, (cosines - zero) / np.maximum(1 - zero, 1e-6), strict=True):
        evidence.meanings[text] = dict(zip(wanted, row.tolist(), strict=True))


def _citation(n: int, quotes: Sequence[Sentence]) -> Citation:
    """Where several claims rest on one chunk, the quote runs over all their sentences, if that is short enough."""
    first = quotes[0]
    chunk = first.source.text
    spans = [(at, at + len(each.text)) for each in quotes if (at := chunk.find(each.text)) >= 0]
    whole = chunk[min(spans)[0] : max(end for _, end in spans)] if spans else ""
    return replace(first.cited_as(n), quote=whole if 0 < len(whole) <= _LONGEST_QUOTE else first.text)

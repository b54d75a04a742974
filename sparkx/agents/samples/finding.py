"""The samples nearest to a question, each with the verdict on it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sparkx.access.scope import Scope
from sparkx.agents.samples import store
from sparkx.agents.samples.differences import Difference, unmatched
from sparkx.agents.samples.index import Index
from sparkx.agents.samples.matching import NEAR, Verdict, compare
from sparkx.agents.samples.reading import read, wording_key
from sparkx.agents.samples.sample import LONGEST_QUESTION, Sample
from sparkx.core.errors import Unavailable
from sparkx.models.gateway import Models
from sparkx.storage.database import Database


@dataclass(frozen=True, slots=True)
class Match:
    """`wording` is the sample's question or rewording that was compared with `asked`."""

    sample: Sample
    wording: str
    asked: str
    closeness: float | None
    verdict: Verdict

    @property
    def is_hit(self) -> bool:
        return self.verdict.is_hit and self.sample.state == "active"

    @property
    def is_exact(self) -> bool:
        return wording_key(self.wording) == wording_key(self.asked)

    @property
    def is_related(self) -> bool:
        if self.sample.state != "active":
            return False
        if self.closeness is not None:
            return self.closeness >= NEAR
        stored, asked = read(self.wording), read(self.asked)
        return 2 * sum(map(len, unmatched(stored, asked))) <= len(stored.words) + len(asked.words)


async def matches(db: Database, models: Models, scope: Scope, agent_id: int, index: Index, text: str) -> list[Match]:
    """Best first, one for each sample that `scope` may see. Only the first can be a hit."""
    if len(text) > LONGEST_QUESTION:
        return []
    await index.embed_more(db)
    query = None
    with suppress(Unavailable):
        query = await models.query_vectors.of(index.embedder, text) if index.embedder else None
    nearest = index.nearest(text, query)
    found = []
    for sample in await store.readable(db, scope, agent_id, [wording.sample_id for wording, _ in nearest]):
        closeness = {wording.text: value for wording, value in nearest if wording.sample_id == sample.id}
        found += _best_wording(sample, text, closeness)
    return _without_rivals(sorted(found, key=_rank))


def _rank(match: Match) -> tuple[bool, bool, bool, float]:
    return not match.is_hit, not match.is_exact, match.verdict.is_retold, -(match.closeness or 0)


def _best_wording(sample: Sample, text: str, closeness: dict[str, float | None]) -> list[Match]:
    def judged(wordings: Sequence[str]) -> list[Match]:
        near = [(wording, closeness[wording]) for wording in wordings if wording in closeness]
        found = [Match(sample, wording, text, value, compare(wording, text, value)) for wording, value in near]
        return sorted(found, key=lambda match: (not match.verdict.is_hit, *_rank(match)[1:]))

    best = judged(sample.wordings)[:1]
    for counter in judged(sample.counter_examples) if best and not best[0].is_exact else ():
        is_nearer = (counter.closeness or 0) > (best[0].closeness or 0)
        if counter.is_exact or (counter.verdict.is_hit and is_nearer) or _outweighs(counter, best[0], is_nearer):
            return [replace(best[0], verdict=Verdict(Difference("counter", [counter.wording])))]
    return best


def _outweighs(counter: Match, best: Match, is_nearer: bool) -> bool:
    """A match in other words yields to any nearer counter-example, and one without a closeness to any that fits."""
    if best.verdict.is_retold:
        return is_nearer or counter.verdict.is_hit
    return best.closeness is None and counter.verdict.is_hit


def _without_rivals(ranked: list[Match]) -> list[Match]:
    """A question that fits two different answers equally gets neither."""
    hits = [match for match in ranked if match.is_hit]
    if len(hits) < 2:
        return ranked
    first = hits[0]
    rivals = [m for m in hits if _rank(m)[:3] == _rank(first)[:3] and m.sample.answer != first.sample.answer]
    beaten = [replace(m, verdict=Verdict(Difference("rival", [first.sample.question]))) for m in hits[1:]]
    if rivals:
        first = replace(first, verdict=Verdict(Difference("rival", [rivals[0].sample.question])))
    return [first, *beaten, *ranked[len(hits) :]]

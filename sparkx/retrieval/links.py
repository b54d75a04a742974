"""Following links from the best hits, and from the documents that the question names."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field

from sparkx.core.events import Edge
from sparkx.knowledge import link_index, names, phrases
from sparkx.knowledge.bm25 import KeywordMatches
from sparkx.knowledge.link_index import Name, Reading
from sparkx.retrieval import spreading
from sparkx.retrieval.candidates import Candidate, compared, score_keywords
from sparkx.retrieval.channels import Gathered, Outcome, guarded
from sparkx.retrieval.fusion import best_first
from sparkx.retrieval.query import Query
from sparkx.retrieval.ranking import missed_threshold
from sparkx.retrieval.spreading import Lift, Seed

_SEEDS = 3
_NEAR_THE_BEST = 0.7
_KEPT_BY_A_FURTHER_HOP = 0.7
_LONGEST_QUESTION = 1000

Asked = tuple[Reading, Sequence[Name]]


def are_wanted(query: Query) -> bool:
    return query.settings.link_hops > 0 and query.settings.mode == "hybrid"


async def asked_for(query: Query) -> Asked:
    """It needs nothing from the channels, so it runs beside them."""
    reading = Reading.of(query.text[:_LONGEST_QUESTION])
    return reading, await link_index.names_in(query.db, query.scope, [reading])


async def followed(
    query: Query, asked: Awaitable[Asked], gathered: Gathered, candidates: dict[int, Candidate], fused: dict[int, float]
) -> dict[int, float]:
    """The ranking with links. Chunks that only they found are added to `candidates`."""
    if not (fused and gathered.keywords):
        return fused
    walk = _Walk(query, gathered, gathered.keywords.whole, candidates, dict(fused))
    outcome = await guarded(query, "links", walk.run(asked))
    return outcome.whole if outcome else fused


@dataclass
class _Walk:
    query: Query
    gathered: Gathered
    matches: KeywordMatches
    candidates: dict[int, Candidate]
    ranking: dict[int, float]
    lifts: dict[int, Lift] = field(default_factory=dict)
    readings: dict[int, Reading] = field(default_factory=dict)

    async def run(self, asked: Awaitable[Asked]) -> Outcome[dict[int, float]] | None:
        question, its_names = await asked
        if self.matches.is_narrowed and not self._quotes_only_titles(its_names):
            return None
        self._raise(spreading.named(question, its_names, self.ranking), self.ranking)
        unlinked, seeds = dict(self.ranking), self._best(_SEEDS)
        for hop in range(self.query.settings.link_hops):
            if not (open_seeds := spreading.leaving_open(seeds, self.matches)):
                break
            await self._hop(open_seeds, question, unlinked, _KEPT_BY_A_FURTHER_HOP**hop)
            arrived = [each for each in list(self.ranking)[: self.query.settings.top_k] if each in self.lifts]
            seeds = [each for each in arrived if self.lifts[each].seed_id and each not in self.readings][:1]
        return await self._settled()

    def _quotes_only_titles(self, its_names: Sequence[Name]) -> bool:
        """Otherwise the quotation marks ask for passages with those very words."""
        titles = {name.key for name in its_names if name.subjects}
        return all(names.key_of(phrase) in titles for phrase in phrases.quoted(self.query.text))

    def _best(self, count: int) -> list[int]:
        """One chunk of each passage, while they are near the best."""
        chosen: dict[int, int] = {}
        least = _NEAR_THE_BEST * max(self.ranking.values())
        for chunk_id, score in self.ranking.items():
            if score < least or len(chosen) == count:
                break
            candidate = self.candidates.get(chunk_id)
            chosen.setdefault(candidate.parent_id if candidate else -chunk_id, chunk_id)
        return list(chosen.values())

    async def _hop(self, ids: Sequence[int], question: Reading, unlinked: Mapping[int, float], share: float) -> None:
        self.readings |= (readings := await link_index.readings(self.query.db, ids))
        if readings:
            found = await link_index.names_in(self.query.db, self.query.scope, readings.values())
            seeds = [
                Seed(each, share * self.ranking[each] / max(self.ranking.values()), reading)
                for each, reading in readings.items()
            ]
            self._raise(spreading.spread(seeds, found, question, self.matches, unlinked), unlinked)

    def _raise(self, lifts: Mapping[int, Lift], starting_from: Mapping[int, float]) -> None:
        for chunk_id, score in spreading.lifted(starting_from, lifts).items():
            if score > self.ranking.get(chunk_id, 0.0):
                self.ranking[chunk_id], self.lifts[chunk_id] = score, lifts[chunk_id]
        self.ranking = best_first(self.ranking)

    async def _settled(self) -> Outcome[dict[int, float]] | None:
        """A chunk that no channel found is weighed like the others, if it has come far enough to be read."""
        settings = self.query.settings
        near = list(self.ranking)[: 2 * max(settings.top_k, settings.rerank_depth)]
        new = await compared(self.query, [each for each in near if each not in self.candidates], self.gathered.meanings)
        score_keywords(new, self.matches)
        digests = {each.digest for each in self.candidates.values()}
        self.candidates |= {key: each for key, each in new.items() if each.digest not in digests}
        ranking = {
            chunk_id: score
            for chunk_id, score in self.ranking.items()
            if chunk_id in self.candidates
            and (chunk_id not in self.lifts or not missed_threshold(self.candidates[chunk_id], settings))
        }
        risen = [each for each in near if each in self.lifts and each in ranking]
        for chunk_id in risen:
            if path := self._path_to(chunk_id):
                self.query.paths.setdefault(chunk_id, path)
        return Outcome(ranking, ranking) if risen else None

    def _path_to(self, chunk_id: int) -> tuple[Edge, ...]:
        """From each document to the name that it mentions."""
        path: list[Edge] = []
        while (lift := self.lifts.get(chunk_id)) and lift.seed_id and len(path) < self.query.settings.link_hops:
            seed = self.readings[chunk_id := lift.seed_id]
            path.insert(0, Edge(seed.label, "", seed.written.get(lift.key) or names.shown(lift.key), chunk_id))
        return tuple(path)

"""The local mode: lists by type, paths between two entities, and the facts within two hops of one."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from sparkx.access.scope import Scope
from sparkx.graph import reading
from sparkx.graph.reading import Entity, Fact
from sparkx.graph.stores.store import GraphStore
from sparkx.retrieval import graph_question, graph_ways
from sparkx.retrieval.graph_leads import ANSWER, HINT, MENTION, Leads
from sparkx.retrieval.graph_question import Asked, weight_of
from sparkx.retrieval.graph_ways import Walk
from sparkx.storage.database import Database

_MOST_LISTED = 200
_MOST_FACTS = 500
_MOST_PASSED = 40
_LONGEST_PATH, _MOST_PATHS = 4, 3
_MOST_PAIRS = 6
# An entity in more chunks than this says little about any of them.
_COMMON = 30

# One step of the index for each type, however many mentions there are.
_TYPES = """
    WITH RECURSIVE found AS (
        SELECT id, (SELECT min(type) FROM graph_mentions WHERE kb_id = base.id) AS type
        FROM unnest(%s::int[]) AS base (id)
        UNION ALL
        SELECT id, (SELECT min(type) FROM graph_mentions m WHERE m.kb_id = found.id AND m.type > found.type)
        FROM found WHERE type IS NOT NULL
    )
    SELECT DISTINCT type FROM found WHERE type IS NOT NULL
"""


@dataclass
class Local:
    db: Database
    store: GraphStore
    scope: Scope
    leads: Leads = field(default_factory=Leads)

    async def read(self, question: str) -> tuple[Asked, list[list[Entity]]]:
        """Also the entities of each name in it: one name may be in several bases."""
        key = graph_question.opening_key(question)
        known = await reading.named(self.db, self.scope, graph_question.possible_names(key))
        asked = graph_question.read(key, known, await self.type_words())
        found = await self._entities([each for name in asked.names for each in known[name]])
        groups = {tuple(each for each in known[name] if each in found): None for name in asked.names}
        return asked, [[found[each] for each in group] for group in groups if group]

    async def type_words(self) -> Mapping[str, frozenset[str]]:
        return graph_question.type_words(frozenset(await self._types()))

    async def readable_types(self) -> list[str]:
        return [each for each in sorted(await self._types()) if await self.store.of_type(self.scope, each, 1)]

    async def answer(self, asked: Asked, named: Sequence[Sequence[Entity]]) -> None:
        entities = [each for group in named for each in group]
        self._lift_mentions(entities, MENTION)
        if (
            len(named) == 1
            and entities[0].type in asked.wanted
            and not (asked.words or asked.is_relation or asked.is_indirect)
        ):
            # "《差旅办法》有哪些规定" asks what it says, and not for other policies.
            return
        is_list = asked.is_list and bool(asked.wanted)
        if len(named) > 1 and not is_list:
            await self.between(asked, named)
        if entities and not self.leads.needed:
            await self.around(asked, entities)
        if is_list and not (asked.words or asked.passing or self.leads.needed):
            # The name in "which systems does Acme have?" may be the whole company's, to which no fact ties them.
            await self.every(asked.wanted)
            self.leads.is_answer = bool(self.leads.needed) and not entities

    async def every(self, types: Collection[str]) -> None:
        """Few chunks that between them name all."""
        ids = [each for kind in sorted(types) for each in await self.store.of_type(self.scope, kind, _MOST_LISTED + 1)]
        self.leads.is_cut |= len(ids) > _MOST_LISTED
        left = list((await self._entities(ids[:_MOST_LISTED])).values())
        while left:
            counts = Counter(chunk_id for each in left for chunk_id in set(each.chunk_ids))
            best = max(sorted(counts), key=counts.__getitem__)
            self.leads.need(best, HINT, *(each.names for each in left if best in each.chunk_ids))
            left = [each for each in left if best not in each.chunk_ids]

    async def between(self, asked: Asked, named: Sequence[Sequence[Entity]]) -> None:
        """Two names in a question that does not ask how they are related get a short path, as a hint."""
        is_asked = asked.is_relation or not (asked.words or asked.wanted)
        pairs = [pair for groups in combinations(named, 2) for pair in product(*groups)]
        for start, end in [(a, b) for a, b in pairs if a.kb_id == b.kb_id and a.id != b.id][:_MOST_PAIRS]:
            paths = await self.store.paths(self.scope, start.id, end.id, _LONGEST_PATH if is_asked else 2, 20)
            facts = await self._facts([each for path in paths for each in path])
            ways = [tuple(facts[each] for each in path) for path in paths if facts.keys() >= set(path)]
            for place, way in enumerate(graph_ways.distinct(ways)[:_MOST_PATHS]):
                is_answer = is_asked and weight_of(asked.words - graph_ways.said_by(way)) <= 1
                self.leads.follow(way, ANSWER if is_answer and not place else HINT, is_needed=is_asked)
                self.leads.is_answer |= is_answer

    async def around(self, asked: Asked, entities: Sequence[Entity]) -> None:
        """The second hop starts from the neighbours that suit the question best, so a hub cannot crowd it out."""
        starts = [each.id for each in entities]
        first = await self._touching(starts)
        near = await self._typed(asked, graph_ways.first_steps(starts, first))
        passed = graph_ways.worth_passing(asked, near)[:_MOST_PASSED]
        second = await self._touching(list(dict.fromkeys(each.end for each in passed)))
        far = await self._typed(asked, graph_ways.second_steps(passed, second))
        graph_ways.choose(asked, near, far, self.leads)
        self.leads.is_cut |= asked.is_list and bool(self.leads.needed) and _MOST_FACTS in (len(first), len(second))
        if not (asked.is_list or self.leads.is_answer):
            # "The phone number of X's owner" stands in no fact, but in some chunk about the owner.
            reached = [each.end for each in graph_ways.best(asked, [*near, *far]) if each.fit(asked)]
            self._lift_mentions(list((await self._entities(reached)).values()), 2 * MENTION)

    async def _types(self) -> list[str]:
        return await self.db.column(_TYPES, [list(self.scope.levels)])

    def _lift_mentions(self, entities: Sequence[Entity], score: float) -> None:
        for entity in entities:
            if len(entity.chunk_ids) <= _COMMON:
                self.leads.lift(entity.chunk_ids, score)

    async def _typed(self, asked: Asked, walks: list[Walk]) -> list[Walk]:
        if not (asked.wanted or asked.passing):
            return walks
        ends = await self._entities(list({each.end for each in walks}))
        return [each.ending_in(ends[each.end].type) for each in walks if each.end in ends]

    async def _touching(self, ids: Sequence[int]) -> list[Fact]:
        found = await self.store.around(self.scope, ids, 1, _MOST_FACTS) if ids else []
        return list((await self._facts(found)).values())

    async def _facts(self, ids: Sequence[int]) -> Mapping[int, Fact]:
        return await reading.facts(self.db, self.scope, ids) if ids else {}

    async def _entities(self, ids: Sequence[int]) -> Mapping[int, Entity]:
        return await reading.entities(self.db, self.scope, ids) if ids else {}

"""Which walks of one or two facts a question bears out. Everything here is pure."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from sparkx.graph.reading import Fact
from sparkx.retrieval.graph_leads import ANSWER, HINT, Leads, Way
from sparkx.retrieval.graph_question import Asked, weight_of, words_of

_MOST_FOR_ONE_ANSWER = 4
# With more words than this left over, a question is about something other than the facts that it touches.
_MOST_UNEXPLAINED = 2

_label_words = lru_cache(4096)(words_of)


@dataclass(frozen=True, slots=True)
class Walk:
    """`types` are those of the entities after its start, where the question names any type."""

    start: int
    way: Way
    end: int
    types: tuple[str, ...] = ()

    def ending_in(self, kind: str) -> "Walk":
        return replace(self, types=(*self.types, kind))

    def fit(self, asked: Asked) -> float:
        """How much of the question its labels and types account for, in words."""
        said = weight_of(asked.words & said_by(self.way))
        # One shared Chinese character is chance.
        return said * (said >= 1 or said == weight_of(asked.words)) + len(asked.passing.intersection(self.types))

    def unexplained(self, asked: Asked) -> float:
        return weight_of(asked.words - said_by(self.way))

    def arrives(self, asked: Asked) -> bool:
        return not asked.wanted or self.types[-1] in asked.wanted


def said_by(way: Way) -> frozenset[str]:
    return frozenset[str]().union(*(_label_words(fact.label) for fact in way))


def distinct(ways: Iterable[Way]) -> list[Way]:
    """Several chunks may state one fact. The first stands for them."""
    found: dict[object, Way] = {}
    for way in ways:
        found.setdefault(tuple((fact.source_id, fact.label, fact.target_id) for fact in way), way)
    return list(found.values())


def first_steps(starts: Collection[int], facts: Sequence[Fact]) -> list[Walk]:
    return [Walk(here, (fact,), there) for here, fact, there in _steps(facts) if here in starts]


def second_steps(walks: Sequence[Walk], facts: Sequence[Fact]) -> list[Walk]:
    onward: dict[int, list[tuple[Fact, int]]] = {}
    for here, fact, there in _steps(facts):
        onward.setdefault(here, []).append((fact, there))
    return [
        Walk(walk.start, (*walk.way, fact), there, walk.types)
        for walk in walks
        for fact, there in onward.get(walk.end, ())
        if there != walk.start
    ]


def worth_passing(asked: Asked, near: Sequence[Walk]) -> list[Walk]:
    """Best first. Only a question that asks for a type goes on through facts that it has no word of."""
    return sorted((each for each in near if asked.wanted or each.fit(asked)), key=lambda each: -each.fit(asked))


def best(asked: Asked, walks: Sequence[Walk]) -> list[Walk]:
    """Of those that fit alike, the shorter."""
    ranks = [(each.fit(asked), -len(each.way)) for each in walks]
    top = max(ranks, default=None)
    return [walk for walk, rank in zip(walks, ranks, strict=True) if rank == top]


def choose(asked: Asked, near: Sequence[Walk], far: Sequence[Walk], leads: Leads) -> None:
    near, far = ([each for each in walks if each.arrives(asked)] for walks in (near, far))
    if not (chosen := best(asked, [*near, *far])):
        return
    fit, left = chosen[0].fit(asked), min(each.unexplained(asked) for each in chosen)
    if not (fit or (asked.wanted and left <= _MOST_UNEXPLAINED) or (asked.is_relation and not left)):
        return
    is_many = asked.is_list or (asked.is_relation and not left)
    is_answer = (not left or (is_many and fit > 0 and left <= 1)) and (is_many or len(chosen) <= _MOST_FOR_ONE_ANSWER)
    is_needed = left <= _MOST_UNEXPLAINED and (is_many or fit > 0)
    if is_many:
        # Labels vary, so a neighbour of the right type is never left out for its label.
        others = [*(_carrying_on(asked, far) if asked.is_indirect else ()), *(near if asked.wanted else ())]
    else:
        # The question may have its own word for the second fact: 上级 for 汇报给.
        chosen = chosen[:_MOST_FOR_ONE_ANSWER]
        onward = [each for each in far if left and asked.wanted and any(each.way[:1] == it.way for it in chosen)]
        others = onward[:_MOST_FOR_ONE_ANSWER]
    for walk in chosen:
        leads.follow(walk.way, ANSWER if is_answer else HINT, is_needed=is_needed)
    for walk in others:
        leads.follow(walk.way, HINT, is_needed=is_needed)
    leads.is_answer |= is_answer


def _carrying_on(asked: Asked, far: Sequence[Walk]) -> list[Walk]:
    """Those that take one kind of step twice, as what depends on a dependant does, or else the best."""
    return [each for each in far if each.way[0].label == each.way[1].label] or best(asked, far)


def _steps(facts: Sequence[Fact]) -> Iterator[tuple[int, Fact, int]]:
    for (fact,) in distinct((each,) for each in facts):
        yield fact.source_id, fact, fact.target_id
        yield fact.target_id, fact, fact.source_id

"""From facts to communities, by the Louvain method. Everything here is pure, and slow enough to belong on a thread."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sparkx.core.tokens import estimate_tokens

FEWEST_MEMBERS = 3
# Of one summary's material. With the reply, it fits the smallest context that a model may have.
_MOST_TOKENS = 1500
_LONGEST_DESCRIPTION = 120
_SEED = 9


@dataclass(frozen=True, slots=True)
class Stated:
    """A fact in the words of its chunk. `layer` is its document if that is restricted, and otherwise 0."""

    id: int
    layer: int
    chunk_id: int
    document_id: int
    source_id: int
    source: str
    source_description: str
    label: str
    target_id: int
    target: str
    target_description: str

    @property
    def triple(self) -> tuple[int, str, int]:
        return self.source_id, self.label, self.target_id


@dataclass(frozen=True, slots=True)
class Earlier:
    layer: int
    entity_ids: Sequence[int]
    surroundings: bytes


@dataclass(frozen=True, slots=True)
class Group:
    """`facts` are what its summary is written from, the most central first.

    `surroundings` changes with any fact that touches a member, and `digest` only with what the model would be shown.
    """

    layer: int
    entity_ids: Sequence[int]
    facts: Sequence[Stated]
    surroundings: bytes

    @property
    def members(self) -> list[str]:
        names = {end: name for each in reversed(self.facts) for end, name, _ in _ends(each)}
        return [names[each] for each in self.entity_ids if each in names]

    @property
    def chunk_ids(self) -> list[int]:
        return [chunk_id for chunk_id, _ in Counter(each.chunk_id for each in self.facts).most_common()]

    @property
    def lines(self) -> list[str]:
        return [line for lines in _written(self.facts) for line in lines]

    @property
    def digest(self) -> bytes:
        return digest_of([self.layer, *sorted(self.lines)])


def grouped(facts: Sequence[Stated], earlier: Sequence[Earlier]) -> list[Group]:
    """Each restricted document is grouped by itself, so it has no part in what other readers see."""
    layers: dict[int, dict[tuple[int, str, int], Stated]] = defaultdict(dict)
    for fact in facts:
        layers[fact.layer].setdefault(fact.triple, fact)
    return [
        group
        for layer, stated in layers.items()
        for group in _in_layer(layer, list(stated.values()), [each for each in earlier if each.layer == layer])
    ]


def _in_layer(layer: int, facts: Sequence[Stated], earlier: Sequence[Earlier]) -> Iterator[Group]:
    """Louvain may move any member after any change, so a community that no change touched is kept as it is."""
    touching: dict[int, list[Stated]] = defaultdict(list)
    for fact in facts:
        touching[fact.source_id].append(fact)
        touching[fact.target_id].append(fact)
    kept = [set(each.entity_ids) for each in earlier if _surroundings(each.entity_ids, touching) == each.surroundings]
    settled = set[int]().union(*kept)
    free = [each for each in facts if each.source_id not in settled and each.target_id not in settled]
    for members in [*kept, *_louvain(free, len(free) / len(facts))]:
        inside = {fact for each in members for fact in touching[each] if {fact.source_id, fact.target_id} <= members}
        if len(members) >= FEWEST_MEMBERS and inside:
            degree = Counter(end for fact in inside for end in (fact.source_id, fact.target_id))
            central = sorted(inside, key=lambda each: (-degree[each.source_id] - degree[each.target_id], each.triple))
            ids = sorted(members, key=lambda each: (-degree[each], each))
            yield Group(layer, ids, _fitting(central), _surroundings(members, touching))


def _louvain(facts: Sequence[Stated], share: float) -> list[set[int]]:
    """`share` of the whole graph is given. Scaling the resolution by it keeps a part from being cut ever finer."""
    if not facts:
        return []
    # Imported here because it takes a fifth of a second, which only this job should pay.
    import networkx

    pairs = Counter((min(each.source_id, each.target_id), max(each.source_id, each.target_id)) for each in facts)
    graph = networkx.Graph()
    graph.add_weighted_edges_from((*pair, weight) for pair, weight in sorted(pairs.items()))
    found: list[set[int]] = list(networkx.community.louvain_communities(graph, resolution=share, seed=_SEED))
    # A sparse graph falls into pairs, which would get no summary. Each joins the neighbour that it is most tied to.
    place = {member: number for number, members in enumerate(found) for member in members}
    for number, members in enumerate(found):
        ties = Counter(place[other] for each in sorted(members) for other in graph[each] if other not in members)
        if ties and len(members) < FEWEST_MEMBERS:
            [(nearest, _)] = ties.most_common(1)
            found[nearest] |= members
            place |= dict.fromkeys(members, nearest)
            found[number] = set()
    return [members for members in found if members]


def _fitting(facts: Sequence[Stated]) -> Sequence[Stated]:
    sizes = accumulate(estimate_tokens("\n".join(lines)) for lines in _written(facts))
    return facts[: next((max(1, count) for count, size in enumerate(sizes) if size > _MOST_TOKENS), None)]


def _written(facts: Sequence[Stated]) -> Iterator[list[str]]:
    """The lines of each fact. An entity is described where it first appears."""
    described = set()
    for fact in facts:
        lines = [f"{fact.source} | {fact.label} | {fact.target}"]
        for end, name, description in _ends(fact):
            if description and end not in described:
                described.add(end)
                lines.append(f"{name}: {description[:_LONGEST_DESCRIPTION]}")
        yield [" ".join(line.split()) for line in lines]


def _surroundings(members: Collection[int], touching: Mapping[int, Sequence[Stated]]) -> bytes:
    return digest_of(sorted({fact.triple for each in members for fact in touching.get(each, ())}))


def _ends(fact: Stated) -> tuple[tuple[int, str, str], ...]:
    return (fact.source_id, fact.source, fact.source_description), (
        fact.target_id,
        fact.target,
        fact.target_description,
    )


def digest_of(parts: Iterable[object]) -> bytes:
    return hashlib.sha256(repr(list(parts)).encode()).digest()

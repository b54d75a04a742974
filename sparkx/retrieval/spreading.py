"""How score passes along links. Everything here is pure; docs/graph.md says how the weights were chosen."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sparkx.knowledge.bm25 import KeywordMatches
from sparkx.knowledge.link_index import COMMON, Name, Reading

# The share of the way to the top by which each kind of link can raise a chunk.
_NAMED_IN_THE_QUESTION = 0.75
_TO_A_TITLE = 0.8
_TO_A_DEFINITION = 0.7 * _TO_A_TITLE
_TO_A_MENTION = 0.6
# What is left of that when the target has none of the words that the seed lacks.
_BLIND_TO_A_SUBJECT = 0.75
_BLIND_TO_A_MENTION = 0.1
# What is left of it for a common name, and for a name of one word.
_COMMON_IN_THE_QUESTION = 0.5
_COMMON_SUBJECT = 0.6
_ONE_WORD = 0.8

_RARE = 3
_WIDE_OPEN = 0.15
"""A seed that lacks this much of the question's keyword weight passes on all its score."""
_FULL_FIT = 0.6
"""A target that has this much of what its seed lacks fits in full."""


@dataclass(frozen=True, slots=True)
class Seed:
    chunk_id: int
    score: float
    reading: Reading


@dataclass(frozen=True, slots=True)
class Lift:
    """The share of the way to the top by which a chunk rises, and the link that it came by."""

    share: float
    key: str
    seed_id: int | None = None


@dataclass(frozen=True, slots=True)
class _Link:
    """To the one of `chunk_ids` that suits the question best. `blind` is its worth if none has the question's words."""

    key: str
    chunk_ids: Sequence[int]
    strength: float
    blind: float


def named(asked: Reading, names: Sequence[Name], ranking: Mapping[int, float]) -> dict[int, Lift]:
    """The best chunk of each document that the question calls by name."""
    lifts = {}
    for name in _longest([each for each in names if each.subjects]):
        documents = [each for each in name.subjects if each.is_document]
        for subject in documents:
            best = max(subject.chunk_ids, key=lambda each: (ranking.get(each, 0.0), -each))
            share = _NAMED_IN_THE_QUESTION * _from(_COMMON_IN_THE_QUESTION, _rarity(name)) * _wordiness(name)
            lifts[best] = Lift(share / math.sqrt(len(documents)), name.key)
    return lifts


def leaving_open(chunk_ids: Sequence[int], matches: KeywordMatches) -> list[int]:
    """Those that lack some word of the question. From the others there is no reason to go on."""
    held = matches.held_by(chunk_ids)[1].T if chunk_ids else ()
    return [chunk_id for chunk_id, words in zip(chunk_ids, held, strict=True) if not words.all()]


def spread(
    seeds: Sequence[Seed], names: Sequence[Name], asked: Reading, matches: KeywordMatches, ranking: Mapping[int, float]
) -> dict[int, Lift]:
    """A link counts as far as its seed leaves the question open, and its target has the words that the seed lacks."""
    links = {seed.chunk_id: list(_links(seed, names, asked)) for seed in seeds}
    ids = sorted({*links, *(each for found in links.values() for link in found for each in link.chunk_ids)})
    weights, held = matches.held_by(ids)
    column, lifts = {chunk_id: place for place, chunk_id in enumerate(ids)}, dict[int, Lift]()
    for seed in seeds:
        lacking = weights * ~held[:, column[seed.chunk_id]]
        if not (left := lacking.sum()):
            continue
        passed = seed.score * min(1.0, left / weights.sum() / _WIDE_OPEN)
        fits = dict(zip(ids, np.minimum(1.0, lacking @ held / left / _FULL_FIT).tolist(), strict=True))
        for link in links[seed.chunk_id]:
            target = link.chunk_ids[0]
            if len(link.chunk_ids) > 1:
                target = max(link.chunk_ids, key=lambda each: (fits[each] + ranking.get(each, 0.0), -each))
            share = passed * link.strength * _from(link.blind, fits[target])
            if target not in lifts or share > lifts[target].share:
                lifts[target] = Lift(share, link.key, seed.chunk_id)
    return lifts


def lifted(ranking: Mapping[int, float], lifts: Mapping[int, Lift]) -> dict[int, float]:
    """The new scores of the chunks that rise. None passes the best."""
    top = max(ranking.values())
    return {each: (own := ranking.get(each, 0.0)) + lift.share * (top - own) for each, lift in lifts.items()}


def _links(seed: Seed, names: Sequence[Name], asked: Reading) -> Iterator[_Link]:
    own_id = seed.reading.document_id
    own = [name for name in names if any(each.document_id == own_id and each.is_document for each in name.subjects)]
    own_keys = {name.key for name in own}
    held = [name for name in names if name.key in own_keys or seed.reading.holds(name.key)]
    for name in held:
        # The question's own words have been searched for already.
        if f" {name.key} " in asked.spelling and name.key not in own_keys:
            continue
        rarity = _rarity(name)
        if name.key not in own_keys:
            for subject in name.subjects:
                kind = _TO_A_TITLE if subject.is_document else _TO_A_DEFINITION
                strength = kind * _from(_COMMON_SUBJECT, rarity) * _wordiness(name) / math.sqrt(len(name.subjects))
                if seed.chunk_id not in subject.chunk_ids:
                    yield _Link(name.key, subject.chunk_ids, strength, _BLIND_TO_A_SUBJECT)
        for chunk_id, document_id in name.mentions.items() if rarity else ():
            if document_id != own_id:
                yield _Link(name.key, [chunk_id], _TO_A_MENTION * rarity, _BLIND_TO_A_MENTION)


def _from(floor: float, share: float) -> float:
    """That share of the way from `floor` up to 1."""
    return floor + (1 - floor) * share


def _rarity(name: Name) -> float:
    """1 for a name that a few chunks share, down to 0 for a common one."""
    return min(1.0, math.log(COMMON / max(1, len(name.mentions))) / math.log(COMMON / _RARE))


def _wordiness(name: Name) -> float:
    """One word, or two Chinese characters, is easily another thing of the same name."""
    return _ONE_WORD if " " not in name.key or len(name.key) == 3 else 1.0


def _longest(names: Sequence[Name]) -> list[Name]:
    return [
        name for name in names if not any(f" {name.key} " in f" {other.key} " for other in names if other is not name)
    ]

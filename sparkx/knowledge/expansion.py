"""What the bases' dictionaries and synonyms add to a question.

A dictionary word is one more term. A synonym stands in for each term of the words that it replaces, so a chunk scores
as if it had used the question's own words, and no better for using both.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from sparkx.knowledge import bm25
from sparkx.knowledge.bm25 import Known
from sparkx.knowledge.folding import spelled

Postings = Mapping[int, Mapping[str, bytes]]
"""The records of each base and term."""


def records_by_term(asked: Sequence[str], known: Sequence[Known], postings: Postings) -> dict[str, bytes]:
    words = {each.term: each.parts for each in known if each.is_indexed and each.term not in asked}
    pooled: dict[str, list[bytes]] = {term: [] for term in (*asked, *sorted(words))}
    for base_id, records in postings.items():
        own = [each for each in known if each.base_id == base_id]
        stand_ins = _stand_ins(own, records)
        # A base that lacks another's word is not put behind for it: there, all the word's parts count as the word.
        for word in words.keys() - {each.term for each in own if each.is_indexed}:
            stand_ins[word].append(bm25.all_of([records.get(part, b"") for part in words[word]]))
        for term, found in pooled.items():
            found.append(bm25.any_of([records.get(term, b""), *stand_ins[term]]))
    return {term: b"".join(found) for term, found in pooled.items()}


def with_stand_ins(held: Set[str], text: str, base_id: int, known: Sequence[Known]) -> Set[str]:
    """The terms `held` by a text of this base, and those of the question that its synonyms stand in for."""
    own = [each for each in known if each.base_id == base_id]
    if not own:
        return held
    spelling = spelled(text)

    def is_there(word: str) -> bool:
        return word in spelling if word.startswith("|") else word in held

    matched = [each for each in own if any(map(is_there, (each.term, *each.synonyms)))]
    return held | {term for each in matched for term in (each.term, *each.parts)}


def _stand_ins(known: Sequence[Known], records: Mapping[str, bytes]) -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = defaultdict(list)
    for each in known:
        for term in {each.term, *each.parts}:
            found[term] += [records.get(synonym, b"") for synonym in each.synonyms]
    return found

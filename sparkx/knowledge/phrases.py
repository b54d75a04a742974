"""Quoted phrases. Postings hold no positions, so the likely chunks are read, best first, until enough hold one."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkx.core.content import indexed_text
from sparkx.knowledge.bm25 import Ids, KeywordMatches
from sparkx.knowledge.folding import forms_by_character, spelled
from sparkx.knowledge.terms import terms
from sparkx.storage.database import Database

ENOUGH_HOLDERS = 200
_FIRST_ROUND = 250
_LARGEST_ROUND = 16_000
# A phrase may start or end inside a word of its passage, which then lacks some of the phrase's terms.
_PARTIAL_CANDIDATES = 1000
_MOST_PHRASES = 4
_SIEVE_CHARACTERS = 24

# A straight quote right after a digit is an inch mark.
_QUOTED = re.compile(r'(?<![0-9])["＂]([^"＂]+)["＂]|“([^“”]+)”|「([^「」]+)」|『([^『』]+)』')

_TEXTS = """
    SELECT c.id, v.title, p.headings, c.text
    FROM chunks c JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id
    WHERE c.id = ANY(%(ids)b::int[])
      AND (%(sieve)s = '' OR concat_ws(' ', v.title, array_to_string(p.headings, ' '), c.text) ~ %(sieve)s)
"""


def quoted(query: str) -> list[str]:
    found = ("".join(groups) for groups in _QUOTED.findall(query))
    return list(dict.fromkeys(phrase for phrase in found if any(map(str.isalnum, phrase))))[:_MOST_PHRASES]


async def narrowed(db: Database, matches: KeywordMatches, phrases: Sequence[str]) -> KeywordMatches:
    """The matches that hold every phrase; failing that, those that hold one; failing that, all of them."""
    holders = await _holders(db, matches, phrases)
    if not holders and len(phrases) > 1:
        holders = [chunk_id for phrase in phrases for chunk_id in await _holders(db, matches, [phrase])]
    return matches.narrowed_to(holders) if holders else matches


async def _holders(db: Database, matches: KeywordMatches, phrases: Sequence[str]) -> list[int]:
    waiting = await asyncio.to_thread(_candidates, matches, phrases)
    holders: list[int] = []
    size, sieve = _FIRST_ROUND, ""
    while len(waiting) and len(holders) < ENOUGH_HOLDERS:
        if size > _FIRST_ROUND and not sieve:
            sieve = await asyncio.to_thread(_sieve, max(phrases, key=len))
        rows = await db.rows(_TEXTS, {"ids": waiting[:size].tolist(), "sieve": sieve})
        holders += await asyncio.to_thread(_holding, rows, phrases)
        waiting, size = waiting[size:], min(4 * size, _LARGEST_ROUND)
    return holders


def _candidates(matches: KeywordMatches, phrases: Sequence[str]) -> Ids:
    """Best first: each match with all the phrases' terms, and the best of those with only some."""
    wanted = {term for phrase in phrases for term in terms(phrase)} & matches.weights.keys()
    held = matches.count_held(wanted)
    whole = np.flatnonzero(held == len(wanted))
    partial = np.flatnonzero((held > 0) & (held < len(wanted)))
    if len(partial) > _PARTIAL_CANDIDATES:
        partial = partial[np.argpartition(-matches.scores[partial], _PARTIAL_CANDIDATES)[:_PARTIAL_CANDIDATES]]
    places = np.sort(np.concatenate([whole, partial]))
    return matches.chunk_ids[places[np.argsort(-matches.scores[places], kind="stable")]]


def _sieve(phrase: str) -> str:
    """A regular expression for the phrase's first letters in any of their forms, so that Postgres sends few texts."""
    forms = forms_by_character()
    letters = [character for character in spelled(phrase) if character.isalnum()][:_SIEVE_CHARACTERS]
    # Whatever stands between two letters is let through, unless it is plainly another letter.
    return "[^0-9A-Za-z\u4e00-\u9fff]*".join(f"[{letter}{forms.get(letter, '')}]" for letter in letters)


def _holding(rows: list[dict[str, Any]], phrases: Sequence[str]) -> list[int]:
    wanted = [spelled(phrase) for phrase in phrases]
    texts = {row["id"]: spelled(indexed_text(row["title"], tuple(row["headings"]), row["text"])) for row in rows}
    return [chunk_id for chunk_id, text in texts.items() if all(phrase in text for phrase in wanted)]

"""A base's dictionary and synonyms. An entry is one word for the dictionary, or several that mean the same.

A dictionary word, and a synonym of several terms, is posted under its spelling. Writers hold `bases.lock`, and see to
it that `keyword_upkeep` runs afterwards.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from psycopg.types.json import Jsonb

from sparkx.core.errors import InvalidInput, NotFound, TooLarge
from sparkx.core.text import Text
from sparkx.knowledge import keyword_index
from sparkx.knowledge.folding import spelled
from sparkx.knowledge.terms import SEGMENTER, terms
from sparkx.storage.database import Database

MOST_ENTRIES = 20_000
LONGEST_WORD = 64
LARGEST_GROUP = 30

Words = tuple[str, ...]


def checked(words: Sequence[str]) -> Words:
    """Without repeats, however they are written."""
    distinct: dict[str, str] = {}
    for word in words:
        if len(word) > LONGEST_WORD or len(spelled(word)) > 4 * LONGEST_WORD:
            raise InvalidInput(
                Text(
                    f"“{word[:20]}…” is longer than {LONGEST_WORD} characters. Shorten it.",
                    f"“{word[:20]}…”超过 {LONGEST_WORD} 个字符，请缩短。",
                )
            )
        if not terms(word):
            raise InvalidInput(
                Text(
                    f"“{word}” has only signs or very common words, which searches ignore. Leave it out.",
                    f"“{word}”只含符号或极常见的词，搜索时会被忽略，请去掉。",
                )
            )
        distinct.setdefault(spelled(word), " ".join(word.split()))
    if not 0 < len(distinct) <= LARGEST_GROUP:
        raise InvalidInput(
            Text(f"An entry holds 1 to {LARGEST_GROUP} words.", f"每个词条应包含 1 到 {LARGEST_GROUP} 个词。")
        )
    return tuple(distinct.values())


async def entries(db: Database, base_id: int) -> dict[int, Words]:
    """By id, newest first."""
    rows = await db.rows("SELECT id, words FROM lexicon_entries WHERE kb_id = %s ORDER BY id DESC", [base_id])
    return {row["id"]: tuple(row["words"]) for row in rows}


async def add(tx: Database, base_id: int, given: Sequence[Words]) -> int:
    """Takes `checked` entries, and returns how many were new."""
    present = await entries(tx, base_id)
    new = await asyncio.to_thread(_lacking, given, present.values())
    if len(present) + len(new) > MOST_ENTRIES:
        raise TooLarge(
            Text(
                f"A knowledge base holds at most {MOST_ENTRIES:,} words and synonym groups. Add fewer, or remove some.",
                f"每个知识库最多 {MOST_ENTRIES:,} 个词条。请减少数量，或先移除一些。",
            )
        )
    await tx.copy("COPY lexicon_entries (kb_id, words) FROM STDIN", [(base_id, list(words)) for words in new])
    await derive(tx, base_id)
    return len(new)


async def remove(tx: Database, base_id: int, words: Sequence[str]) -> None:
    """Remove the entry that has just these words. Failing that, take them out of each group that has them all."""
    unwanted, present = _identity(words), await entries(tx, base_id)
    spellings = await asyncio.to_thread(lambda: {id_: _identity(entry) for id_, entry in present.items()})
    holding = [id_ for id_, held in spellings.items() if unwanted and unwanted <= held]
    if not holding:
        shown = ", ".join(words)[: 2 * LONGEST_WORD]
        raise NotFound(
            Text(f"There is no entry “{shown}”. /kb words lists them.", f"没有词条“{shown}”。可用 /kb words 查看。")
        )
    chosen = [id_ for id_ in holding if spellings[id_] == unwanted] or holding
    await tx.execute("DELETE FROM lexicon_entries WHERE id = ANY(%s)", [chosen])
    rests = [tuple(word for word in present[id_] if spelled(word) not in unwanted) for id_ in chosen]
    await add(tx, base_id, [rest for rest in rests if len(rest) > 1])


async def derive(tx: Database, base_id: int) -> None:
    """Make the base's `lexicon_terms` agree with its entries. A word that was there before keeps its postings."""
    rows = await asyncio.to_thread(_term_rows, (await entries(tx, base_id)).values())
    gone = await tx.column(
        "DELETE FROM lexicon_terms WHERE kb_id = %s AND (segmenter <> %s OR term NOT IN (SELECT unnest(%b::text[])))"
        " RETURNING term",
        [base_id, SEGMENTER, [row["term"] for row in rows]],
    )
    await keyword_index.remove_words(tx, base_id, [term for term in gone if term.startswith("|")])
    await tx.execute(
        """
        INSERT INTO lexicon_terms AS old
        SELECT %s, term, anchor, parts, synonyms, %s, CASE WHEN term LIKE '|%%' THEN 0 END
        FROM jsonb_populate_recordset(NULL::lexicon_terms, %s)
        ON CONFLICT (term, kb_id) DO UPDATE SET synonyms = excluded.synonyms WHERE old.synonyms <> excluded.synonyms
        """,
        [base_id, SEGMENTER, Jsonb(rows)],
    )


async def words_in(db: Database, base_id: int, texts: Mapping[int, str]) -> dict[int, list[str]]:
    """The base's posted words in each text that has some, with repeats."""
    if not await db.value("SELECT 1 FROM lexicon_entries WHERE kb_id = %s LIMIT 1", [base_id]):
        return {}
    units = await asyncio.to_thread(lambda: {id_: spelled(text)[1:-1].split("|") for id_, text in texts.items()})
    words = await db.column(
        "SELECT term FROM lexicon_terms"
        " WHERE kb_id = %s AND term LIKE '|%%' AND anchor IN (SELECT unnest(string_to_array(%s, '|')))",
        [base_id, "|".join(unit for unit in set().union(*units.values()) if len(unit) <= 4 * LONGEST_WORD)],
    )
    return await asyncio.to_thread(_occurrences, units, set(words))


def _occurrences(units_by_text: Mapping[int, Sequence[str]], words: set[str]) -> dict[int, list[str]]:
    sizes: dict[str, set[int]] = defaultdict(set)
    for word in words:
        sizes[_anchor(word)].add(word.count("|") - 1)
    found = defaultdict(list)
    for text_id, units in units_by_text.items():
        for start, unit in enumerate(units):
            for size in sizes.get(unit, ()):
                if start + size <= len(units) and (word := f"|{'|'.join(units[start : start + size])}|") in words:
                    found[text_id].append(word)
    return dict(found)


def _identity(words: Sequence[str]) -> frozenset[str]:
    return frozenset(map(spelled, words))


def _lacking(given: Sequence[Words], present: Collection[Words]) -> list[Words]:
    known = set(map(_identity, present))
    return [words for identity, words in {_identity(each): each for each in given}.items() if identity not in known]


def _term_rows(all_entries: Collection[Words]) -> list[dict[str, object]]:
    parts: dict[str, list[str]] = {}
    synonyms: dict[str, set[str]] = defaultdict(set)
    for words in all_entries:
        group = {_synonym_term(word) if len(words) > 1 else spelled(word): terms(word) for word in words}
        parts |= group
        for term in group:
            synonyms[term] |= group.keys() - {term}
    return [
        {"term": term, "anchor": _anchor(term), "parts": sorted(set(own)), "synonyms": sorted(synonyms[term])}
        for term, own in parts.items()
    ]


def _synonym_term(word: str) -> str:
    """A word that is one ordinary term needs no postings of its own, and is matched in every inflection."""
    own, spelling = terms(word), spelled(word)
    return own[0] if len(own) == 1 and (spelling.count("|") == 2 or own[0] == spelling.replace("|", "")) else spelling


def _anchor(term: str) -> str:
    return term.lstrip("|").partition("|")[0]

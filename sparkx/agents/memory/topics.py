"""L2: what was asked before the window. It is made from questions alone, so it never holds a document's text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from psycopg.types.json import Jsonb

from sparkx.agents.history import COUNTS_AS_A_TURN
from sparkx.agents.memory.clipping import as_line
from sparkx.core.sentences import sentence_spans
from sparkx.core.tokens import estimate_tokens
from sparkx.knowledge.terms import terms
from sparkx.storage.database import Database

MOST_TOPICS = 200
TOPIC_TOKENS = 20
PROMPT_TOKENS = 160

_MOST_MATCHES = 5
_LONGEST_QUESTION = 600
_OPENING = re.compile(
    r"^(?:(?:hi|hello|please|(?:can|could) you(?: please)? tell me|tell me about|what (?:is|are)(?: the)?"
    r"|how (?:do|can) (?:i|we))\b|你好|您好|请问|我想(?:知道|问|了解)(?:一下)?|[\s,，])+",
    re.IGNORECASE,
)


class Topic(NamedTuple):
    label: str
    turns: int = 1


@dataclass(frozen=True, slots=True)
class Index:
    """`waiting` are the questions that have left the window since `indexed_to`, oldest first, by position."""

    topics: Sequence[Topic]
    indexed_to: int
    waiting: dict[int, str]

    def up_to_date(self) -> list[Topic]:
        """With the waiting questions named by rule, so that no turn is out of sight until its batch is done."""
        return merged(self.topics, [by_rule(question) for question in self.waiting.values()])


async def load(db: Database, user_id: int, conversation_id: UUID, window: int) -> Index:
    """Empty for a conversation that is someone else's."""
    rows = await db.rows(
        f"""
        SELECT coalesce(topics, '[]') AS topics, coalesce(indexed_to, 0) AS indexed_to, (
            SELECT coalesce(jsonb_agg(jsonb_build_array(position, text) ORDER BY position), '[]') FROM (
                SELECT a.position, left(q.text, {_LONGEST_QUESTION}) AS text
                FROM messages a JOIN messages q ON q.id = a.reply_to
                WHERE a.conversation_id = c.id AND a.position > coalesce(indexed_to, 0) AND {COUNTS_AS_A_TURN}
                ORDER BY a.position DESC OFFSET %s) older) AS waiting
        FROM conversations c LEFT JOIN topic_indexes i ON i.conversation_id = c.id WHERE c.id = %s AND c.user_id = %s
        """,
        [window, conversation_id, user_id],
    )
    if not rows:
        return Index((), 0, {})
    return Index([Topic(*each) for each in rows[0]["topics"]], rows[0]["indexed_to"], dict(rows[0]["waiting"]))


async def advance(db: Database, conversation_id: UUID, seen: Index, labels: Sequence[str], indexed_to: int) -> None:
    """Does nothing if the index has moved since it was `seen`: another worker was first, or it was forgotten."""
    async with db.transaction() as tx:
        if await _lock(tx, conversation_id) == seen.indexed_to:
            await _store(tx, conversation_id, merged(seen.topics, labels), indexed_to)


async def forget(db: Database, user_id: int, conversation_id: UUID) -> None:
    """Nothing said so far is indexed again."""
    async with db.transaction() as tx:
        last = await tx.value(
            "SELECT max(position) FROM messages m JOIN conversations c ON c.id = m.conversation_id"
            " WHERE c.id = %s AND c.user_id = %s",
            [conversation_id, user_id],
        )
        if last and await _lock(tx, conversation_id) is not None:
            await _store(tx, conversation_id, [], last)


async def _lock(tx: Database, conversation_id: UUID) -> int | None:
    """Holds the index until the transaction ends. None if the conversation is gone."""
    indexed_to: int | None = await tx.value(
        "INSERT INTO topic_indexes AS i (conversation_id) SELECT id FROM conversations WHERE id = %s FOR KEY SHARE"
        " ON CONFLICT (conversation_id) DO UPDATE SET indexed_to = i.indexed_to RETURNING indexed_to",
        [conversation_id],
    )
    return indexed_to


async def _store(tx: Database, conversation_id: UUID, topics: Sequence[Topic], indexed_to: int) -> None:
    await tx.execute(
        "UPDATE topic_indexes SET topics = %s, indexed_to = %s WHERE conversation_id = %s",
        [Jsonb(topics), indexed_to, conversation_id],
    )


def by_rule(question: str) -> str:
    """The sentence that asks, without its opening words."""
    sentences = [question[start:end].strip() for start, end in sentence_spans(question)]
    asking = next((each for each in sentences if each.endswith(("?", "？"))), question)
    return as_line(_OPENING.sub("", asking).strip(" ?？.。!！") or question, TOPIC_TOKENS)


def merged(topics: Sequence[Topic], labels: Sequence[str]) -> list[Topic]:
    """In the order first asked. Past the limit, the oldest of those asked least goes, but never the opening one."""
    by_key = {topic.label.casefold(): topic for topic in topics}
    for label in labels:
        known = by_key.get(label.casefold(), Topic(label, 0))
        by_key[label.casefold()] = known._replace(turns=known.turns + 1)
        if len(by_key) > MOST_TOPICS:
            del by_key[min(list(by_key)[1 : MOST_TOPICS // 2], key=lambda key: by_key[key].turns)]
    return list(by_key.values())


def chosen(topics: Sequence[Topic], question: str) -> list[str]:
    """What fits a prompt, in order: first the opening topic and those that share rare words, then the newest."""
    asked = set(terms(question))
    shared = [asked.intersection(terms(topic.label)) for topic in topics]
    spread = Counter(term for each in shared for term in each)
    newest_first = range(len(topics) - 1, -1, -1)
    matches = sorted((n for n in newest_first if shared[n]), key=lambda n: -sum(1 / spread[t] for t in shared[n]))
    kept, room = [], PROMPT_TOKENS
    for n in dict.fromkeys([*newest_first[-1:], *matches[:_MOST_MATCHES], *newest_first]):
        room -= estimate_tokens(topics[n].label) + 1
        if room < 0:
            break
        kept.append(n)
    return [topics[n].label for n in sorted(kept)]

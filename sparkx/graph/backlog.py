"""The chunks that wait for extraction, and what it is expected to cost."""

import math
from dataclasses import dataclass

from sparkx.core.content import indexed_text
from sparkx.core.tokens import estimate_tokens
from sparkx.graph import budget, extracting, types
from sparkx.graph.budget import Amount
from sparkx.models.chats import ChatModel
from sparkx.storage.database import Database

_SAMPLE = 300
_LEAST_REPLY_TOKENS = 60
CHUNKS_PER_SUMMARY = 5
_SUMMARY_TOKENS = (1200, 200)

# The nearest heading is part of the key, since "Reports to the CTO" is about whoever it stands under.
_WAITING = """
    SELECT c.id, d.id AS document_id, v.title, p.headings, c.text, hashed.digest,
           r.digest IS NOT NULL AS is_paid, r.reply
    FROM documents d JOIN keyword_entries k ON k.document_id = d.id JOIN chunks c ON c.id = k.chunk_id
    JOIN parents p ON p.id = c.parent_id JOIN versions v ON v.id = c.version_id
    CROSS JOIN LATERAL (
        SELECT sha256(convert_to(concat(p.headings[cardinality(p.headings)], e'\\n', c.text), 'UTF8')) AS digest
    ) hashed
    LEFT JOIN graph_replies r ON r.document_id = d.id AND r.digest = hashed.digest
    WHERE d.kb_id = %(base)s AND NOT c.is_hint
"""
_NEW = "NOT EXISTS (SELECT FROM graph_extracted WHERE chunk_id = k.chunk_id)"
_UNSUMMARISED = (
    "SELECT count(*) FROM graph_communities WHERE kb_id = %s AND summary = '' AND (due_at IS NOT NULL OR %s)"
)


@dataclass(frozen=True, slots=True)
class Waiting:
    """One that `is_paid` has its `reply` from the same text elsewhere in the document, or from before a crash."""

    id: int
    document_id: int
    title: str
    headings: list[str]
    text: str
    digest: bytes
    is_paid: bool
    reply: extracting.Reply | None

    @property
    def passage(self) -> str:
        return indexed_text(self.title, tuple(self.headings), self.text)

    def expected_tokens(self, entity_types: list[str]) -> tuple[int, int]:
        """In and out. A reply is taken to be about as long as its passage."""
        asked = sum(estimate_tokens(text) for _, text in extracting.messages(self.passage, entity_types))
        return asked, _LEAST_REPLY_TOKENS + estimate_tokens(self.text)


@dataclass(frozen=True, slots=True)
class Estimate:
    chunks: int
    summaries: int
    total: Amount


async def waiting(db: Database, base_id: int, limit: int, *, only_paid: bool) -> list[Waiting]:
    """Of chunks that share a text only the first, so that the others find it paid for."""
    paid = "AND r.digest IS NOT NULL" if only_paid else ""
    query = f"{_WAITING} AND {_NEW} {paid} ORDER BY k.chunk_id LIMIT %(limit)s"
    first: dict[object, Waiting] = {}
    for each in await db.records(Waiting, query, {"base": base_id, "limit": limit}):
        first.setdefault(each.id if each.is_paid else (each.document_id, each.digest), each)
    return list(first.values())


async def estimate(db: Database, model: ChatModel, base_id: int, *, with_failed: bool) -> Estimate:
    """The calls for chunks are counted. Their tokens come from a sample, and their summaries are an allowance."""
    unpaid = f"{_WAITING} AND " + ("r.reply IS NULL" if with_failed else "r.digest IS NULL")
    unpaid += " AND NOT EXISTS (SELECT FROM graph_extracted WHERE chunk_id = k.chunk_id AND NOT is_failed)"
    params, entity_types = {"base": base_id}, await types.of_base(db, base_id)
    chunks = await db.value(f"SELECT count(DISTINCT (document_id, digest)) FROM ({unpaid}) unpaid", params)
    sample = await db.records(Waiting, f"{unpaid} ORDER BY hashed.digest LIMIT {_SAMPLE}", params)
    sizes = [each.expected_tokens(entity_types) for each in sample]
    summaries = math.ceil(chunks / CHUNKS_PER_SUMMARY) + await db.value(_UNSUMMARISED, [base_id, with_failed])
    tokens_in, tokens_out = (
        chunks * sum(size[side] for size in sizes) // max(1, len(sizes)) + summaries * _SUMMARY_TOKENS[side]
        for side in (0, 1)
    )
    cost = budget.price(model, tokens_in, tokens_out)
    return Estimate(chunks, summaries, Amount(chunks + summaries, tokens_in + tokens_out, cost))

"""Channels and post-processors from other packages."""

from collections.abc import Sequence
from functools import partial

from sparkx import extend
from sparkx.access.scope import visible
from sparkx.core import extensions
from sparkx.core.text import storable
from sparkx.retrieval.channels import Channel, Scores
from sparkx.retrieval.found import Hit
from sparkx.retrieval.query import Query

_CHUNKS = f"""
    SELECT d.name, c.id FROM documents d, LATERAL (
        SELECT id FROM chunks WHERE version_id = d.live_version_id AND enabled ORDER BY id LIMIT %(depth)s
    ) c WHERE d.name = ANY(%(names)s) AND d.enabled AND {visible("d.kb_id", "d.id")}
"""
_MOST_DOCUMENTS = 20


def channels() -> list[Channel]:
    return [Channel(each.name, partial(_find, each), each.weight) for each in extensions.installed(extend.Channel)]


async def post_processed(question: str, hits: Sequence[Hit]) -> list[Hit]:
    kept = list(hits)
    for processor in extensions.installed(extend.PostProcessor):
        kept = await extensions.called(processor.name, partial(_chosen, processor, question, kept))
    return kept


def _chosen(processor: extend.PostProcessor, question: str, hits: Sequence[Hit]) -> list[Hit]:
    by_passage = {
        extend.Passage(hit.source.kb, hit.source.document, hit.source.passage, hit.score): hit for hit in hits
    }
    return [by_passage[each] for each in dict.fromkeys(processor.choose(question, list(by_passage)))]


async def _find(channel: extend.Channel, query: Query) -> Scores | None:
    """None without a hit, so that it does not pass for a working search when every other channel has failed."""
    given = await extensions.called(channel.name, lambda: dict(channel.find(query.text)))
    best = sorted(given, key=lambda name: -given[name])[:_MOST_DOCUMENTS]
    scores = {storable(name): min(1.0, given[name]) for name in best if given[name] > 0}
    if not scores:
        return None
    rows = await query.db.tuples(_CHUNKS, {"names": list(scores), "depth": query.depth, **query.scope.params})
    return {chunk_id: scores[name] for name, chunk_id in sorted(rows, key=lambda row: -scores[row[0]])} or None

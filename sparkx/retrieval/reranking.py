"""A second opinion on the best passages, from a model that reads question and passage together."""

from collections.abc import Sequence
from dataclasses import replace

from sparkx.core.content import indexed_text
from sparkx.core.errors import ModelFailure
from sparkx.core.events import Notice
from sparkx.core.text import Text
from sparkx.models.rerankers import Reranker
from sparkx.retrieval.found import Hit, traced
from sparkx.retrieval.fusion import with_rerank
from sparkx.retrieval.query import Query

_CLEAR_LEAD = 0.3

_NOT_RERANKED = Notice(
    "not_reranked",
    Text(
        "The rerank model is not available, so the results keep their usual order.",
        "重排模型不可用，结果保持原有顺序。",
    ),
    command="model",
    command_label=Text("See why", "查看原因"),
)


async def reranked(query: Query, reranker: Reranker, hits: Sequence[Hit]) -> list[Hit]:
    settings = query.settings
    head, tail = hits[: settings.rerank_depth], hits[settings.rerank_depth :]
    with query.trace.span("rerank") as span:
        if reason := _reason_to_skip(query, reranker, hits):
            span.details["skipped"] = reason
            return list(hits)
        try:
            verdicts = await reranker.score(query.text, [_window(hit) for hit in head])
        except ModelFailure:
            span.details["skipped"] = "failed"
            query.notices.append(_NOT_RERANKED)
            return list(hits)
        scores = with_rerank([hit.score for hit in head], verdicts)
        order = sorted(range(len(head)), key=lambda index: (-scores[index], -verdicts[index]))
        result = [*(replace(head[index], score=scores[index], relevance=verdicts[index]) for index in order), *tail]
        # What the reranker did not read cannot have reached its threshold.
        low = {hit.source.chunk_id for hit in result if (hit.relevance or 0) < settings.rerank_threshold}
        result = [hit for hit in result if hit.source.chunk_id not in low]
        span.details |= {"hits": traced(result), "below_threshold": [[each, "rerank_threshold"] for each in low]}
    return result


def _reason_to_skip(query: Query, reranker: Reranker, hits: Sequence[Hit]) -> str | None:
    if query.settings.rerank == "always" or query.settings.rerank_threshold:
        return None
    if len(hits) == 1 or hits[0].score - hits[1].score >= _CLEAR_LEAD:
        return "clear_lead"
    return "busy" if reranker.is_busy else None


def _window(hit: Hit) -> str:
    """The chunk that matched is the part of its parent that is worth the reranker's small window."""
    return indexed_text(hit.source.title, tuple(hit.source.headings), hit.source.text)

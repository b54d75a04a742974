"""The dialects in which servers rerank. They share no standard."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from sparkx.core.text import Text, storable
from sparkx.models.endpoint import Endpoint
from sparkx.models.remote.failures import UNREADABLE, CallFailed, Mismatched
from sparkx.models.remote.servers import Servers


def _flat(model: str, query: str, passages: list[str]) -> dict[str, Any]:
    return {"model": model, "query": query, "documents": passages, "top_n": len(passages)}


def _texts(_: str, query: str, passages: list[str]) -> dict[str, Any]:
    return {"query": query, "texts": passages, "truncate": True}


def _nested(model: str, query: str, passages: list[str]) -> dict[str, Any]:
    return {"model": model, "input": {"query": query, "documents": passages}, "parameters": {"top_n": len(passages)}}


@dataclass(frozen=True)
class Dialect:
    """`path` is relative to the base URL, or to its host when it starts with a slash."""

    path: str
    request: Callable[[str, str, list[str]], dict[str, Any]]
    gives_logits: bool = False


DIALECTS = {
    # Jina and vLLM speak it too.
    "cohere": Dialect("rerank", _flat),
    "llamacpp": Dialect("rerank", _flat, gives_logits=True),
    "tei": Dialect("/rerank", _texts),
    "dashscope": Dialect("/api/v1/services/rerank/text-rerank/text-rerank", _nested),
    # For qwen3-rerank.
    "dashscope-compatible": Dialect("/compatible-api/v1/reranks", _flat),
}


def usual_dialect(endpoint: Endpoint) -> str:
    return endpoint.dialect or (endpoint.profile if endpoint.profile in DIALECTS else "cohere")


async def raw_scores(
    servers: Servers, endpoint: Endpoint, query: str, passages: Sequence[str], seconds: float
) -> list[float]:
    """On the server's own scale, in the order of `passages`. Raises `CallFailed`."""
    dialect = _dialect(endpoint)
    is_whole_address = endpoint.base_url.endswith(("/rerank", "/reranks", "/text-rerank"))
    url = endpoint.base_url if is_whole_address else urljoin(f"{endpoint.base_url}/", dialect.path)
    request = dialect.request(endpoint.model, storable(query), [storable(passage) for passage in passages])
    reply = await servers.post(endpoint, url, request, seconds)
    try:
        results = reply if isinstance(reply, list) else reply.get("output", reply)["results"]
        scores = {each["index"]: float(each.get("relevance_score", each.get("score"))) for each in results}
        ordered = [scores[index] for index in range(len(passages))]
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise Mismatched(endpoint, UNREADABLE) from None
    if not all(map(math.isfinite, ordered)):
        raise CallFailed(endpoint, UNREADABLE)
    return ordered


def are_logits(endpoint: Endpoint, scores: Sequence[float]) -> bool:
    return _dialect(endpoint).gives_logits or not all(0 <= score <= 1 for score in scores)


def _dialect(endpoint: Endpoint) -> Dialect:
    if dialect := DIALECTS.get(usual_dialect(endpoint)):
        return dialect
    known = ", ".join(DIALECTS)
    unknown = Text(f"has an unknown dialect. Choose one of: {known}.", f"的协议格式未知。请选择：{known}。")
    raise CallFailed(endpoint, unknown, needs_admin=True)

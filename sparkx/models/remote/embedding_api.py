"""OpenAI's embeddings API, which DashScope, Ollama, vLLM, llama.cpp and TEI also serve."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparkx.core.text import Text, storable
from sparkx.core.tokens import estimate_tokens
from sparkx.models.embedder import Vectors
from sparkx.models.endpoint import Endpoint
from sparkx.models.remote.failures import UNREADABLE, CallFailed, Refused
from sparkx.models.remote.servers import Servers

# DashScope's limit, the lowest of the known servers.
DEFAULT_BATCH_SIZE = 10
# Ollama and TEI cut a longer text without a word, so the default is the smallest common window.
DEFAULT_INPUT_TOKENS = 512
# The dialect of a model that is asked for fewer dimensions than it has. Many servers refuse the field otherwise.
SHORTENED = "shortened"

_MOST_DIMENSIONS = 16_000  # What pgvector stores.
# A text this short is not refused for its length.
_SHORTEST_SPLIT = 64
_BREAK = re.compile(r"[\s。！？；，]")


class EmbeddingApi:
    """One server. It remembers the largest batch that the server turned out to take."""

    def __init__(self, servers: Servers, endpoint: Endpoint) -> None:
        self._servers = servers
        self._endpoint = endpoint
        self._batch_size = endpoint.batch_size or DEFAULT_BATCH_SIZE

    async def embed(self, texts: Sequence[str], seconds: float) -> Vectors:
        """`seconds` is for each request. A text that is too long gets the mean of its parts. Raises `CallFailed`."""
        # OpenAI refuses an empty text.
        parts = [self._parts(storable(text).strip() or ".") for text in texts]
        vectors, _ = await self._in_batches([part for each in parts for part in each], self._batch_size, seconds)
        ends = np.cumsum([len(each) for each in parts])[:-1]
        return np.stack([_mean(each, rows) for each, rows in zip(parts, np.split(vectors, ends), strict=True)])

    def _parts(self, text: str) -> list[str]:
        if len(text) < 2 or estimate_tokens(text) <= (self._endpoint.max_input_tokens or DEFAULT_INPUT_TOKENS):
            return [text]
        return [part for half in _halves(text) for part in self._parts(half)]

    async def _in_batches(self, texts: Sequence[str], size: int, seconds: float) -> tuple[Vectors, bool]:
        """Also tells whether the server refused any one text for its length."""
        done: list[Vectors] = []
        any_too_long = False
        while len(done) < len(texts):
            batch = texts[len(done) : len(done) + min(size, self._batch_size)]
            vectors, too_long = await self._shrinking(batch, seconds)
            if done and len(done[0]) != vectors.shape[1]:
                raise CallFailed(self._endpoint, UNREADABLE)
            done.extend(vectors)
            any_too_long |= too_long
        return np.stack(done), any_too_long

    async def _shrinking(self, texts: Sequence[str], seconds: float) -> tuple[Vectors, bool]:
        """Servers word their limits in many ways, so the cause of a refusal is found by sending less."""
        try:
            return await self._request(texts, seconds), False
        except Refused:
            if len(texts) == 1 and len(texts[0]) < _SHORTEST_SPLIT:
                raise
        if len(texts) == 1:
            halves = _halves(texts[0])
            return _mean(halves, (await self._in_batches(halves, 1, seconds))[0])[None], True
        half = (len(texts) + 1) // 2
        vectors, too_long = await self._in_batches(texts, half, seconds)
        if not too_long:
            self._batch_size = min(self._batch_size, half)
        return vectors, too_long

    async def _request(self, texts: Sequence[str], seconds: float) -> Vectors:
        endpoint = self._endpoint
        request: dict[str, Any] = {"model": endpoint.model, "input": list(texts), "encoding_format": "float"}
        if endpoint.dialect == SHORTENED:
            request["dimensions"] = endpoint.dimensions
        url = endpoint.base_url.removesuffix("/embeddings") + "/embeddings"
        vectors = _read(await self._servers.post(endpoint, url, request, seconds), len(texts))
        if vectors is None:
            raise CallFailed(endpoint, UNREADABLE)
        return vectors


def wrong_dimensions(endpoint: Endpoint, sent: int, expected: int) -> CallFailed:
    what = Text(
        f"sends vectors of {sent:,} dimensions, not {expected:,}. If its server now runs another model, add that "
        "one and move to it with /kb reindex.",
        f"返回了 {sent} 维的向量，而不是 {expected} 维。若其服务器已换用其他模型，请添加该模型并用 /kb reindex 切换。",
    )
    return CallFailed(endpoint, what, needs_admin=True)


def _read(reply: Any, count: int) -> Vectors | None:
    """None unless it has one usable vector for each text."""
    try:
        items = sorted(reply["data"], key=lambda item: item["index"])
        vectors = np.array([item["embedding"] for item in items], np.float64)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    if [item["index"] for item in items] != list(range(count)) or vectors.ndim != 2:
        return None
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if vectors.shape[1] > _MOST_DIMENSIONS or not np.isfinite(lengths).all() or not lengths.all():
        return None
    normalised: Vectors = (vectors / lengths).astype(np.float32)
    return normalised


def _halves(text: str) -> list[str]:
    """Cut between words, if there is a break near the middle."""
    middle = len(text) // 2
    found = _BREAK.search(text, middle, middle + len(text) // 8)
    cut = found.end() if found else middle
    return [text[:cut].strip() or ".", text[cut:].strip() or "."]


def _mean(parts: Sequence[str], vectors: Vectors) -> Vectors:
    mean = np.average(vectors, axis=0, weights=[len(part) for part in parts])
    normalised: Vectors = (mean / max(float(np.linalg.norm(mean)), 1e-12)).astype(np.float32)
    return normalised

"""One embedding model, on one server or several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sparkx.core.tokens import estimate_tokens
from sparkx.models.embedder import Vectors
from sparkx.models.endpoint import Endpoint
from sparkx.models.remote.embedding_api import DEFAULT_BATCH_SIZE, DEFAULT_INPUT_TOKENS, EmbeddingApi, wrong_dimensions
from sparkx.models.remote.servers import Servers, search_seconds
from sparkx.models.store import ModelRecord

REMOTE_PREFIX = "http:"


@dataclass(frozen=True)
class RemoteEmbedder:
    """`records` all name the same model, in the order of use. Its tokenizer is not at hand, so tokens are estimated."""

    records: Sequence[ModelRecord]
    dimensions: int
    servers: Servers
    api_of: Callable[[Endpoint], EmbeddingApi]

    @property
    def model(self) -> str:
        return self.records[0].model

    @property
    def identity(self) -> str:
        return REMOTE_PREFIX + self.model

    @property
    def max_tokens(self) -> int:
        return min(int(record.options.get("max_input_tokens") or DEFAULT_INPUT_TOKENS) for record in self.records)

    def count_tokens(self, text: str) -> int:
        return estimate_tokens(text)

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return await self._embed(texts, patient=False)

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return await self._embed(texts, patient=True)

    async def _embed(self, texts: Sequence[str], *, patient: bool) -> Vectors:
        size = self.records[0].options.get("batch_size") or DEFAULT_BATCH_SIZE
        batches = [np.empty((0, self.dimensions), np.float32)]
        for start in range(0, len(texts), size):
            call = partial(self._embed_at, texts=texts[start : start + size], patient=patient)
            batches.append(await self.servers.first_answer(self.records, call, patient=patient))
        return np.concatenate(batches)

    async def _embed_at(self, endpoint: Endpoint, texts: Sequence[str], patient: bool) -> Vectors:
        seconds = endpoint.timeout_seconds if patient else search_seconds(endpoint)
        vectors = await self.api_of(endpoint).embed(texts, seconds)
        if vectors.shape[1] != self.dimensions:
            raise wrong_dimensions(endpoint, vectors.shape[1], self.dimensions)
        return vectors

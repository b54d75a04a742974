"""The embedder that runs in this process."""

import asyncio
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

from sparkx.core.settings import Settings
from sparkx.core.text import storable
from sparkx.models.embedder import Vectors
from sparkx.models.local.cache import GRAPH_FILE, TOKENIZER_FILE, Manifest
from sparkx.models.local.runtime import load_model, open_session

_FEW_QUERIES = 4


class LocalEmbedder:
    """Belongs to no event loop.

    Each thread embeds one text at a time, which is faster than spreading a text over the threads. Queries have
    threads of their own, so they never queue behind passages, or behind a long list such as an answer's sentences.
    """

    def __init__(self, model: str, entry: Path, threads: int) -> None:
        manifest = Manifest.read(entry)
        self._tokenizer = Tokenizer.from_file(str(entry / TOKENIZER_FILE)).compile()
        self._truncation = Truncation(manifest.window)
        self._pooling = manifest.pooling
        self._session = open_session(entry / GRAPH_FILE)
        self._query_threads = ThreadPoolExecutor(threads, "embed-query")
        self._list_threads = ThreadPoolExecutor(threads, "embed-list", _give_way)
        self._passage_threads = ThreadPoolExecutor(threads, "embed-passage", _give_way)
        self.model = model
        self.identity = manifest.identity
        self.dimensions = manifest.dimensions
        self.max_tokens = manifest.window - len(self._tokenizer.encode("", padding=None))

    def count_tokens(self, text: str) -> int:
        """Leaves out the start and end markers, as `max_tokens` does."""
        return len(self._tokenizer.encode(storable(text), add_special_tokens=False, padding=None, truncation=None))

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return await self._embed_on(self._query_threads if len(texts) <= _FEW_QUERIES else self._list_threads, texts)

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return await self._embed_on(self._passage_threads, texts)

    def close(self) -> None:
        for threads in (self._query_threads, self._list_threads, self._passage_threads):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _embed_on(self, threads: ThreadPoolExecutor, texts: Sequence[str]) -> Vectors:
        loop = asyncio.get_running_loop()
        # Cancelling the gather takes the texts that have not started off the queue.
        vectors = await asyncio.gather(*(loop.run_in_executor(threads, self._embed, text) for text in texts))
        return np.array(vectors, np.float32).reshape(len(texts), self.dimensions)

    def _embed(self, text: str) -> Vectors:
        ids = self._tokenizer.encode(storable(text), padding=None, truncation=self._truncation).ids
        tokens: Vectors = self._session.run(None, {"ids": np.array([ids], np.int64)})[0][0]
        vector: Vectors = tokens[0] if self._pooling == "first" else tokens.mean(axis=0)
        return vector / np.linalg.norm(vector)


def _give_way() -> None:
    """Let questions, and the jobs that feed this thread, go first. Only Linux sets the priority of one thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 3)


def load_embedder(settings: Settings, source: str | None = None) -> LocalEmbedder:
    """By default the one in the settings. Blocks while it downloads and converts the model. Raises `Unavailable`."""
    model = source or settings.embedder
    return load_model(model, settings, lambda entry: LocalEmbedder(model, entry, settings.threads), scores_pairs=False)

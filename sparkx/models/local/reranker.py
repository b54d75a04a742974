"""A cross-encoder that runs in this process."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

from sparkx.core.settings import Settings
from sparkx.core.text import storable
from sparkx.models.local.cache import GRAPH_FILE, TOKENIZER_FILE, Manifest
from sparkx.models.local.runtime import load_model, open_session

# Room for a question and one chunk. Time grows faster than length, and someone is waiting.
_WINDOW = 384


class LocalReranker:
    def __init__(self, entry: Path, threads: int) -> None:
        self._tokenizer = Tokenizer.from_file(str(entry / TOKENIZER_FILE)).compile()
        self._truncation = Truncation(min(Manifest.read(entry).window, _WINDOW))
        self._session = open_session(entry / GRAPH_FILE)
        self._threads = ThreadPoolExecutor(threads, "rerank")

    async def logits(self, query: str, passages: Sequence[str]) -> list[float]:
        loop = asyncio.get_running_loop()
        return await asyncio.gather(*(loop.run_in_executor(self._threads, self._logit, query, p) for p in passages))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _logit(self, query: str, passage: str) -> float:
        texts = (storable(query), storable(passage))
        pair = self._tokenizer.encode(texts, padding=None, truncation=self._truncation)
        inputs = {"ids": np.array([pair.ids], np.int64), "types": np.array([pair.type_ids], np.int64)}
        return float(self._session.run(None, inputs)[0].item())


def load_reranker(settings: Settings, source: str) -> LocalReranker:
    """Blocks while it downloads and converts the model. Raises `Unavailable`."""
    return load_model(source, settings, lambda entry: LocalReranker(entry, settings.threads), scores_pairs=True)

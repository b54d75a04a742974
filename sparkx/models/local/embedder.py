"""The embedder that runs in this process."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, Truncation

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text, storable
from sparkx.models.embedder import Vectors
from sparkx.models.local.cache import GRAPH_FILE, TOKENIZER_FILE, Manifest, converted, reason_of


class LocalEmbedder:
    """Belongs to no event loop.

    Each thread embeds one text at a time, which is faster than spreading a text over the threads. Queries have
    threads of their own, so they never queue behind passages.
    """

    def __init__(self, entry: Path, threads: int) -> None:
        manifest = Manifest.read(entry)
        self._tokenizer = Tokenizer.from_file(str(entry / TOKENIZER_FILE)).compile()
        self._truncation = Truncation(manifest.window)
        self._pooling = manifest.pooling
        self._session = _open_session(entry / GRAPH_FILE)
        self._query_threads = ThreadPoolExecutor(threads, "embed-query")
        self._passage_threads = ThreadPoolExecutor(threads, "embed-passage")
        self.identity = manifest.identity
        self.dimensions = manifest.dimensions
        self.max_tokens = manifest.window - len(self._tokenizer.encode("", padding=None))

    def count_tokens(self, text: str) -> int:
        """Leaves out the start and end markers, as `max_tokens` does."""
        return len(self._tokenizer.encode(storable(text), add_special_tokens=False, padding=None, truncation=None))

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return await self._embed_on(self._query_threads, texts)

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return await self._embed_on(self._passage_threads, texts)

    def close(self) -> None:
        for threads in (self._query_threads, self._passage_threads):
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


def load_embedder(settings: Settings) -> LocalEmbedder:
    """Blocks while it downloads and converts the model, if the cache lacks it. Raises `Unavailable`."""
    try:
        entry = converted(settings.embedder, settings.model_cache)
    except OSError as error:
        raise Unavailable(
            Text(
                f"The embedding model could not be prepared ({reason_of(error)}). Check that SPARKX_EMBEDDER can be "
                "read and that SPARKX_MODEL_CACHE is a writable folder with free space, and restart.",
                f"无法准备向量模型（{reason_of(error)}）。请确认 SPARKX_EMBEDDER 可读、SPARKX_MODEL_CACHE "
                "是可写且有剩余空间的文件夹，然后重启。",
            )
        ) from error
    try:
        return LocalEmbedder(entry, settings.threads)
    except Exception as error:  # onnxruntime and tokenizers raise plain Exception for a damaged file.
        shutil.rmtree(entry, ignore_errors=True)
        raise Unavailable(
            Text(
                f"The converted embedding model could not be loaded ({reason_of(error)}). Restart to convert it "
                "again, or name another in SPARKX_EMBEDDER.",
                f"无法加载转换后的向量模型（{reason_of(error)}）。请重启以重新转换，或修改 SPARKX_EMBEDDER。",
            )
        ) from error


def _open_session(graph: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # A memory plan is made for each input length, and nearly every text has another.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])

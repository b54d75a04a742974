"""A scripted embedding and rerank server on loopback. It refuses what the real ones refuse."""

import asyncio
import json
import math
import re
import zlib
from contextlib import AsyncExitStack, suppress

import numpy as np
import pytest

from sparkx.models.store import ModelRecord

KEY = "sk-vector-secret"
RERANK_PATHS = {
    "cohere": "/v1/rerank",
    "llamacpp": "/v1/rerank",
    "tei": "/rerank",
    "dashscope": "/api/v1/services/rerank/text-rerank/text-rerank",
    "dashscope-compatible": "/compatible-api/v1/reranks",
}
# The model's whole idea of meaning, so that a test can ask with none of a document's words.
SYNONYMS = {"vacation": "holiday", "notebook": "laptop", "automobile": "car"}


def words(text):
    return [SYNONYMS.get(word, word) for word in re.findall(r"\w+", text.lower())]


class VectorServer:
    """`fault` is "hang", or a status and a body. While `gate` is clear, requests for several texts wait."""

    def __init__(self, model="words", dimensions=256, dialect="cohere"):
        self.model, self.dimensions, self.dialect = model, dimensions, dialect
        self.most_texts, self.most_characters, self.too_long_status = 10, 100_000, 400
        self.shortens, self.fault, self.faults_left = False, None, math.inf
        self.logit = lambda query, text: 4.0 * len(set(words(query)) & set(words(text))) - 6
        self.requests, self.embedded = [], []
        self.gate, self.waiting = asyncio.Event(), asyncio.Event()
        self.gate.set()
        self._handlers = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.base_url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"
        return self

    async def __aexit__(self, *_):
        self.stop()

    def stop(self):
        self._server.close()
        for handler in self._handlers:
            handler.cancel()

    def record(self, models, name, kind="embedding", priority=1, **options):
        known = {"dimensions": self.dimensions} if kind == "embedding" else {"dialect": self.dialect}
        chosen = {option: value for option, value in (known | options).items() if value is not None}
        return ModelRecord(name, kind, self.base_url, self.model, priority, models.store.encrypt(KEY), options=chosen)

    async def add_to(self, models, name, **fields):
        await models.store.add(self.record(models, name, **fields))
        return self

    def vector(self, text):
        """Not of length 1, as from llama.cpp with normalising switched off."""
        vector = np.full(self.dimensions, 0.001)
        for word in words(text):
            vector[zlib.crc32(f"{self.model} {word}".encode()) % self.dimensions] += 3
        return vector

    async def _serve(self, reader, writer):
        self._handlers.add(asyncio.current_task())
        with suppress(asyncio.CancelledError, asyncio.IncompleteReadError, ConnectionError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            request = json.loads(await reader.readexactly(int(headers["content-length"])))
            status, reply = await self._reply(first.split()[1], headers, request)
            body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            head = f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\nConnection: close\r\nRetry-After: 0.1\r\n"
            writer.write(f"{head}Location: {self.base_url}/moved\r\n\r\n".encode() + body)
            await writer.drain()
        writer.close()

    async def _reply(self, path, headers, request):
        self.requests.append(request)
        if self.fault == "hang":
            await asyncio.Event().wait()
        if self.fault and self.faults_left > 0:
            self.faults_left -= 1
            return self.fault
        if headers.get("authorization") != f"Bearer {KEY}":
            return 401, {"error": {"message": "Incorrect API key provided"}}
        if path == "/v1/embeddings":
            if len(request["input"]) > 1 and not self.gate.is_set():
                self.waiting.set()
                await self.gate.wait()
            return self._embed(request)
        return self._rerank(request) if path == RERANK_PATHS[self.dialect] else (404, {"error": "Not Found"})

    def _embed(self, request):
        texts, fields = request["input"], {"model", "input", "encoding_format", *["dimensions"] * self.shortens}
        if request["model"] != self.model:
            return 404, {"error": {"message": "The model does not exist"}}
        if request.keys() - fields or request["encoding_format"] != "float":
            return 400, {"error": {"message": "Unsupported parameter"}}
        if not all(isinstance(text, str) and text for text in texts):
            return 400, {"error": {"message": "contents is neither str nor list of str"}}
        if len(texts) > self.most_texts:
            return 400, {"error": {"message": f"batch size is invalid, it should not be larger than {self.most_texts}"}}
        if max(map(len, texts)) > self.most_characters:
            return self.too_long_status, {"error": {"message": "input is too large to process"}}
        self.embedded += texts
        vectors = [self.vector(text)[: request.get("dimensions")].tolist() for text in texts]
        data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
        return 200, {"data": data[::-1], "usage": {"total_tokens": sum(len(words(text)) for text in texts)}}

    def _rerank(self, request):
        wanted = {"tei": {"query", "texts", "truncate"}, "dashscope": {"model", "input", "parameters"}}
        if request.keys() != wanted.get(self.dialect, {"model", "query", "documents", "top_n"}):
            return 422, {"error": "Failed to deserialize the JSON body"}
        fields = request | request.get("input", {}) | request.get("parameters", {})
        logits = [self.logit(fields["query"], text) for text in fields.get("documents") or fields["texts"]]
        scores = logits if self.dialect == "llamacpp" else [1 / (1 + math.exp(-logit)) for logit in logits]
        ranked = sorted(enumerate(scores), key=lambda pair: -pair[1])[: fields.get("top_n")]
        if self.dialect == "tei":
            return 200, [{"index": index, "score": score} for index, score in ranked]
        results = {"results": [{"index": index, "relevance_score": score} for index, score in ranked]}
        return 200, ({"output": results} if self.dialect == "dashscope" else results) | {"usage": {"total_tokens": 7}}


@pytest.fixture
async def new_vector_server():
    async with AsyncExitStack() as stack:
        yield lambda *given, **options: stack.enter_async_context(VectorServer(*given, **options))

"""The rerank models of this process."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.models.endpoint import Endpoint
from sparkx.models.local.loading import LOCAL, LocalModels
from sparkx.models.remote import rerank_api
from sparkx.models.remote.failures import SLOW, CallFailed, Mismatched, Refused
from sparkx.models.remote.servers import Servers, search_seconds
from sparkx.models.store import ModelRecord, ModelStore

if TYPE_CHECKING:
    from sparkx.models.local.reranker import LocalReranker

# Enough to open a converted model. A download takes longer, and goes on while searches do without it.
_LOADING_SECONDS = 10
# One local call uses every core, so a third would wait for longer than its result is worth.
_MOST_AT_ONCE = 2
# Runnable processes for each core. Indexing alone keeps it near 1, and gives way to a search.
_BUSY_LOAD = 2.0
_TEST_QUERY = "How many days of leave do employees get?"
_TEST_PASSAGES = ("The printer is on the third floor.", "Employees get ten days of leave a year.")


@dataclass(frozen=True)
class Reranker:
    """`score(query, passages)` gives each passage a score from 0 to 1, or raises `ModelFailure`.

    The scores of one call come from one model, and cannot be compared with those of another call. `is_busy` says that
    it runs in this process, and that a call now would queue behind others or compete for the processor.
    """

    name: str
    score: Callable[[str, Sequence[str]], Awaitable[list[float]]]
    is_busy: bool = False


class Rerankers:
    def __init__(self, settings: Settings, store: ModelStore, servers: Servers) -> None:
        self._store = store
        self._servers = servers
        self._local = LocalModels(partial(_load, settings))
        self._running_locally = 0

    async def get(self) -> Reranker | None:
        """All the rerank models, tried by priority."""
        records = [record for record in await self._store.all() if record.kind == "rerank"]
        if not records:
            return None
        is_busy = records[0].base_url == LOCAL and self._is_overloaded()
        return Reranker(records[0].name, partial(self._score, records), is_busy)

    async def check(self, endpoint: Endpoint) -> dict[str, Any]:
        """Make a test call, and return the options learnt: without a dialect, each is tried. Raises `Unavailable`."""
        if endpoint.base_url == LOCAL:
            await (await self._local.get(endpoint.model, again=True)).logits(_TEST_QUERY, _TEST_PASSAGES)
            return {}
        usual, failed = rerank_api.usual_dialect(endpoint), []
        others = [] if endpoint.dialect else [name for name in rerank_api.DIALECTS if name not in (usual, "llamacpp")]
        for dialect in (usual, *others):
            tried = replace(endpoint, dialect=dialect)
            try:
                scores = await rerank_api.raw_scores(
                    self._servers, tried, _TEST_QUERY, _TEST_PASSAGES, endpoint.timeout_seconds
                )
            except (Mismatched, Refused) as failure:
                failed.append(failure)
            else:
                is_llamacpp = dialect == "cohere" and rerank_api.are_logits(tried, scores)
                return {"dialect": "llamacpp" if is_llamacpp else dialect}
        raise failed[0]

    def close(self) -> None:
        self._local.close()

    def _is_overloaded(self) -> bool:
        crowded = os.getloadavg()[0] > _BUSY_LOAD * (os.cpu_count() or 1)
        return crowded or self._running_locally >= _MOST_AT_ONCE

    async def _score(self, records: Sequence[ModelRecord], query: str, passages: Sequence[str]) -> list[float]:
        return await self._servers.first_answer(records, partial(self._score_at, query=query, passages=passages))

    async def _score_at(self, endpoint: Endpoint, query: str, passages: Sequence[str]) -> list[float]:
        if endpoint.base_url == LOCAL:
            return list(map(_probability, await self._local_logits(endpoint, query, passages)))
        scores = await rerank_api.raw_scores(self._servers, endpoint, query, passages, search_seconds(endpoint))
        return list(map(_probability, scores)) if rerank_api.are_logits(endpoint, scores) else scores

    async def _local_logits(self, endpoint: Endpoint, query: str, passages: Sequence[str]) -> list[float]:
        self._running_locally += 1
        try:
            model = await asyncio.wait_for(self._local.get(endpoint.model), _LOADING_SECONDS)
            return await asyncio.wait_for(model.logits(query, passages), search_seconds(endpoint))
        except TimeoutError:
            raise CallFailed(endpoint, SLOW) from None
        except Unavailable as error:
            what = Text(f"could not be loaded. {error.message.en}", f"无法加载。{error.message.zh}")
            raise CallFailed(endpoint, what, needs_admin=True) from None
        finally:
            self._running_locally -= 1


def _probability(logit: float) -> float:
    """The logistic function, in a form that cannot overflow."""
    return (1 + math.tanh(logit / 2)) / 2


def _load(settings: Settings, source: str) -> "LocalReranker":
    from sparkx.models.local.reranker import load_reranker

    return load_reranker(settings, source)

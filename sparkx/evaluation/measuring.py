"""Puts one case to the product, by its own search or its own turn, and scores what comes back by document."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID

from sparkx.access.scope import Scope
from sparkx.agents.settings import AgentSettings
from sparkx.agents.store import scope_of
from sparkx.agents.turn import Question, Trial, answer
from sparkx.conversations import usage
from sparkx.core.errors import UNEXPECTED, SparkXError
from sparkx.core.events import Answer, Usage
from sparkx.core.text import Text
from sparkx.core.tracing import Span, Trace
from sparkx.evaluation import flow_trials, metrics
from sparkx.evaluation.cases import Case
from sparkx.evaluation.scoring import scores_of
from sparkx.evaluation.sets import EvalSet
from sparkx.knowledge import sources
from sparkx.knowledge.sources import Source
from sparkx.models.local.loading import LOCAL
from sparkx.models.remote.embedder import REMOTE_PREFIX
from sparkx.retrieval.search import search
from sparkx.services import Services

logger = logging.getLogger(__name__)

_RANKING_MEASURES = {"hit": metrics.hit, "recall": metrics.recall, "mrr": metrics.reciprocal_rank, "ndcg": metrics.ndcg}
_DEGRADED = Text(
    "A part of the search failed or timed out. See /model and /status.",
    "检索的某个环节失败或超时。请查看 /model 和 /status。",
)
_SPENT = """
    SELECT count(*) AS model_calls, coalesce(sum(input_tokens), 0) AS input_tokens,
           coalesce(sum(output_tokens), 0) AS output_tokens, sum(cost) AS cost
    FROM model_calls WHERE user_id = %s AND at >= now() - interval '1 hour' AND trace_id = %s
"""


@dataclass(frozen=True, slots=True)
class Configuration:
    """`changes` are those of `settings` that differ from the stored agent's, as they were asked for."""

    agent: str
    settings: AgentSettings
    changes: Mapping[str, Any] = field(default_factory=dict)
    is_flow: bool = False

    def changed(self, changes: Mapping[str, Any]) -> "Configuration":
        return replace(self, settings=self.settings.changed(changes), changes={**self.changes, **changes})


@dataclass(frozen=True, slots=True)
class Outcome:
    """`scores` has the measures that apply to the case, each from 0 to 1, and none after an `error`."""

    scores: Mapping[str, float] = field(default_factory=dict)
    found: Sequence[int] = ()
    milliseconds: float = 0
    embedding_milliseconds: float = 0
    usage: Usage = field(default_factory=Usage)
    error: Text | None = None


@dataclass(frozen=True)
class Bench:
    """One person's means of measuring on one set. Rankings are scored at `k`."""

    services: Services
    scope: Scope
    set: EvalSet
    judges_answers: bool
    k: int

    def can_score(self, case: Case) -> bool:
        return self.judges_answers or bool(case.grades)

    async def measure(self, case: Case, configuration: Configuration) -> Outcome:
        """Only a spent quota is raised, since it would fail every other case too."""
        await usage.check_quota(self.services.db, self.scope.principal)
        try:
            return await (self._answer if self.judges_answers else self._search)(case, configuration)
        except usage.QuotaExceeded:
            raise
        except SparkXError as error:
            return Outcome(error=error.message)
        except Exception:
            logger.exception("Case %d of a test set failed", case.id)
            return Outcome(error=UNEXPECTED)

    async def paid_calls(self, questions: int, configurations: Sequence[Configuration]) -> dict[str, int]:
        """The calls to expect, by model. Any model on a server may cost money, whether or not its price is set."""
        store, calls = self.services.models.store, dict[str, int]()
        chats = [record.name for record in await store.all() if record.kind == "chat"]
        reranker = await store.first("rerank")
        for each in configurations:
            # A flow may make any number of calls up to its limit.
            settings, most = each.settings, questions * (each.settings.max_model_calls if each.is_flow else 1)
            names = [settings.model if settings.model in chats else chats[0]] if chats and self.judges_answers else []
            if reranker and reranker.base_url != LOCAL and settings.rerank != "off":
                names.append(reranker.name)
            calls |= {str(name): calls.get(str(name), 0) + most for name in names}
        if any(each.settings.mode != "keyword" for each in configurations):
            calls |= dict.fromkeys(await self._remote_embedders(), questions)
        return calls

    async def _remote_embedders(self) -> list[str]:
        return await self.services.db.column(
            "SELECT DISTINCT s.model FROM vector_spaces s JOIN knowledge_bases b ON b.space_id = s.id"
            " WHERE b.id = ANY(%s::int[]) AND starts_with(s.embedder, %s)",
            [list(self.set.searched(self.scope).levels), REMOTE_PREFIX],
        )

    async def _search(self, case: Case, configuration: Configuration) -> Outcome:
        db, models = self.services.db, self.services.models
        scope = await scope_of(db, self.set.searched(self.scope), configuration.settings)
        trace, began = Trace(), time.perf_counter()
        with usage.charged_to(scope.principal, configuration.agent, trace.id):
            found = await search(db, models, scope, case.question, configuration.settings, trace)
        milliseconds = 1000 * (time.perf_counter() - began)
        return await self._scored(case, [hit.source for hit in found.hits], trace.spans, trace.id, milliseconds)

    async def _answer(self, case: Case, configuration: Configuration) -> Outcome:
        db, trial = self.services.db, Trial(configuration.settings, case.history)
        question = Question(case.question, agent=configuration.agent, kbs=self.set.kbs, trial=trial)
        began = time.perf_counter()
        if configuration.is_flow:
            reply, left_out = await flow_trials.tried(self.services, self.scope.principal, question)
        else:
            async with aclosing(answer(self.services, self.scope.principal, question)) as events:
                [reply], left_out = [event async for event in events if isinstance(event, Answer)], 0
        milliseconds = 1000 * (time.perf_counter() - began)
        ranked = next((span.details["hits"] for span in reversed(trial.spans) if span.name == "diversify"), None)
        # An answer that read whole documents made no search, so its sources stand for one.
        chunk_ids = [each.chunk_id for each in reply.citations] if ranked is None else [hit[0] for hit in ranked]
        by_id = await sources.of_chunks(db, self.scope, chunk_ids)
        found = [by_id[each] for each in chunk_ids if each in by_id]
        outcome = await self._scored(case, found, trial.spans, reply.trace_id, milliseconds)
        # A flow ends at a call that an evaluation does not make, and that call is what is scored.
        notices = (
            () if any(step.status == "rejected" for step in reply.steps) and configuration.is_flow else reply.notices
        )
        if error := next((notice.text for notice in notices if notice.is_error), outcome.error):
            return Outcome(usage=outcome.usage, error=error)
        # A stored or fixed reply made no search that could have failed.
        searched = outcome.scores if reply.route in ("knowledge", "flow") or reply.citations else {}
        return replace(outcome, scores={**searched, **scores_of(case, reply, left_out)})

    async def _scored(
        self, case: Case, found: Sequence[Source], spans: Sequence[Span], trace_id: UUID, milliseconds: float
    ) -> Outcome:
        spent = await self.services.db.record(Usage, _SPENT, [self.scope.principal.id, trace_id]) or Usage()
        # What a search finds with a part missing says nothing about its settings.
        if any(span.details.get("failed") or span.details.get("skipped") == "failed" for span in spans):
            return Outcome(usage=spent, error=_DEGRADED)
        ranking = list(dict.fromkeys(source.document for source in found))
        scores = {name: score(ranking, case.grades, self.k) for name, score in _RANKING_MEASURES.items() if case.grades}
        embedding = max((span.milliseconds for span in spans if span.name == "embed"), default=0)
        document_ids = list(dict.fromkeys(source.document_id for source in found))
        return Outcome(scores, document_ids, round(milliseconds, 2), embedding, spent)

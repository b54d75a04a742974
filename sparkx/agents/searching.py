"""The searches of one turn: a question's parts side by side, an intent's bases first, the conversation's topic."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from sparkx.access.scope import Scope
from sparkx.agents import followups
from sparkx.agents.turn_state import Turn
from sparkx.agents.understanding import Understood
from sparkx.conversations import usage
from sparkx.core.tracing import Trace
from sparkx.retrieval.evidence import STRICT, evidence_of
from sparkx.retrieval.found import Found, Hit, traced
from sparkx.retrieval.graph_leads import with_needed
from sparkx.retrieval.search import search
from sparkx.retrieval.topic import topic_channel

# How much the conversation's topic counts beside the question's own words. A short one may begin a new subject.
_TOPIC_IF_POINTED_AT, _TOPIC_IF_SHORT = 1.0, 0.6
_RESERVED_SHARE = 4
_OVERRULING = 0.4
_LEAST_FOR_A_PART = 3


async def find(turn: Turn, asked: Understood, preferred: Scope | None = None, trace: Trace | None = None) -> Found:
    """The first question's search is the one that `trace` shows in full."""
    trace, count = trace or turn.trace, len(asked.questions)
    top_k = turn.agent.top_k if count == 1 else max(_LEAST_FOR_A_PART, -(-turn.agent.top_k // count))
    traces = [trace, *(Trace() for _ in asked.questions[1:])]
    with usage.charged_to(turn.scope.principal, turn.agent_name, turn.trace.id):
        parts = await asyncio.gather(
            *(
                _routed(turn, text, top_k, asked.stand_alone, preferred, each)
                for text, each in zip(asked.questions, traces, strict=True)
            )
        )
    trace.last("retrieve").details["agent"] = turn.agent_name
    if count == 1:
        return with_needed(parts[0])
    with trace.span("parts") as span:
        parts = await asyncio.to_thread(sorted, parts, key=lambda each: -evidence_of(each))
        hits = [part.hits[rank] for rank in range(top_k) for part in parts if rank < len(part.hits)]
        found = with_needed(replace(_merged(parts, hits), parts=[with_needed(each) for each in parts]))
        span.details |= {"questions": list(asked.questions), "hits": traced(found.hits)}
    return found


async def _routed(
    turn: Turn, text: str, top_k: int, stands_alone: bool, preferred: Scope | None, trace: Trace
) -> Found:
    """A quarter of the passages come from outside `preferred`, so that a wrong guess of the intent can recover."""
    if preferred is None:
        return await _search(turn, turn.scope, text, top_k, stands_alone, trace)
    chosen, other = await asyncio.gather(
        _search(turn, preferred, text, top_k, stands_alone, trace),
        _search(turn, _outside(turn.scope, preferred), text, top_k, stands_alone, Trace()),
    )
    if not other.hits:
        return chosen
    with trace.span("reserve") as span:
        is_overruled = not chosen.hits or await asyncio.to_thread(_overrules, other, chosen)
        first, second = (other, chosen) if is_overruled else (chosen, other)
        kept = top_k - min(len(second.hits), max(top_k > 1, round(top_k / _RESERVED_SHARE)))
        found = _merged([first, second], [*first.hits[:kept], *second.hits][:top_k])
        span.details |= {"overruled": is_overruled, "hits": traced(found.hits)}
    return found


def _outside(scope: Scope, part: Scope) -> Scope:
    if part.only_documents in (None, scope.only_documents):
        return scope.narrowed_to(scope.levels.keys() - part.levels.keys())
    return replace(scope, hidden_documents=scope.hidden_documents.union(part.only_documents or ()))


def _overrules(other: Found, chosen: Found) -> bool:
    """Only when the intent's bases would be refused, or the others are far better."""
    theirs, ours = evidence_of(other), evidence_of(chosen)
    return ours < STRICT <= theirs or theirs > ours + _OVERRULING


async def _search(turn: Turn, scope: Scope, text: str, top_k: int, stands_alone: bool, trace: Trace) -> Found:
    others = []
    if not stands_alone:
        weight = _TOPIC_IF_POINTED_AT if followups.refers_back(turn.question) else _TOPIC_IF_SHORT
        others.append(topic_channel(followups.topic_of(turn.history), weight))
    settings = turn.agent.model_copy(update={"top_k": top_k})
    return await search(turn.db, turn.models, scope, text, settings, trace, turn.filters, others)


def _merged(founds: Sequence[Found], hits: Sequence[Hit]) -> Found:
    """The first of `founds` speaks for all, except where its embedder must not see the others' passages."""
    distinct: dict[int, Hit] = {}
    for hit in hits:
        distinct.setdefault(hit.source.parent_id, hit)
    first = founds[0]
    if len({each.embedder and each.embedder.identity for each in founds if each.hits}) > 1:
        first = replace(first, embedder=None, query_vector=None)
    notices = dict.fromkeys(notice for each in founds for notice in each.notices)
    needed = [hit for each in founds for hit in each.needed]
    known = [word for each in founds for word in each.known]
    return replace(first, hits=list(distinct.values()), notices=list(notices), needed=needed, known=known)

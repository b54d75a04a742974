"""The global mode: the communities whose summaries suit a question choose the passages behind them."""

from collections.abc import Sequence

from sparkx.graph.communities import reading
from sparkx.graph.communities.reading import Community
from sparkx.knowledge.terms import terms
from sparkx.retrieval import graph_question
from sparkx.retrieval.graph_leads import ANSWER, HINT, Leads
from sparkx.retrieval.query import Query

_MOST_SURVEYED, _MOST_MATCHED = 8, 3
_PASSAGES_SURVEYED, _PASSAGES_MATCHED = 2, 5
_CANDIDATES = 20
_MEMBERS_SOUGHT = 10
# Of the closeness in meaning plus the share of the question's terms.
_LEAST_SCORE, _NEAR_THE_BEST = 0.35, 0.75


async def answer(query: Query, leads: Leads, *, is_broad: bool) -> list[Community]:
    """A broad question needs the passages. For any other they are a hint."""
    if is_broad and not graph_question.has_subject(graph_question.opening_key(query.text)):
        found = await reading.largest(query.db, query.scope, _MOST_SURVEYED)
        _need(leads, found, _PASSAGES_SURVEYED, ANSWER)
        leads.is_answer |= bool(found)
        return found
    found = await _matching(query)
    for community in found:
        leads.lift(community.chunk_ids, HINT)
    if is_broad:
        _need(leads, found, _PASSAGES_MATCHED, HINT)
    return found


async def _matching(query: Query) -> list[Community]:
    asked = sorted(set(terms(query.text)))
    scores: dict[Community, float] = {}
    for community, share in await reading.with_terms(query.db, query.scope, asked, _CANDIDATES):
        scores[community] = share
    for meaning in await query.meanings() if query.settings.mode != "keyword" else ():
        scope = query.scope.narrowed_to(meaning.base_ids)
        for community, cosine in await reading.nearest(
            query.db, scope, meaning.space, meaning.asked.vector, _CANDIDATES
        ):
            scores[community] = scores.get(community, 0.0) + max(0.0, meaning.asked.closeness(cosine))
    least = max(_LEAST_SCORE, _NEAR_THE_BEST * max(scores.values(), default=0.0))
    return sorted((each for each in scores if scores[each] >= least), key=lambda each: -scores[each])[:_MOST_MATCHED]


def _need(leads: Leads, communities: Sequence[Community], each_has: int, score: float) -> None:
    """In turns, so that a small prompt holds something of every one."""
    for place in range(each_has):
        for community in communities:
            for chunk_id in community.chunk_ids[place : place + 1]:
                leads.need(chunk_id, HINT if place else score, community.members[:_MEMBERS_SOUGHT])

"""The search nodes. Their passages are numbered across the run, so that an answer can cite any of them."""

import asyncio
from collections.abc import Sequence

from sparkx.agents import fallback, quoting
from sparkx.agents.from_passages import for_the_graph
from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.agents.prompts import numbered_source
from sparkx.agents.sentences import sentences_of
from sparkx.conversations import usage
from sparkx.core.events import Citation
from sparkx.core.tracing import Trace
from sparkx.knowledge import bases, sources
from sparkx.retrieval import packing
from sparkx.retrieval import search as retrieval
from sparkx.retrieval.evidence import STRICT, evidence_of
from sparkx.retrieval.found import Found, Hit
from sparkx.retrieval.graph_leads import with_needed
from sparkx.workflows import kinds
from sparkx.workflows.execution import Outcome, Visit

_SOURCE_TOKENS = 3000


async def search(visit: Visit, node: kinds.Search) -> Outcome:
    turn, budget = visit.turn, visit.run.lease.budget
    visit.step.input = {"query": (query := retrieval.checked_query(visit.text(node.query)))}
    budget.take("searches")
    changes = {"top_k": node.top_k} | ({"graph": node.mode} if isinstance(node, kinds.GraphSearch) else {})
    scope, settings = await bases.narrow(turn.db, turn.scope, node.kbs), turn.agent.model_copy(update=changes)
    with usage.charged_to(turn.scope.principal, turn.agent_name, turn.trace.id):
        found = with_needed(await retrieval.search(turn.db, turn.models, scope, query, settings, Trace(), turn.filters))
        is_found = await fallback.has_evidence(turn, found, has_model=bool(await turn.models.chats.describe()))
        packed = packing.packed(found.hits, _SOURCE_TOKENS, lambda _number, _hit, text: text)
        numbered = [(visit.run.number_of(hit), hit, text) for hit, text in packed]
        quotes = await _quotes(visit, found) if is_found else ""
    turn.notices += [notice for notice in found.notices if notice not in turn.notices]
    output = {
        "text": "\n\n".join(numbered_source(*each) for each in numbered),
        "quotes": quotes,
        "found": is_found,
        "passages": [hit.as_data() | {"n": n, "text": text} for n, hit, text in numbered],
    }
    if isinstance(node, kinds.GraphSearch):
        edges = dict.fromkeys(edge for _, hit, _ in numbered for edge in hit.path if edge.label)
        output["facts"] = [{"source": each.source, "label": each.label, "target": each.target} for each in edges]
    return Outcome(output)


async def renumbered(visit: Visit, text: str, citations: Sequence[Citation]) -> str:
    """For a text whose markers are its own."""
    found = await sources.of_chunks(visit.turn.db, visit.turn.scope, [each.chunk_id for each in citations])
    numbers = {c.n: visit.run.number_of(Hit(found[c.chunk_id], 1.0, None)) for c in citations if c.chunk_id in found}
    return WRITTEN_MARKER.sub(
        lambda marker: marker[0].replace(marker[1], str(numbers[int(marker[1])])) if int(marker[1]) in numbers else "",
        text,
    )


async def _quotes(visit: Visit, found: Found) -> str:
    """No model can decline these, so they need the stricter evidence."""
    turn = visit.turn
    if turn.agent.evidence == "auto" and await asyncio.to_thread(evidence_of, found) < STRICT:
        return ""
    if not (sentences := await sentences_of(turn.db, turn.scope, found.hits)):
        return ""
    best = for_the_graph(found, sentences) or await quoting.best_sentences(found, sentences)
    return await renumbered(visit, *quoting.written_quotes(best, sentences, turn.language)) if best else ""

"""The connectors in a search. Their own scores compare with nothing, so their passages are scored as local ones are."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sparkx.connectors import asking, kept, passages, store
from sparkx.connectors.connector import Asked, Connector, ConnectorFailure, Link
from sparkx.connectors.passages import Part
from sparkx.core.errors import SparkXError, Unavailable
from sparkx.core.events import Notice
from sparkx.core.text import Text
from sparkx.knowledge import keyword_index, vector_index
from sparkx.knowledge.keyword_index import Unindexed
from sparkx.retrieval import channels
from sparkx.retrieval.candidates import Candidate
from sparkx.retrieval.channels import Channel, Gathered, Outcome
from sparkx.retrieval.query import Meaning, Query

logger = logging.getLogger(__name__)

# Each may have to be embedded while someone waits.
_CHUNKS_SCORED = 12
# What a service returns is the best of more. Counted alone, the question's words would seem common and weigh nothing.
_LEAST_CHUNKS_HELD = 100


@dataclass(frozen=True)
class _Returned:
    candidate: Candidate
    part: Part


async def gather(query: Query, others: Sequence[Channel]) -> Gathered:
    """As `channels.gather`, and beside it the connectors in scope."""
    gathered, returned = await asyncio.gather(channels.gather(query, others), _from_all(query))
    terms = {each.candidate.chunk_id: each.part.terms for of_one in returned for each in of_one}
    if terms and (keywords := gathered.keywords):
        unindexed = Unindexed(terms, sum(max(len(of_one), _LEAST_CHUNKS_HELD) for of_one in returned if of_one))
        matches = await keyword_index.find(query.db, query.scope, query.text, unindexed)
        gathered = replace(gathered, keywords=Outcome(keywords.hits, matches))
    candidates = {each.candidate.chunk_id: each.candidate for of_one in returned for each in of_one}
    return replace(gathered, candidates=candidates | gathered.candidates)


async def _from_all(query: Query) -> list[list[_Returned]]:
    """The trace scores a hit by the place that its service gave it."""
    if not (connectors := await store.in_scope(query.db, query.scope)):
        return []
    with query.trace.span("connector") as span:
        outcomes = await asyncio.gather(*(_guarded(query, each) for each in connectors))
    failed = {each.base_id: how for each, how in zip(connectors, outcomes, strict=True) if isinstance(how, str)}
    returned = [each for each in outcomes if not isinstance(each, str)]
    hits = {each.candidate.chunk_id: 1 / (1 + each.part.rank) for of_one in returned for each in of_one}
    span.details["hits"] = sorted(hits.items(), key=lambda hit: -hit[1])
    if failed:
        span.details |= {"failed": next(iter(failed.values())), "left_out": list(failed)}
    return returned


async def _guarded(query: Query, connector: Connector) -> list[_Returned] | str:
    """Its passages, or how it failed."""
    try:
        async with asyncio.timeout(query.settings.channel_seconds):
            return await _from_one(query, connector)
    except Exception as error:  # Whatever a connector does, the other hits stand.
        is_late = isinstance(error, TimeoutError) or (isinstance(error, ConnectorFailure) and error.is_late)
        is_expected = isinstance(error, TimeoutError | SparkXError)
        logger.warning("The connector %s was left out: %s", connector.name, error, exc_info=not is_expected)
        query.notices.append(_left_out(connector.name, is_late, query.scope.principal.is_admin))
        return "timeout" if is_late else "error"


async def _from_one(query: Query, connector: Connector) -> list[_Returned]:
    count = max(_CHUNKS_SCORED, query.settings.top_k)
    meaning = await _meaning(query, connector) if connector.searches_by_vector else None
    asked = Asked(query.text, count, meaning.asked.vector if meaning else None)
    items = await asking.found(Link(query.db, query.models.store.secrets, connector), asked)
    parts = await asyncio.to_thread(passages.likeliest, items[:count], query.text, count, connector.name)
    if not parts:
        return []
    rows = await kept.keep(query.db, connector.base_id, connector.document_id, parts)
    by_id = {row[0]: part for row, part in zip(rows, parts, strict=True)}
    meaning = None if query.settings.mode == "keyword" else await _meaning(query, connector)
    cosines = await _cosines(query, meaning, by_id) if meaning else {}
    return [_Returned(Candidate.of((*row, cosines.get(row[0])), meaning), by_id[row[0]]) for row in dict.fromkeys(rows)]


async def _meaning(query: Query, connector: Connector) -> Meaning | None:
    return next((each for each in await query.meanings() if connector.base_id in each.base_ids), None)


async def _cosines(query: Query, meaning: Meaning, parts: Mapping[int, Part]) -> dict[int, float]:
    """If the embedder has just gone down, words alone will do."""
    known = {chunk_id: part.cosine for chunk_id, part in parts.items() if part.cosine is not None}
    known |= await kept.cosines(query.db, meaning.space, parts.keys() - known.keys(), meaning.asked.vector)
    if new := {chunk_id: part for chunk_id, part in parts.items() if chunk_id not in known}:
        with suppress(Unavailable):
            vectors = await meaning.embedder.embed_queries([part.indexed for part in new.values()])
            await vector_index.stage(query.db, meaning.space, {key: part.text for key, part in new.items()}, vectors)
            known |= dict(zip(new, (vectors @ meaning.asked.vector).tolist(), strict=True))
    return known


def _left_out(name: str, is_late: bool, is_admin: bool) -> Notice:
    cause = Text("took too long", "响应超时") if is_late else Text("could not be searched", "无法检索")
    text = Text(
        f"The knowledge base “{name}” {cause.en}, so it was left out.", f"知识库“{name}”{cause.zh}，本次未采用其内容。"
    )
    notice = Notice("connector_left_out", text)
    return replace(notice, command="kb connectors", command_label=Text("See why", "查看原因")) if is_admin else notice

"""An answer from passages that the caller supplies. Nothing is searched, and nothing but its usage is stored."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from sparkx.access import standing
from sparkx.access.principal import Principal
from sparkx.access.scope import Scope
from sparkx.agents import notices
from sparkx.agents.finishing import stored
from sparkx.agents.from_passages import without_a_model
from sparkx.agents.generating import write_answer
from sparkx.agents.settings import AgentSettings
from sparkx.agents.store import usable
from sparkx.agents.turn_state import Events, Runtime, Turn
from sparkx.conversations import usage
from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.events import Answer, Citation, Notice
from sparkx.core.text import Language, Text, language_of_text, say, storable
from sparkx.knowledge.bm25 import idf
from sparkx.knowledge.sources import Source
from sparkx.knowledge.terms import terms
from sparkx.retrieval.found import Found, Hit
from sparkx.retrieval.search import checked_query

_MOST_EMBEDDED = 20
_NOT_COVERED = Text("The passages do not cover that.", "所提供的段落中没有相关内容。")


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    title: str = ""


def index_of(citation: Citation) -> int:
    """The place among the caller's passages, from 0."""
    return -citation.chunk_id - 1


def answer(
    runtime: Runtime, principal: Principal, question: str, passages: Sequence[Passage], agent: str, *, resettable: bool
) -> Events:
    """The agent gives its prompt and its model, and neither its knowledge, samples, memory nor tools."""
    events = _answer(runtime, principal, question, passages, agent, resettable)
    return standing.while_valid(runtime.db, principal, events)


async def _answer(
    runtime: Runtime, principal: Principal, question: str, passages: Sequence[Passage], name: str, resettable: bool
) -> Events:
    db, question = runtime.db, checked_query(question)
    hits = [_hit(index, passage) for index, passage in enumerate(passages)]
    agent, _ = await asyncio.gather(usable(db, principal, name), usage.check_quota(db, principal))
    language = language_of_text(question)
    settings, nothing = _with_a_fixed_refusal(agent.settings, language), Scope(principal, {}, frozenset())
    turn = Turn(db, runtime.models, nothing, agent.name, settings, question, language, (), (), False, resettable)
    async with aclosing(stored(turn, _respond(turn, hits), is_new=True)) as events:
        while not isinstance(event := await anext(events), Answer):
            yield event
    for citation in event.citations:
        yield citation
    yield event


def _hit(index: int, passage: Passage) -> Hit:
    if not (text := storable(passage.text).strip()):
        raise InvalidInput(
            Text(f"passages[{index}] has no text. Leave it out.", f"passages[{index}] 没有文字，请将其去掉。")
        )
    no_row, title = -index - 1, " ".join(storable(passage.title).split())
    return Hit(
        Source(no_row, False, no_row, "", no_row, "", title, title, [], text, text, "", "", None, True, True, ()),
        1,
        None,
    )


def _with_a_fixed_refusal(settings: AgentSettings, language: Language) -> AgentSettings:
    own = settings.fallback_text if settings.fallback == "text" else ""
    return settings.model_copy(update={"fallback": "text", "fallback_text": own or say(_NOT_COVERED, language)})


async def _respond(turn: Turn, hits: Sequence[Hit]) -> Events:
    # The caller's text goes to no provider but the chat model's.
    turn.embedder = await turn.models.embedders.built_in()
    reason = notices.quoted(turn.scope.principal)
    try:
        async with aclosing(write_answer(turn, hits)) as events:
            async for event in events:
                yield event
        if turn.was_written:
            if len(turn.prompted) < len(hits):
                yield turn.note(_left_out(hits, turn.prompted))
            return
    except Unavailable as error:
        reason = Notice.of(error)
    async with aclosing(without_a_model(turn, await _ranked(turn, hits), reason)) as events:
        async for event in events:
            yield event


def _left_out(hits: Sequence[Hit], read: Sequence[Hit]) -> Notice:
    places = ", ".join(str(index) for index, hit in enumerate(hits) if hit not in read)
    return Notice(
        "passages_left_out",
        Text(
            f"The prompt had no room for the passages at {places}. Send fewer or shorter ones, the best first.",
            f"提示词容纳不下位置为 {places} 的段落。请减少或缩短段落，并把最相关的放在前面。",
        ),
    )


async def _ranked(turn: Turn, hits: Sequence[Hit]) -> Found:
    """As a search would hand them over, since quoting and refusing go by the best few."""
    found, embedder = await asyncio.to_thread(_by_words, turn.question, hits), turn.embedder
    if embedder is None:
        return found
    asked, likely = await turn.models.query_vectors.of(embedder, turn.question), found.hits[:_MOST_EMBEDDED]
    cosines = await embedder.embed_passages([hit.source.text for hit in likely]) @ asked.vector
    compared = []
    for hit, cosine in zip(likely, cosines.tolist(), strict=True):
        closeness = asked.closeness(cosine)
        compared.append(replace(hit, score=(hit.score + max(closeness, 0)) / 2, cosine=cosine, closeness=closeness))
    compared.sort(key=lambda hit: -hit.score)
    return replace(found, hits=compared, query_vector=asked.vector, embedder=embedder)


def _by_words(question: str, hits: Sequence[Hit]) -> Found:
    asked = set(terms(question))
    held = [asked.intersection(terms(f"{hit.source.title}\n{hit.source.text}")) for hit in hits]
    holding = Counter(term for each in held for term in each)
    weights = {term: idf(len(hits), holding[term]) for term in asked}
    shares = (sum(weights[term] for term in each) / (sum(weights.values()) or 1) for each in held)
    scored = [replace(hit, score=share) for hit, share in zip(hits, shares, strict=True)]
    return Found(sorted(scored, key=lambda hit: -hit.score), weights, query=question)

"""Reading the chosen documents, and writing their summary or comparison: by a model, or else from quotations."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from sparkx.agents import notices
from sparkx.agents.generating import stream_answer
from sparkx.agents.markup import as_name
from sparkx.agents.memory.briefing import Briefing
from sparkx.agents.sentences import sentences_of
from sparkx.agents.turn_state import Events, Turn
from sparkx.agents.whole import extracts, gaps
from sparkx.agents.whole.condensing import Condenser, Reading
from sparkx.agents.whole.phrasing import Kind
from sparkx.agents.whole.portions import Piece, fair_shares, size_of, spread
from sparkx.agents.whole.prompts import answer_prompt, room_for_sources
from sparkx.core.errors import Unavailable
from sparkx.core.events import Notice, Stage
from sparkx.core.text import say
from sparkx.knowledge import library, sources
from sparkx.knowledge.library import Entry
from sparkx.knowledge.sources import Source
from sparkx.models.chats import ChatModel
from sparkx.retrieval.found import Hit

# A marker has at most three digits.
MOST_PASSAGES = 999
_MOST_QUOTED_FROM = 120


@dataclass(frozen=True, slots=True)
class _Opened:
    """`passages` are an even sample where the document's `total` is more than its share."""

    entry: Entry
    passages: list[Source]
    total: int


async def answer_from(turn: Turn, kind: Kind, question: str, entries: Sequence[Entry]) -> Events:
    yield Stage("read")
    with turn.trace.span("read") as span:
        documents = await _open(turn, entries)
        # Each by its first chunk, which is what a trace can turn back into a name.
        span.details["documents"] = [[each.passages[0].chunk_id, each.total] for each in documents if each.passages]
    yield Stage("read", span.milliseconds)
    if empty := [each.entry for each in documents if not each.passages]:
        turn.status = "no_evidence"
        reasons = (say(gaps.nothing_to_read(entry), turn.language).format(as_name(entry.name)) for entry in empty)
        yield turn.write("\n\n".join(reasons))
        return
    for notice in (notice for entry in entries for notice in gaps.of_document(entry)):
        yield turn.note(notice)
    try:
        if model := await turn.models.chats.get(turn.agent.model, meter=turn.calls.append):
            turn.embedder = await turn.models.embedders.built_in()
            async with aclosing(_write(turn, model, kind, question, documents)) as events:
                async for event in events:
                    yield event
            return
        reason = notices.quoted(turn.scope.principal)
    except Unavailable as error:
        reason = Notice.of(error)
    async for event in _quote(turn, kind, documents):
        yield event
    yield turn.note(reason)


async def _open(turn: Turn, entries: Sequence[Entry]) -> list[_Opened]:
    every_id = [await library.passage_ids(turn.db, entry) for entry in entries]
    shares = fair_shares([len(ids) for ids in every_id], MOST_PASSAGES)
    documents = []
    for entry, ids, share in zip(entries, every_id, shares, strict=True):
        sample = spread(ids, share)
        firsts = {each.parent_id: each for each in reversed(await sources.of_parents(turn.db, turn.scope, sample))}
        documents.append(_Opened(entry, [firsts[id_] for id_ in sample if id_ in firsts], len(ids)))
    return documents


async def _write(turn: Turn, model: ChatModel, kind: Kind, question: str, documents: Sequence[_Opened]) -> Events:
    readings = await asyncio.to_thread(_readings, documents)
    briefing = Briefing.of(turn)
    condenser = Condenser(model, question, turn.trace, room_for_sources(model.context_tokens, question, briefing))
    if sum(size_of(reading.pieces) for reading in readings) > condenser.room:
        async with aclosing(condenser.condense(readings)) as events:
            async for event in events:
                yield event
    pieces = [piece for reading in readings for piece in reading.pieces]
    prompt = answer_prompt(kind, question, pieces, model.context_tokens, briefing)
    # Noted before the answer is written, so that one which is stopped half-way has them too.
    left_out = list(_left_out(documents, readings, condenser))
    turn.notices += left_out
    try:
        async with aclosing(stream_answer(turn, model, prompt)) as events:
            async for event in events:
                yield event
    except Unavailable:
        turn.notices[:] = [notice for notice in turn.notices if notice not in left_out]
        raise
    for notice in left_out:
        yield notice


def _readings(documents: Sequence[_Opened]) -> list[Reading]:
    return [Reading([Piece.of(source, source.passage) for source in each.passages]) for each in documents]


def _left_out(documents: Sequence[_Opened], readings: Sequence[Reading], condenser: Condenser) -> Iterator[Notice]:
    for document, reading in zip(documents, readings, strict=True):
        if (read := len(document.passages) - len(reading.skipped)) < document.total:
            yield gaps.sampled(document.entry, read, document.total, MOST_PASSAGES)
        if reading.failed:
            yield gaps.failed(document.entry, reading.failed, condenser.error.message if condenser.error else None)
    if condenser.has_dropped_notes:
        yield gaps.NOTES_DROPPED


async def _quote(turn: Turn, kind: Kind, documents: Sequence[_Opened]) -> Events:
    if turn.pieces and not turn.resettable:
        turn.status = "stopped"
        return
    has_shown = bool(turn.pieces or turn.thoughts)
    reset = turn.start_over()
    if has_shown and turn.resettable:
        yield reset
    yield Stage("quote")
    with turn.trace.span("quote") as span:
        samples = [spread(each.passages, _MOST_QUOTED_FROM // len(documents)) for each in documents]
        hits = [[Hit(source, 1.0, None) for source in sample] for sample in samples]
        sentences = list(filter(None, [await sentences_of(turn.db, turn.scope, own) for own in hits]))
        quote = extracts.quoted_comparison if kind == "comparison" else extracts.quoted_summary
        text, turn.citations = await asyncio.to_thread(quote, sentences, turn.language)
    yield turn.write(text)
    yield Stage("quote", span.milliseconds)

"""Answering from what a search found: written by a model, quoted, or refused."""

from collections.abc import Sequence
from contextlib import aclosing

from sparkx.agents import fallback, notices, quoting
from sparkx.agents.acting.answering import answer_with_tools
from sparkx.agents.followups import refers_back
from sparkx.agents.generating import write_answer
from sparkx.agents.sentences import Sentence, sentences_of
from sparkx.agents.turn_checking import check_turn
from sparkx.agents.turn_state import Events, Turn
from sparkx.core.errors import Unavailable
from sparkx.core.events import Notice, Stage
from sparkx.core.text import Text
from sparkx.retrieval.found import Found
from sparkx.retrieval.graph import INCOMPLETE

_QUOTES_FOR_A_PART = 2


async def answer_from(turn: Turn, found: Found) -> Events:
    turn.embedder = found.embedder
    for notice in found.notices:
        yield turn.note(notice)
    reason = notices.quoted(turn.scope.principal)
    try:
        for way in (answer_with_tools, _with_a_model):
            async with aclosing(way(turn, found)) as events:
                async for event in events:
                    yield event
            if turn.was_written and turn.status == "answered" and _lacks_a_needed_passage(turn, found):
                yield turn.note(INCOMPLETE)
            if turn.was_written or turn.status != "answered":
                return
    except Unavailable as error:
        reason = Notice.of(error)
    async for event in without_a_model(turn, found, reason):
        yield event


def _lacks_a_needed_passage(turn: Turn, found: Found) -> bool:
    read = {hit.source.parent_id for hit in turn.prompted}
    return INCOMPLETE not in found.notices and any(hit.source.parent_id not in read for hit in found.needed)


async def answer_without_documents(turn: Turn) -> Events:
    try:
        for way in (answer_with_tools, fallback.from_own_knowledge):
            async with aclosing(way(turn)) as events:
                async for event in events:
                    yield event
            if turn.was_written or turn.status != "answered":
                return
        reason = notices.NO_MODEL_AND_NO_DOCUMENTS
    except Unavailable as error:
        reason = Notice.of(error)
    turn.status = "stopped" if turn.pieces else "no_evidence"
    yield turn.note(reason)


async def _with_a_model(turn: Turn, found: Found) -> Events:
    # A model can answer from the conversation, what was dropped into it, or what it remembers, whatever was found.
    has_context = turn.pictures or turn.history or turn.memory.facts or any(not hit.source.kb for hit in found.hits)
    is_gated = not has_context and await turn.models.chats.describe()
    is_refused = is_gated and not await fallback.has_evidence(turn, found, has_model=True)
    async with aclosing(fallback.respond(turn, found) if is_refused else write_answer(turn, found.hits)) as events:
        async for event in events:
            yield event
    if turn.was_written and not is_refused and (await check_turn(turn)).declined:
        async with aclosing(fallback.after_declining(turn, found)) as events:
            async for event in events:
                yield event


async def without_a_model(turn: Turn, found: Found, reason: Notice) -> Events:
    if turn.pieces and not turn.resettable:
        turn.status = "stopped"
    else:
        has_shown = bool(turn.pieces or turn.thoughts)
        reset = turn.start_over()
        if has_shown and turn.resettable:
            yield reset
        async for event in _quote(turn, found):
            yield event
    if turn.citations or reason.is_error:
        yield turn.note(reason)


async def _quote(turn: Turn, found: Found) -> Events:
    # "When does it lapse?" names too little for the strict cut, and the topic has chosen its passages.
    is_lenient = bool(turn.history) and refers_back(turn.asked)
    parts = found.parts or [found]
    answerable = [
        (part, sentences)
        for part in parts
        if await fallback.has_evidence(turn, part, has_model=is_lenient)
        if (sentences := await sentences_of(turn.db, turn.scope, part.hits))
    ]
    if not answerable:
        for event in fallback.refusal(turn, found):
            yield event
        return
    yield Stage("quote")
    with turn.trace.span("quote") as span:
        best: dict[str, Sentence] = {}
        for part, sentences in answerable:
            chosen = (await quoting.best_sentences(part, sentences))[: _QUOTES_FOR_A_PART if found.parts else None]
            chosen = for_the_graph(part, sentences) or chosen
            best |= {each.text: each for each in chosen if each.text not in best}
        every = [each for _, sentences in answerable for each in sentences]
        text, turn.citations = quoting.written_quotes(list(best.values()), every, turn.language)
        turn.quoted = [hit for part, _ in answerable for hit in part.hits]
    yield turn.write(text)
    yield Stage("quote", span.milliseconds)
    for missed in (part.query for part in parts if all(part is not each for each, _ in answerable)):
        yield turn.note(
            Notice("part_unanswered", Text(f"Nothing was found for “{missed}”", f"未找到与“{missed}”相关的内容。"))
        )


def for_the_graph(found: Found, sentences: Sequence[Sentence]) -> list[Sentence]:
    """A list or a path is quoted whole, in its own order."""
    excerpts = [hit.source for hit in found.needed if found.is_answered]
    return [
        each
        for source in excerpts
        for each in sentences
        if each.source.parent_id == source.parent_id and each.text in source.text
    ]

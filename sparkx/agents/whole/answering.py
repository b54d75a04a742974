"""Answering a question about whole documents, in place of a search."""

from contextlib import aclosing

from sparkx.access.scope import Scope
from sparkx.agents import notices
from sparkx.agents.turn_state import Events, Turn
from sparkx.agents.whole import asking, catalogue, choosing
from sparkx.agents.whole.choosing import Choice
from sparkx.agents.whole.phrasing import Kind, request_in
from sparkx.agents.whole.writing import answer_from
from sparkx.core.events import Stage
from sparkx.core.text import say


async def whole_answer(turn: Turn) -> Events | None:
    """The events of the answer, or None if the question is one for the search. Never calls a model to tell which."""
    if turn.pictures_are_new:
        return None
    request = request_in(turn.question)
    if request is None:
        resumed = asking.resumed(turn.history, turn.question)
        if resumed is None:
            return None
        question, request, replies = resumed
        choice = await choosing.choose_again(turn, request, replies)
        return _respond(turn, request.kind, question, choice) if choice else None
    if request.kind == "catalogue":
        scope = await catalogue.scope_named(turn.db, turn.scope, request.subject)
        return _list(turn, scope) if scope else None
    choice = await choosing.choose(turn, request)
    return _respond(turn, request.kind, turn.question, choice) if choice else None


async def _list(turn: Turn, scope: Scope) -> Events:
    yield Stage("catalogue")
    with turn.trace.span("catalogue") as span:
        text, turn.citations, listed = await catalogue.listing(turn.db, scope, turn.language)
    turn.named_documents.update(each.id for each in listed)
    yield turn.write(text)
    yield Stage("catalogue", span.milliseconds)


async def _respond(turn: Turn, kind: Kind, question: str, choice: Choice) -> Events:
    turn.named_documents.update(each.id for each in (*choice.documents, *choice.candidates))
    if choice.is_settled:
        async with aclosing(answer_from(turn, kind, question, choice.documents)) as events:
            async for event in events:
                yield event
    elif choice.documents or choice.candidates:
        turn.status = "needs_input"
        yield turn.write(asking.which_documents(kind, choice, turn.language))
    else:
        turn.status = "no_evidence"
        yield turn.write(say(notices.nothing_to_search(turn.scope.principal), turn.language))

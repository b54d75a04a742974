"""Working out which documents a request means. Nothing outside the turn's scope is ever seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sparkx.agents.history import stored_answers
from sparkx.agents.turn_state import Turn
from sparkx.agents.whole import naming
from sparkx.agents.whole.naming import Mention
from sparkx.agents.whole.phrasing import Kind, Pointer, Request, pointer_in
from sparkx.knowledge import library
from sparkx.knowledge.library import Entry

MOST_DOCUMENTS = 6
MOST_CANDIDATES = 10


@dataclass(frozen=True, slots=True)
class Choice:
    """Unless it `is_settled`, the reader picks from `candidates`. `unknown` is a file name that matches nothing."""

    documents: list[Entry] = field(default_factory=list)
    is_settled: bool = True
    candidates: list[Entry] = field(default_factory=list)
    unknown: str = ""


async def choose(turn: Turn, request: Request) -> Choice | None:
    """None when the subject is a topic, which is for the search."""
    pointer = pointer_in(request.subject)
    found = await _mentions(turn, request.subject)
    if pointer and not (found and await _outranks_dropped_files(turn, found[0])):
        return await _pointed_at(turn, request.kind, pointer)
    return await _named(turn, request.kind, found) if found else None


async def choose_again(turn: Turn, request: Request, replies: Sequence[str]) -> Choice | None:
    """After the reader was asked which documents. None when the last reply names none, and so is a new question."""
    named = [await _mentions(turn, reply) or [] for reply in replies]
    if not named[-1] or any(not each.matches and pointer_in(each.words) for each in named[-1]):
        return None
    earlier = [*(await _mentions(turn, request.subject) or []), *(each for reply in named[:-1] for each in reply)]
    kept = [each for each in earlier if len(each.matches) == 1]
    return await _named(turn, request.kind, [*kept, *named[-1]])


async def _mentions(turn: Turn, subject: str) -> list[Mention] | None:
    spellings = naming.spellings(subject)
    return naming.mentions(subject, await library.resembling(turn.db, turn.scope, spellings)) if spellings else None


async def _outranks_dropped_files(turn: Turn, mention: Mention) -> bool:
    """After a file is dropped, "the contract" means that file, even if a base has a document of that name."""
    if not mention.matches or any(not each.kb for each in mention.matches):
        return bool(mention.matches)
    return all(each.kb for each in await library.newest(turn.db, turn.scope, 1))


async def _named(turn: Turn, kind: Kind, mentions: Sequence[Mention]) -> Choice:
    chosen: dict[int, Entry] = {}
    doubts: list[Mention] = []
    for mention in mentions:
        # Of several with one name, the file that was dropped into this conversation is meant.
        matches = [each for each in mention.matches if not each.kb] or mention.matches
        if len(matches) == 1:
            chosen[matches[0].id] = matches[0]
        elif matches or not pointer_in(mention.words):
            doubts.append(mention)
    if doubts:
        doubt = doubts[0]
        return await _ask(turn, list(chosen.values()), doubt.matches, "" if doubt.matches else doubt.words)
    if kind == "comparison" and (len(chosen) == 1 or not all(each.matches for each in mentions)):
        at_hand, is_ordered = await _at_hand(turn)
        others = [each for each in at_hand if each.id not in chosen]
        if len(others) == 1 or (others and is_ordered):
            chosen = {others[0].id: others[0]} | chosen
    documents = list(chosen.values())
    return Choice(documents) if _is_enough(kind, documents) else await _ask(turn, documents)


async def _pointed_at(turn: Turn, kind: Kind, pointer: Pointer) -> Choice | None:
    at_hand, is_ordered = await _at_hand(turn)
    wanted = None if kind == "comparison" and pointer.count == 1 else pointer.count
    picked = at_hand[:wanted][::-1] if is_ordered else at_hand
    if turn.pictures and not is_ordered:
        return None
    if kind == "comparison" and pointer.is_vague and turn.history and not (is_ordered and len(picked) > 1):
        return None
    if _is_enough(kind, picked) and wanted in (None, len(picked)):
        return Choice(picked)
    return await _ask(turn, [], at_hand if len(at_hand) > (wanted or MOST_DOCUMENTS) else ())


async def _at_hand(turn: Turn) -> tuple[list[Entry], bool]:
    """What "this" can mean, and whether the first is likelier than the rest."""
    entries = await library.newest(turn.db, turn.scope, MOST_CANDIDATES)
    if dropped := [each for each in entries if not each.kb]:
        return dropped, True
    if turn.history and turn.conversation_id and turn.scope.only_documents is None:
        answers = await stored_answers(turn.db, turn.scope.principal, turn.conversation_id)
        chunk_ids = [citation.chunk_id for last in list(answers.values())[-1:] for citation in last.answer.citations]
        entries = await library.holding(turn.db, turn.scope, chunk_ids) or entries
    return entries, False


async def _ask(turn: Turn, chosen: list[Entry], candidates: Sequence[Entry] = (), unknown: str = "") -> Choice:
    offered = candidates or await library.newest(turn.db, turn.scope, MOST_CANDIDATES + len(chosen))
    if len(chosen) > MOST_DOCUMENTS:
        chosen, offered = [], chosen
    return Choice(chosen, False, [each for each in offered if each not in chosen][:MOST_CANDIDATES], unknown)


def _is_enough(kind: Kind, documents: Sequence[Entry]) -> bool:
    return (2 if kind == "comparison" else 1) <= len(documents) <= MOST_DOCUMENTS
